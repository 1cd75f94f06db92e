"""A caller's request, whatever format it came in."""

from dataclasses import dataclass, field
from typing import Any

from roadstead.core.items import Item, Json, text_of


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    format: str
    input: list[Item] = field(default_factory=list)
    stream: bool = False
    custom_inputs: Json | None = None
    context: Json | None = None
    # Every other field, under its Responses name: temperature, max_output_tokens, tools, and unknown ones.
    params: Json = field(default_factory=dict)
    # What the server is to do, and no agent is told: store, background, previous_response_id and conversation.
    state: Json = field(default_factory=dict)
    # The whole body, for an agent that takes free-form JSON.
    body: Any = None
    client_request_id: str | None = None
    conversation_id: str | None = None
    user_id: str | None = None
    return_trace: bool = False

    @property
    def question(self) -> str | None:
        asked = (
            item for item in reversed(self.input) if item["type"] == "message" and item["role"] == "user"
        )
        return next(map(text_of, asked), None)
