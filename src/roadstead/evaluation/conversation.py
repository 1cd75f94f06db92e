"""Reads a request or a reply in any of the formats that agents speak."""

import secrets
import uuid
from typing import Any

from roadstead.core.answer import Answer
from roadstead.core.items import Item, Json, as_text, split_content, text_of
from roadstead.core.messages import Transcript, items_from_message

_QUESTION_KEYS = ("question", "query", "prompt")
_TEXT_KEYS = ("content", "response", "answer", "result", "output", "text", "predictions")
_CONVERSATION_IDS = {"context": ("conversation_id",), "custom_inputs": ("session_id", "thread_id")}
REPLY_KEYS = ("messages", "output", "choices")


def is_conversation(request: Json) -> bool:
    return isinstance(request.get("messages"), list) or isinstance(request.get("input"), str | list)


def as_conversation(request: Json) -> Json:
    """`{query, history}` and its kin become `{messages}`. Anything else is returned as it is."""
    key = next((key for key in _QUESTION_KEYS if isinstance(request.get(key), str)), None)
    if key is None or is_conversation(request):
        return request
    others = {name: value for name, value in request.items() if name not in (key, "history")}
    return {
        **others,
        "messages": [*(request.get("history") or ()), {"role": "user", "content": request[key]}],
    }


def in_new_conversation(request: Json) -> Json:
    """With new conversation ids, so that an agent neither reads nor adds to what it remembers under the old ones."""
    # Of the old one's type. A number stays within what JavaScript can hold.
    new = {str: str(uuid.uuid4()), int: secrets.randbits(53)}
    renamed = dict(request)
    for holder, keys in _CONVERSATION_IDS.items():
        if isinstance(fields := request.get(holder), dict):
            renamed[holder] = fields | {
                key: new[type(fields[key])] for key in keys if type(fields.get(key)) in new
            }
    return renamed


def in_format(request: Json, key: str) -> Json:
    """The conversation under `key`, which is `messages` or `input`."""
    request = as_conversation(request)
    if not is_conversation(request) or isinstance(request.get(key), list):
        return request
    items = request_items(request)
    others = {name: value for name, value in request.items() if name not in ("messages", "input")}
    return {**others, key: items if key == "input" else Transcript(items).messages}


def request_items(request: Json) -> list[Item]:
    request = as_conversation(request)
    if not is_conversation(request):
        return [_message("user", as_text(request))]
    given = request["messages"] if isinstance(request.get("messages"), list) else request["input"]
    return [_message("user", given)] if isinstance(given, str) else _items(given, "user")


def question_and_history(request: Json) -> tuple[str, list[Json]]:
    """The last thing that the user said, and what was said before it."""
    said = [
        {"role": item["role"], "content": text_of(item)}
        for item in request_items(request)
        if item["type"] == "message"
    ]
    last = max((n for n, message in enumerate(said) if message["role"] == "user"), default=None)
    if last is None:
        raise ValueError("it has no message from the user")
    return said[last]["content"], said[:last]


def reply_items(reply: Any) -> list[Item]:
    match reply:
        case {"output": [dict(), *_] | [] as items} | {"messages": list(items)}:
            found = _items(items, "assistant")
            # A graph returns the whole conversation, of which only the end is this turn's.
            asked = max((n for n, item in enumerate(found) if item.get("role") == "user"), default=-1)
            return found[asked + 1 :]
        case {"choices": [{"message": dict(message)}, *_]}:
            return _items([message], "assistant")
        case {"role": _} | {"type": "ai" | "message"}:
            return _items([reply], "assistant")
        case [{"role": _} | {"type": _}, *_]:
            return reply_items({"messages": reply})
        case [only]:
            return reply_items(only)
        case dict() if key := next((key for key in _TEXT_KEYS if reply.get(key) is not None), None):
            return reply_items(reply[key])
    return [_message("assistant", as_text(reply))]


def final_text(items: list[Item]) -> str:
    return Answer(items).text


def _message(role: str, text: str) -> Item:
    return {"type": "message", "role": role, "content": text}


def _items(entries: list[Any], default_role: str) -> list[Item]:
    return [item for entry in entries for item in _entry_items(entry, default_role)]


def _entry_items(entry: Any, default_role: str) -> list[Item]:
    if not isinstance(entry, dict):
        return [_message(default_role, as_text(entry))]
    kind = entry.get("type")
    if role := {"ai": "assistant", "human": "user", "tool": "tool", "system": "system"}.get(str(kind)):
        calls = [
            {"id": call.get("id"), "function": {"name": call.get("name"), "arguments": call.get("args")}}
            for call in entry.get("tool_calls") or ()
        ]
        return items_from_message({**entry, "role": role, "tool_calls": calls})
    if kind not in (None, "message"):
        return [entry]
    message = {**entry, "role": entry.get("role") or default_role}
    if not isinstance(message.get("content"), str | list | None):
        message["content"] = split_content([message["content"]], "output_text")[0]
    return items_from_message(message)
