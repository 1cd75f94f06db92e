"""What the client returns."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from roadstead.core import answer
from roadstead.core.items import Event, Item, Json, as_text


@dataclass(frozen=True, slots=True)
class Citation:
    uri: str
    title: str
    text: str


@dataclass(frozen=True, slots=True)
class Answer:
    """`response` is the whole Responses object."""

    id: str
    endpoint: str
    status: str
    # The last thing that the agent said.
    text: str
    citations: list[Citation]
    custom_outputs: Json
    response: Json = field(repr=False)

    @classmethod
    def of(cls, response: Json) -> "Answer":
        output, custom_outputs = response["output"], response.get("custom_outputs") or {}
        return cls(
            id=response["id"],
            endpoint=response["model"],
            status=response["status"],
            text=answer.Answer(output).text,
            citations=_citations(output, custom_outputs),
            custom_outputs=custom_outputs,
            response=response,
        )

    @property
    def output(self) -> list[Item]:
        items: list[Item] = self.response["output"]
        return items


@dataclass(frozen=True, slots=True)
class Update:
    """One event of a turn. `event` is the Responses event itself."""

    event: Event

    @property
    def text(self) -> str:
        """What it adds to the agent's words; for most kinds of event, nothing."""
        is_text = self.event["type"] in ("response.output_text.delta", "response.refusal.delta")
        return str(self.event["delta"]) if is_text else ""

    @property
    def sequence_number(self) -> int:
        return int(self.event["sequence_number"])

    @property
    def item(self) -> Item | None:
        """The message, tool call or tool result that it completes."""
        return self.event["item"] if self.event["type"] == "response.output_item.done" else None

    @property
    def answer(self) -> Answer | None:
        """On the last event."""
        return Answer.of(self.event["response"]) if is_last(self.event) else None


@dataclass(frozen=True, slots=True)
class Endpoint:
    name: str
    is_ready: bool
    # The caller's.
    level: str
    query_endpoint: str
    tags: dict[str, str]

    @property
    def can_query(self) -> bool:
        return self.level != "CAN_VIEW"


def is_last(event: Event) -> bool:
    return event["type"] in ("response.completed", "response.incomplete")


def _citations(output: list[Item], custom_outputs: Json) -> list[Citation]:
    if (listed := custom_outputs.get("citations")) and isinstance(listed, list):
        return list(map(_citation, listed))
    contents = (item.get("content") for item in output if item["type"] == "message")
    parts = (part for content in contents if isinstance(content, list) for part in content)
    # A source is annotated at each place where the text uses it.
    return list(dict.fromkeys(_citation(note) for part in parts for note in part.get("annotations") or ()))


def _object(value: object) -> Json:
    """Citations hold some of their fields as JSON text."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    return value if isinstance(value, dict) else {}


def _citation(entry: Any) -> Citation:
    if not isinstance(entry, dict):
        return Citation(uri="", title="", text=as_text(entry))
    metadata = _object(entry.get("metadata"))
    places = [entry, metadata, _object(metadata.get("chunk_metadata"))]

    def first(*keys: str) -> str:
        values = (place.get(key) for place in places for key in keys)
        return next((value for value in values if value and isinstance(value, str)), "")

    return Citation(
        uri=first("document_uri", "doc_uri", "url", "uri", "source", "filename", "file_id"),
        title=first("title", "heading"),
        text=first("chunk_text", "page_content", "content", "text", "quote", "snippet"),
    )
