"""An agent's own JSON: the body goes in as it is, and the answer comes out as it is."""

import dataclasses
from typing import Any

from roadstead.core.answer import Answer
from roadstead.core.errors import RoadsteadError
from roadstead.core.items import Event, Json
from roadstead.core.request import Request
from roadstead.wire.base import Format, Heading
from roadstead.wire.dialects import DATABRICKS, OPENAI
from roadstead.wire.fields import build_request

# The turn's id is in the `x-request-id` header. The reply gains nothing, unless its trace was asked for.
UNCHANGED = dataclasses.replace(DATABRICKS, receipt=OPENAI.receipt)

_FOR_THE_SERVER = ("stream", "client_request_id", "databricks_options")
_LABELS = ("context", "custom_inputs")


def _decode(body: Any) -> Request:
    if not isinstance(body, dict):
        return Request(format="json", body=body)
    ours = {key: body[key] for key in _FOR_THE_SERVER if key in body}
    try:
        request = build_request("json", {**ours, **{key: body.get(key) for key in _LABELS}}, [], {})
    except RoadsteadError:
        # Here `context` is the agent's own word, and may be a passage of text.
        request = build_request("json", ours, [], {})
    return dataclasses.replace(request, body={key: body[key] for key in body if key not in ours})


def _reply(heading: Heading, answer: Answer) -> Json:
    value = answer.fields.get("json", {})
    return value if isinstance(value, dict) else {"predictions": value}


class _Stream:
    def __init__(self, heading: Heading) -> None:
        pass

    def start(self) -> list[Json]:
        return []

    def encode(self, events: list[Event]) -> list[Json]:
        return [event["chunk"] for event in events if event["type"] == "roadstead.chunk"]

    def finish(self, answer: Answer, reply: Json) -> list[Json]:
        # The receipt needs a chunk to ride on, and the agent's own have all gone.
        return [{} if answer.fields.get("was_streamed") else dict(reply)]

    def fail(self, reply: Json, error: Json) -> list[Json]:
        return [{"error": error}]


FREE_FORM = Format("json", _decode, _reply, _Stream)
