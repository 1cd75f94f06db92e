"""A call whose body and answer are the agent's own JSON. wire/free_form.py is its other end."""

from collections.abc import Callable
from typing import Any

import pydantic

from roadstead.core.errors import RoadsteadError, bad_request
from roadstead.core.items import Event, as_text
from roadstead.worker.adapters.base import Call, closing_fields, whole_reply
from roadstead.worker.adapters.plain import answer_name
from roadstead.worker.encoding import plain

FORMAT = "json"
STYLE = "PythonModel"


def not_a_chat_agent() -> RoadsteadError:
    return bad_request(
        "This agent takes JSON of its own, not a conversation. "
        "Send that to /serving-endpoints/NAME/invocations."
    )


def json_call(inputs: Any, run: Callable[[], Any], *, streams: bool, under: str | None = None) -> Call:
    """`under` is the key that the answer goes under, if it has one."""
    chunks: list[Any] = []

    def reply(value: Any) -> list[Event]:
        value = _as_json(value)
        return whole_reply({"output": _said(value), "json": {under: value} if under else value})

    def chunk(value: Any) -> list[Event]:
        chunks.append(_as_json(value))
        return [{"type": "roadstead.chunk", "chunk": chunks[-1]}]

    return Call(
        name="predict_stream" if streams else "predict",
        inputs=inputs,
        run=run,
        streams=streams,
        translate=chunk if streams else reply,
        finish=lambda: [closing_fields({"json": {"chunks": chunks}, "was_streamed": True})],
    )


def _as_json(value: Any) -> Any:
    return plain(value.model_dump(warnings=False) if isinstance(value, pydantic.BaseModel) else value)


def _said(value: Any) -> list[Event]:
    """The text for the row's `answer` column."""
    name = answer_name(value) if isinstance(value, dict) else None
    return [{"type": "message", "role": "assistant", "content": as_text(value[name] if name else value)}]
