"""The Responses format, in the full shape of the Open Responses specification."""

import time
from dataclasses import replace
from typing import Any

from roadstead.core.answer import Answer
from roadstead.core.errors import bad_request
from roadstead.core.items import Event, Item, Json, as_text, split_content, without_nulls
from roadstead.core.request import Request
from roadstead.wire.base import Format, Heading
from roadstead.wire.fields import build_request, check_content, checked, optional, params_of, required

# A response repeats these settings of its request, and must have every one.
_SETTINGS: Json = {
    "previous_response_id": None,
    "instructions": None,
    "tools": [],
    "tool_choice": "auto",
    "truncation": "disabled",
    "parallel_tool_calls": True,
    "text": {"format": {"type": "text"}},
    "top_p": 1.0,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
    "top_logprobs": 0,
    "temperature": 1.0,
    "reasoning": None,
    "max_output_tokens": None,
    "max_tool_calls": None,
    "store": True,
    "background": False,
    "service_tier": "default",
    "metadata": {},
    "safety_identifier": None,
    "prompt_cache_key": None,
}
_FUNCTION_TOOL = {"description": None, "parameters": None, "strict": None}
_JSON_SCHEMA = {"name": "", "description": None, "schema": None, "strict": False}
_RESERVED = {
    *_SETTINGS,
    "conversation",
    *("id", "object", "created_at", "completed_at", "status", "incomplete_details", "model", "error"),
    *("messages", "delta", "choices", "created", "type", "steps", "revised_items", "databricks_output"),
}
_INCOMPLETE = {"length": {"reason": "max_output_tokens"}, "content_filter": {"reason": "content_filter"}}
_STATE = {
    "store": (bool,),
    "background": (bool,),
    "previous_response_id": (str,),
    "conversation": (str, dict),
}
_NOT_HONOURED = {
    "prompt": "Roadstead keeps no prompt templates. Send `instructions`.",
    "context_management": "Roadstead does not compact a conversation.",
}


def _decode(body: Json) -> Request:
    params = params_of(body, "input")
    for name in params.keys() & _NOT_HONOURED.keys():
        raise bad_request(f"`{name}` is not supported. {_NOT_HONOURED[name]}", name)
    state = _state(params) if params.keys() & _STATE.keys() else {}
    # A conversation may already end with its question.
    items = input_items(
        required(body, "input", str, list) if "conversation" not in state else body.get("input")
    )
    if params.get("instructions"):
        items.insert(0, {"type": "message", "role": "system", "content": params["instructions"]})
    request = build_request("responses", body, items, params)
    return replace(request, state=state) if state else request


def _state(params: Json) -> Json:
    state = {
        name: checked(params.pop(name), name, *kinds) for name, kinds in _STATE.items() if name in params
    }
    if isinstance(given := state.get("conversation"), dict):
        state["conversation"] = {"id": required(given, "id", str, within="conversation.")}
    elif given is not None:
        state["conversation"] = {"id": given}
    continued = state.keys() & {"conversation", "previous_response_id"}
    if len(continued) == 2:
        raise bad_request("Send `conversation` or `previous_response_id`, not both.", "conversation")
    if continued and params.get("truncation") == "auto":
        raise bad_request(
            "`truncation` cannot be auto: a stored conversation is handed over whole.", "truncation"
        )
    if state.get("background") and state.get("store") is False:
        raise bad_request("A background response must be stored, so `store` cannot be false.", "store")
    return state


def input_items(given: Any, path: str = "input") -> list[Item]:
    if isinstance(given, str):
        given = [{"role": "user", "content": given}]
    entries = enumerate(checked([] if given is None else given, path, list))
    return [item for number, entry in entries for item in _items(entry, f"{path}[{number}]")]


def _items(entry: Any, path: str) -> list[Item]:
    within = f"{path}."
    item = without_nulls(checked(entry, path, dict))
    item["type"] = optional(item, "type", str, within=within) or "message"
    optional(item, "id", str, within=within)
    match item["type"]:
        case "message":
            role = required(item, "role", str, within=within)
            required(item, "content", str, list, within=within)
            check_content(item, within)
            if isinstance(item["content"], list):
                text_type = "output_text" if role == "assistant" else "input_text"
                item["content"], reasoning = split_content(item["content"], text_type)
                if reasoning:
                    return [{"type": "reasoning", "summary": reasoning}, item]
        case "function_call":
            for key in ("call_id", "name"):
                required(item, key, str, within=within)
            item["arguments"] = as_text(item.get("arguments", "{}"))
        case "function_call_output":
            required(item, "call_id", str, within=within)
            item.setdefault("output", "")
        case "item_reference":
            advice = "Send the item itself, as clients do with `store: false`, or use `previous_response_id`."
            raise bad_request(f"`{path}` is an `item_reference`, which is not supported. {advice}", path)
    return [item]


