"""What a model's service sends back, as the events that an agent would have given."""

from typing import Any

from roadstead.core.chat_chunks import ChatChunks
from roadstead.core.completions import agent_chunk
from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.core.items import REPLY_EVENT, Event, Json
from roadstead.core.jsonio import loads
from roadstead.resources.models.requests import EMBEDDINGS, RESPONSES
from roadstead.wire.model_formats import CHUNK_EVENT, WHOLE_REPLY

_LAST_EVENTS = ("response.completed", "response.incomplete")
_TRY_AGAIN = (408, 409, 500, 502, 503, 504, 529)


class Reader:
    def __init__(self, route: str, *, relays: bool) -> None:
        self._route = route
        self._relays = relays
        self._chat = ChatChunks()
        self._line: list[bytes] = []
        self.is_complete = False

    def whole(self, body: bytes) -> list[Event]:
        reply = _checked(loads(body))
        if self._route == RESPONSES:
            return [{"type": "response.completed", "response": {**reply, "output": reply["output"]}}]
        kept = {WHOLE_REPLY: reply} if self._relays else {}
        if self._route == EMBEDDINGS:
            whole = {**reply, "data": list(reply["data"])}
            return [{"type": REPLY_EVENT, "reply": {WHOLE_REPLY: whole, "usage": reply.get("usage")}}]
        choice = reply["choices"][0]
        events = self._chat.translate(_agent_chunk(reply, choice, choice["message"]))
        return [*events, *self._chat.finish(), {"type": REPLY_EVENT, "reply": kept}]

    def streamed(self, data: bytes) -> list[Event]:
        *lines, rest = data.split(b"\n")
        if lines:
            lines[0], self._line = b"".join([*self._line, lines[0]]), []
        self._line.append(rest)
        return [
            event for line in lines if line.startswith(b"data:") for event in self._events(line[5:].strip())
        ]

    def finish(self) -> list[Event]:
        events = self.streamed(b"\n")
        return events if self._route == RESPONSES else [*events, *self._chat.finish()]

    def _events(self, data: bytes) -> list[Event]:
        if data in (b"[DONE]", b""):
            self.is_complete |= bool(data)
            return []
        chunk = _checked(loads(data))
        if self._route == RESPONSES:
            self.is_complete |= chunk.get("type") in _LAST_EVENTS
            return [chunk]
        choice: Json = next((choice for choice in chunk.get("choices") or () if not choice.get("index")), {})
        self.is_complete |= bool(choice.get("finish_reason"))
        events = self._chat.translate(_agent_chunk(chunk, choice, choice.get("delta") or {}))
        return [*events, {"type": CHUNK_EVENT, "chunk": chunk}] if self._relays else events


def _agent_chunk(completion: Json, choice: Json, delta: Json) -> Json:
    # Ollama and vLLM have their own name for it.
    said = {"reasoning_content": delta.get("reasoning_content") or delta.get("reasoning")}
    said |= {key: delta.get(key) for key in ("content", "tool_calls")} | {
        "refusal": delta.get("refusal") or None
    }
    return agent_chunk(completion, choice, said)


def _checked(reply: Any) -> Json:
    if reply.get("error"):
        message = "The model's service reported an error."
        raise RoadsteadError(Code.AGENT_FAILED, message, detail=f"{message} {reply['error']!s:.2000}")
    return dict(reply)


def refusal(status: int, body: bytes, retry_after: str) -> RoadsteadError:
    """Only what the service says about the request itself is for the caller."""
    said = body.decode(errors="replace")
    detail = f"The model's service answered {status}: {said:.2000}"
    if status in (400, 413, 422):
        return bad_request(f"The model refused the request: {_message(said):.500}")
    seconds = int(retry_after) if retry_after.isdecimal() and len(retry_after) < 6 else None
    if status == 429:
        message = "The model's service is at its rate limit."
        return RoadsteadError(Code.REQUEST_LIMIT_EXCEEDED, message, detail=detail, retry_seconds=seconds)
    if status in _TRY_AGAIN:
        message = f"The model's service failed with the status {status}."
        return RoadsteadError(Code.TEMPORARILY_UNAVAILABLE, message, detail=detail, retry_seconds=seconds)
    wrong = "key" if status in (401, 403) else "address or name"
    message = f"The model's service answered {status}. An admin should check the model's {wrong}."
    return RoadsteadError(Code.AGENT_FAILED, message, detail=detail)


def _message(said: str) -> str:
    try:
        return str(loads(said)["error"]["message"])
    except (ValueError, KeyError, TypeError):
        return said
