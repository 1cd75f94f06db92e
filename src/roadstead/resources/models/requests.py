"""What a turn asks of a model's service."""

import re

from roadstead.core.completions import nested, openai_messages
from roadstead.core.errors import bad_request
from roadstead.core.items import Json, without_nulls
from roadstead.core.jsonio import parse_body
from roadstead.core.request import Request

CHAT, RESPONSES, EMBEDDINGS = "/chat/completions", "/responses", "/embeddings"
ROUTES = {"chat_completions": CHAT, "responses": RESPONSES, "embeddings": EMBEDDINGS}

_OURS = ("custom_inputs", "context", "client_request_id", "databricks_options")
# `instructions` is already the first message. The rest only ask for details that chat does not have.
_RESPONSES_ONLY = ("instructions", "include", "truncation", "metadata", "max_tool_calls", "stream_options")
# The ids that Roadstead gives to items that came with none. They mean nothing to a service.
_OUR_ITEM_ID = re.compile(r"[a-z]+_[0-9a-f]{32}_(?:in)?\d+")


def as_given(body: bytes) -> Json:
    return {key: value for key, value in parse_body(body).items() if key not in _OURS}


def as_responses(request: Request) -> Json:
    items = [
        without_nulls({**item, "id": None}) if _OUR_ITEM_ID.match(item.get("id", "")) else item
        for item in request.input
    ]
    given = {"input": items, "stream": request.stream, "store": request.state.get("store")}
    return without_nulls({**request.params, **given, "instructions": None})


def as_chat(request: Request) -> Json:
    """A Responses request, for a service that has only Chat Completions."""
    params = {key: value for key, value in request.params.items() if key not in _RESPONSES_ONLY}
    for tool in params.get("tools", ()):
        if tool["type"] != "function":
            raise bad_request(f"This model's service has no tool of the type `{tool['type']:.60}`.", "tools")
    choice, wanted = params.get("tool_choice"), params.pop("text", {}).get("format")
    params |= {
        "messages": openai_messages(request),
        "stream": request.stream,
        "max_tokens": params.pop("max_output_tokens", None),
        "tools": [nested(tool) for tool in params.get("tools", ())] or None,
        "tool_choice": nested(choice) if isinstance(choice, dict) and "type" in choice else choice,
        "response_format": nested(wanted) if isinstance(wanted, dict) and "type" in wanted else None,
        "reasoning_effort": params.pop("reasoning", {}).get("effort"),
    }
    return without_nulls(params)


def counting_tokens(chat: Json) -> Json:
    """A chat stream reports its usage only when asked."""
    if not chat.get("stream"):
        return chat
    return {**chat, "stream_options": {**(chat.get("stream_options") or {}), "include_usage": True}}