def _response(heading: Heading, status: str) -> Json:
    params = heading.request.params
    response = {
        "id": heading.id,
        "object": "response",
        "created_at": heading.created_at,
        "completed_at": None,
        "status": status,
        "incomplete_details": None,
        "model": heading.model,
        "output": [],
        "error": None,
        "usage": None,
        **_SETTINGS,
    }
    return response | _settings(params) | heading.request.state


def _settings(given: Json) -> Json:
    """The settings among `given`, with the fields that a response must have and a request need not."""
    return {
        key: _filled(key, given[key]) for key in given.keys() & _SETTINGS.keys() if given[key] is not None
    }


def _filled(key: str, value: Any) -> Any:
    match key, value:
        case "tools", list():
            return [_filled("tool", tool) for tool in value]
        case "tool", {"type": "function"}:
            return _FUNCTION_TOOL | value
        case "tool_choice", {"type": "allowed_tools"}:
            return {"mode": "auto", **value}
        case "text", {"format": {"type": "json_schema"} as wanted}:
            return {**value, "format": _JSON_SCHEMA | without_nulls(wanted)}
        case "text", dict():
            return _SETTINGS["text"] | without_nulls(value)
        case "reasoning", dict():
            return {"effort": None, "summary": None, **value}
    return value


def unknown_fields(answer: Answer) -> Json:
    """The fields of an agent's reply that mean nothing in any format, and so pass into all of them."""
    return {key: value for key, value in answer.fields.items() if key not in _RESERVED and value is not None}


def _reply(heading: Heading, answer: Answer) -> Json:
    details = _INCOMPLETE.get(answer.finish_reason or "")
    response = _response(heading, "incomplete" if details else "completed")
    response.update(output=answer.items, usage=answer.usage, incomplete_details=details)
    response["completed_at"] = int(time.time())
    if answer.fields:
        # An agent may pass on its model's reply, whose state is not this response's.
        told = {key: value for key, value in answer.fields.items() if key not in _STATE}
        response |= _settings(told) | unknown_fields(answer)
    if answer.custom_outputs is not None:
        response["custom_outputs"] = answer.custom_outputs
    return response


class _Stream:
    def __init__(self, heading: Heading) -> None:
        self._opening = _response(heading, "in_progress")
        self._sent = 0

    def start(self) -> list[Json]:
        return self.encode(
            [{"type": "response.created", "response": self._opening}, {"type": "response.in_progress"}]
        )

    def encode(self, events: list[Event]) -> list[Json]:
        for number, event in enumerate(events, start=self._sent):
            event["sequence_number"] = number
            if event["type"] == "response.in_progress":
                event["response"] = self._opening
        self._sent += len(events)
        return events

    def finish(self, answer: Answer, reply: Json) -> list[Json]:
        return last_events(reply, self._sent)

    def fail(self, reply: Json, error: Json) -> list[Json]:
        return last_events({**reply, "error": error}, self._sent)


def last_events(stored: Json, number: int) -> list[Event]:
    """How a stream ends, given the reply as it is stored and the first event's number."""
    if (error := stored["error"]) is None:
        last = {"type": f"response.{stored['status']}", "response": stored, "sequence_number": number}
        return [without_nulls({**last, "custom_outputs": stored.get("custom_outputs")})]
    # Clients look for the message in different places, so it stands in both.
    raised = {
        "type": "error",
        "error": error,
        "code": error["code"],
        "message": error["message"],
        "param": None,
    }
    failed = {"type": "response.failed", "response": failed_response(stored, error)}
    return [{**raised, "sequence_number": number}, {**failed, "sequence_number": number + 1}]


def failed_response(reply: Json, error: Json) -> Json:
    cause = {"code": error["code"], "message": error["message"]}
    status = "cancelled" if error["code"] == "cancelled" else "failed"
    return {**reply, "status": status, "completed_at": None, "error": cause}


RESPONSES = Format("responses", _decode, _reply, _Stream)
