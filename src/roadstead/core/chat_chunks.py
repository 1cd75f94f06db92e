"""A stream of ChatAgent chunks as Responses events."""

import json
from collections.abc import Callable
from typing import Any

from roadstead.core.items import REPLY_EVENT, Event, Item, Json, reasoning_id, without_nulls
from roadstead.core.messages import call_item, items_from_message, own_fields

_CLOSING_FIELDS = ("usage", "finish_reason")
# The last three would be read as those of a Responses reply.
_NOT_REPLY_FIELDS = {"messages", "delta", "output", "status", "error"}


def reply_fields(reply: Json) -> Json:
    """What a reply or a chunk says besides its messages."""
    return {key: value for key, value in reply.items() if value is not None and key not in _NOT_REPLY_FIELDS}


def as_message(value: Any, as_dict: Callable[[Any], Json]) -> Json:
    message = as_dict(value)
    if message.get("tool_calls"):
        return {**message, "tool_calls": [as_dict(call) for call in message["tool_calls"]]}
    return message


class ChatChunks:
    """Chunks with one id are one message. No chunk says that a message is over; a tool's result implies it."""

    def __init__(self, as_dict: Callable[[Any], Json] = dict) -> None:
        self._as_dict = as_dict
        self._open_messages: dict[str | None, Json] = {}
        self._open_calls: dict[str, Item] = {}
        self._call_ids: dict[object, str] = {}
        self._closing: Json = {}

    def translate(self, given: Any) -> list[Event]:
        chunk: Json = {"content": given} if isinstance(given, str) else self._as_dict(given)
        self._closing.update({name: chunk[name] for name in _CLOSING_FIELDS if chunk.get(name)})
        if len(chunk) > 1 and ("delta" in chunk or "messages" in chunk):
            self._closing.update(reply_fields({**chunk, "custom_outputs": None}))
        if "delta" in chunk:
            messages = [chunk["delta"]] if chunk["delta"] is not None else []
        elif "messages" in chunk:
            messages = chunk["messages"]
        elif "content" in chunk or "tool_calls" in chunk:
            messages = [{k: v for k, v in chunk.items() if k not in (*_CLOSING_FIELDS, "custom_outputs")}]
        elif chunk.keys() & {*_CLOSING_FIELDS, "custom_outputs"}:
            messages = []
        else:
            raise TypeError(f"a chunk needs a `delta`, but has only {sorted(map(str, chunk))}")
        events = [event for message in messages for event in self._events(as_message(message, self._as_dict))]
        if chunk.get("custom_outputs") is not None:
            events = events or [{}]
            events[-1]["custom_outputs"] = chunk["custom_outputs"]
        return events

    def finish(self) -> list[Event]:
        calls = [_done({**call, "arguments": ""}) for call in self._open_calls.values()]
        return [*self._close_messages(), *calls, {"type": REPLY_EVENT, "reply": self._closing}]

    def _events(self, message: Json) -> list[Event]:
        if message.get("role") == "tool":
            self._open_calls.pop(message.get("tool_call_id", ""), None)
            return [*self._close_messages(), *map(_done, items_from_message(message))]
        message_id, content, calls = (
            message.get("id"),
            message.get("content"),
            message.get("tool_calls") or (),
        )
        fields = own_fields(message)
        events: list[Event] = []
        if thought := message.get("reasoning_content"):
            self._open_messages.setdefault(message_id, {})
            delta = {"item_id": reasoning_id(message_id), "delta": thought}
            events.append({"type": "response.reasoning_summary_text.delta", **delta})
        if content or (fields.get("attachments") and not calls):
            item = {**fields, "type": "message", "role": message.get("role") or "assistant"}
            is_news = item != self._open_messages.get(message_id)
            if is_news and (fields.keys() - {"id"} or item["role"] != "assistant"):
                events.append({"type": "response.output_item.added", "item": item})
            self._open_messages[message_id] = item
            events.append({"type": "response.output_text.delta", "item_id": message_id, "delta": content})
            fields = without_nulls({"id": message_id})
        for call in calls:
            events += self._call_events(call, fields)
        return events

    def _call_events(self, piece: Json, fields: Json) -> list[Event]:
        """A call comes whole, or in pieces of which only the first need have the id and the name."""
        call = call_item(piece, fields)
        call_id = call.get("call_id") or (
            "" if call.get("name") else self._call_ids.get(piece.get("index"), "")
        )
        self._call_ids[piece.get("index")] = self._call_ids[None] = call_id
        if (piece.get("function") or {}).get("arguments") is None and (
            "index" in piece or "name" not in call
        ):
            call["arguments"] = ""
        events: list[Event] = []
        if call_id not in self._open_calls:
            if not call_id or _is_whole_json(call["arguments"]):
                return [_done(call)]
            self._open_calls[call_id] = {**call, "id": f"fc_{call_id}"}
            events.append(
                {"type": "response.output_item.added", "item": {**self._open_calls[call_id], "arguments": ""}}
            )
        delta = {"item_id": f"fc_{call_id}", "delta": call["arguments"]}
        return [*events, {"type": "response.function_call_arguments.delta", **delta}]

    def _close_messages(self) -> list[Event]:
        events = [
            {"type": "response.output_item.done", "item_id": message_id} for message_id in self._open_messages
        ]
        self._open_messages.clear()
        return events


def _done(item: Item) -> Event:
    return {"type": "response.output_item.done", "item": item}


def _is_whole_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False
