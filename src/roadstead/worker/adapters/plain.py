"""Conversations and answers as plain values, for the styles that have no types of their own."""

from typing import Any

from roadstead.core.chat_chunks import ChatChunks
from roadstead.core.completions import agent_chunk, closing, openai_messages
from roadstead.core.errors import bad_request
from roadstead.core.items import Event, Json, as_text
from roadstead.core.request import Request
from roadstead.worker.adapters.base import closing_fields, whole_reply
from roadstead.worker.adapters.chat_agent import chat_reply
from roadstead.worker.encoding import as_dict, plain

QUESTION_NAMES = ("question", "query", "prompt", "input", "message", "text", "user_input")
HISTORY_NAMES = ("history", "chat_history")
_ANSWER_NAMES = ("answer", "output", "response", "result", "generation", "content", "text")


def history(request: Request) -> list[Json]:
    """What was said before the question."""
    messages = openai_messages(request)
    return messages[: max((n for n, m in enumerate(messages) if m["role"] == "user"), default=0)]


def question(request: Request) -> str:
    if (text := request.question) is None:
        raise bad_request("This agent answers a question, but the request has no user message.")
    return text


def answer_name(fields: Json) -> str | None:
    return next((name for name in _ANSWER_NAMES if isinstance(fields.get(name), str)), None)


def any_reply(value: Any) -> list[Event]:
    """Text, messages, or a reply in any of the three formats. Any other object becomes `custom_outputs`."""
    if value is None:
        raise TypeError("the agent returned None")
    reply = plain(value)
    match reply:
        case {"output": list()} if all(isinstance(item, dict) and "type" in item for item in reply["output"]):
            return whole_reply(reply)
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            content = message.get("content") or message.get("refusal")
            messages = [{**message, "content": content, "refusal": None, "annotations": None}]
            return chat_reply({**closing(reply, choice), "messages": messages})
        case {"messages": list()}:
            return chat_reply(reply)
        case {"role": str()}:
            return chat_reply({"messages": [reply]})
        case [{"role": str()}, *_]:
            return chat_reply({"messages": reply})
        case dict():
            name = answer_name(reply)
            messages = [{"content": reply.pop(name)}] if name else []
            given = reply.pop("custom_outputs") if isinstance(reply.get("custom_outputs"), dict) else {}
            return chat_reply({"messages": messages, "custom_outputs": {**reply, **given} or None})
    return chat_reply({"messages": [{"content": as_text(reply)}]})


class AnyChunks:
    """Pieces of text, or the chunks of any of the three formats."""

    def __init__(self) -> None:
        self._chat = ChatChunks(as_dict)
        self._has_chat_chunks = False

    def translate(self, given: Any) -> list[Event]:
        if given is None:
            return []
        chunk = given if isinstance(given, str) else as_dict(given)
        if isinstance(chunk, dict) and "choices" in chunk:
            choice = as_dict(chunk["choices"][0]) if chunk["choices"] else {}
            chunk = agent_chunk(chunk, choice, as_dict(choice.get("delta") or {}))
        elif isinstance(chunk, dict) and str(chunk.get("type")).startswith(("response.", "error")):
            return [chunk]
        elif isinstance(chunk, dict) and chunk.get("type") == "AIMessageChunk":
            chunk = {"content": chunk["content"]}
        self._has_chat_chunks = True
        return self._chat.translate(chunk)

    def finish(self) -> list[Event]:
        return self._chat.finish() if self._has_chat_chunks else [closing_fields({})]
