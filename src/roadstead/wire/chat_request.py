"""A request with `messages`. ChatAgent and Chat Completions requests differ too little to need two decoders."""

from typing import Any

from roadstead.core.errors import bad_request
from roadstead.core.items import Item, Json, without_nulls
from roadstead.core.messages import items_from_message
from roadstead.core.request import Request
from roadstead.wire.fields import build_request, check_content, checked, optional, params_of, required


def decode_messages(format_name: str, body: Json) -> Request:
    messages = required(body, "messages", list)
    items = [
        item for number, message in enumerate(messages) for item in _items(message, f"messages[{number}]")
    ]
    if optional(body, "n", int) not in (None, 1):
        raise bad_request("`n` must be 1: an agent gives one answer.", "n")
    return build_request(format_name, body, items, _responses_params(params_of(body, "messages")))


def _items(message: Any, path: str) -> list[Item]:
    within = f"{path}."
    role = required(checked(message, path, dict), "role", str, within=within)
    check_content(message, within)
    optional(message, "name", str, within=within)
    if (message_id := optional(message, "id", str, int, within=within)) is not None:
        message = {**message, "id": str(message_id)}
    calls = optional(message, "tool_calls", list, within=within) or ()
    for number, call in enumerate(calls):
        where = f"{within}tool_calls[{number}]"
        required(checked(call, where, dict), "id", str, within=f"{where}.")
        required(
            required(call, "function", dict, within=f"{where}."), "name", str, within=f"{where}.function."
        )
    if role == "tool":
        required(message, "tool_call_id", str, within=within)
    elif not calls and role != "assistant":
        required(message, "content", str, list, within=within)
    return items_from_message(message)


def _responses_params(params: Json) -> Json:
    if "tools" in params:
        params["tools"] = [_flattened(tool, "function") for tool in params["tools"]]
    if isinstance(params.get("tool_choice"), dict):
        params["tool_choice"] = _flattened(params["tool_choice"], "function")
    if "response_format" in params:
        params["text"] = {"format": _flattened(params.pop("response_format"), "json_schema")}
    if "reasoning_effort" in params:
        params["reasoning"] = {"effort": params.pop("reasoning_effort")}
    return params


def _flattened(fields: Json, key: str) -> Json:
    inner = fields.get(key)
    return (
        without_nulls({**fields, **inner, "type": fields.get("type"), key: None})
        if isinstance(inner, dict)
        else fields
    )
