"""Chat messages to items and back, for the wire formats and the worker's adapters alike.

A message's own fields (`name`, `attachments`) ride on its item. A tool call remembers the message that it
came from under `message`, so a ChatAgent conversation makes the round trip unchanged.
"""

import base64
import mimetypes
from collections.abc import Iterable
from pathlib import PurePosixPath

from roadstead.core.items import (
    TEXT_PARTS,
    Item,
    Json,
    as_text,
    is_spoken,
    part_text,
    split_content,
    text_of,
    without_nulls,
)

_BODY_FIELDS = {"role", "content", "tool_calls", "tool_call_id", "reasoning_content"}
_ITEM_FIELDS = {"type", "status", "role", "content", "call_id", "output"}
_COLLECTIONS: dict[str, type] = {"tool_calls": list, "annotations": list, "attachments": dict}
_URL_SCHEMES = ("http://", "https://")


def own_fields(message: Json) -> Json:
    return {key: value for key, value in message.items() if key not in _BODY_FIELDS and value is not None}


def items_from_message(message: Json) -> list[Item]:
    role, content, fields = message.get("role") or "assistant", message.get("content"), own_fields(message)
    if role == "tool":
        output = "" if content is None else content
        return [
            {
                **fields,
                "type": "function_call_output",
                "call_id": message.get("tool_call_id"),
                "output": output,
            }
        ]
    reasoning: list[Json] = []
    if isinstance(content, list):
        content, reasoning = split_content(content, "output_text" if role == "assistant" else "input_text")
    if message.get("reasoning_content"):
        reasoning.append({"type": "summary_text", "text": as_text(message["reasoning_content"])})
    items: list[Item] = [{"type": "reasoning", "summary": reasoning}] if reasoning else []
    calls = message.get("tool_calls") or []
    if content or not calls:
        items.append({**fields, "type": "message", "role": role, "content": content or ""})
        fields = without_nulls({"id": fields.get("id")})
    elif "id" not in fields:
        # With neither text nor an id, only its role shows that a new message begins here.
        items.append(call_item(calls[0], {**fields, "role": role}))
        calls = calls[1:]
    return items + [call_item(call, fields) for call in calls]


def call_item(tool_call: Json, message_fields: Json) -> Item:
    function = tool_call.get("function") or {}
    return without_nulls(
        {
            "type": "function_call",
            "call_id": tool_call.get("id"),
            "name": function.get("name"),
            "arguments": as_text("{}" if function.get("arguments") is None else function["arguments"]),
            "message": message_fields or None,
        }
    )


def tool_call(item: Item) -> Json:
    function = {"name": item["name"], "arguments": item["arguments"]}
    return {"id": item["call_id"], "type": "function", "function": function}


def has_message_form(item: Item) -> bool:
    return item["type"] in ("message", "function_call", "function_call_output")


class Transcript:
    """Gathers items into ChatAgent messages. Calls join the assistant message that stands before them."""

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self.messages: list[Json] = []
        self._ids: set[str] = set()
        self._last_wanted_id: str | None = None
        self._last_has_text = False
        self._tool_names: dict[str, str] = {}
        for item in filter(has_message_form, items):
            self.add(item, self.place(item))

    def place(self, item: Item) -> Json:
        """The message that `item` belongs to. This needs only the item's opening fields."""
        is_call = item["type"] == "function_call"
        role = item["role"] if item["type"] == "message" else "assistant" if is_call else "tool"
        wanted_id = _origin(item).get("id") if is_call else item.get("id")
        if is_call:
            self._tool_names[item["call_id"]] = item["name"]
            continues = wanted_id in (None, self._last_wanted_id) and "role" not in _origin(item)
        else:
            continues = (
                wanted_id is not None and wanted_id == self._last_wanted_id and not self._last_has_text
            )
        if not (continues and role == "assistant" and self.messages and self.messages[-1]["role"] == role):
            self._last_wanted_id, self._last_has_text = wanted_id, False
            message_id = self._unused(wanted_id or item.get("id"))
            self.messages.append(without_nulls({"role": role, "content": "", "id": message_id}))
        self._last_has_text |= not is_call
        return self.messages[-1]

    def add(self, item: Item, message: Json) -> None:
        message.update(self.fields(item))
        if item["type"] == "function_call":
            message.setdefault("tool_calls", []).append(tool_call(item))
        elif item["type"] == "message":
            message["content"] = text_of(item)

    def fields(self, item: Item) -> Json:
        """What `item` gives to its message besides text and calls."""
        if item["type"] == "function_call":
            return {key: value for key, value in own_fields(_origin(item)).items() if key != "id"}
        fields = {key: value for key, value in item.items() if key not in _ITEM_FIELDS and key != "id"}
        for key, kind in _COLLECTIONS.items():
            if isinstance(given := fields.pop(key, None), kind):
                fields[key] = kind(given)
        if item["type"] == "function_call_output":
            name = item.get("name") or self._tool_names.get(item["call_id"]) or "tool"
            return {**fields, "name": name, "tool_call_id": item["call_id"], "content": _output_text(item)}
        parts = item["content"] if isinstance(item["content"], list) else []
        if attachments := _attachments(parts, item.get("attachments")):
            fields["attachments"] = attachments
        if annotations := [note for part in parts for note in part.get("annotations") or ()]:
            fields["annotations"] = annotations
        return fields

    def _unused(self, message_id: str | None) -> str | None:
        if message_id is not None:
            while message_id in self._ids:
                message_id = f"{message_id}-{len(self.messages)}"
            self._ids.add(message_id)
        return message_id


def _origin(call: Item) -> Json:
    origin = call.get("message")
    return origin if isinstance(origin, dict) and isinstance(origin.get("id", ""), str) else {}


def _output_text(item: Item) -> str:
    output = item["output"]
    return "".join(map(part_text, output)) if is_parts(output, TEXT_PARTS) else as_text(output)


def is_parts(output: object, part_types: tuple[str, ...]) -> bool:
    """Whether a tool's result is a list of content parts, rather than data that happens to be a list."""
    return (
        isinstance(output, list)
        and bool(output)
        and all(isinstance(part, dict) and part.get("type") in part_types for part in output)
    )


def _attachments(parts: list[Json], given: object) -> dict[str, str]:
    """A ChatAgent message holds only text, so every other part becomes an attachment."""
    attachments = dict(given) if isinstance(given, dict) else {}
    media = (part for part in parts if not is_spoken(part))
    for number, part in enumerate(media, start=1):
        name = str(part.get("filename") or f"{str(part['type']).removeprefix('input_')}_{number}")
        sources = (part.get(field) for field in ("image_url", "file_url", "file_data", "file_id"))
        source = next(filter(None, sources), part)
        attachments[f"{number}_{name}" if name in attachments else name] = as_text(source)
    return attachments


def attachment_part(name: str, source: str) -> Json:
    """A ChatAgent attachment (a URL, a data URL or plain text) as a Responses content part."""
    is_url = source.startswith(_URL_SCHEMES)
    if not is_url and not source.startswith("data:"):
        source = f"data:text/plain;base64,{base64.b64encode(source.encode()).decode()}"
    if is_url:
        suffixes = (PurePosixPath(text).suffix.lower() for text in (source.partition("?")[0], name))
        kind = next(filter(None, (mimetypes.guess_type(f"file{suffix}")[0] for suffix in suffixes)), "")
    else:
        kind = source[:100].removeprefix("data:")
    if kind.startswith("image/"):
        return {"type": "input_image", "image_url": source, "detail": "auto"}
    return {"type": "input_file", "filename": name, "file_url" if is_url else "file_data": source}
