"""The OpenTelemetry span under MLflow's span API.

The SDK's own span locks on every write, and drops attributes and events past 128. This one keeps them all.
"""

import time
import traceback
from base64 import b64encode
from collections.abc import Mapping
from typing import Any

from opentelemetry import trace as otel
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan

from roadstead.core.items import Json

_UNSET = otel.Status(otel.StatusCode.UNSET)


class Span(otel.Span, ReadableSpan):
    _kind = otel.SpanKind.INTERNAL
    _resource = Resource.get_empty()
    _instrumentation_scope = None
    _instrumentation_info = None

    def __init__(
        self, name: str, context: otel.SpanContext, parent: otel.SpanContext | None, start_time: int | None
    ) -> None:
        self._name = name
        self._context: otel.SpanContext = context
        self._parent = parent
        self._start_time = start_time or time.time_ns()
        self._end_time: int | None = None
        self._status = _UNSET
        self._attributes: dict[str, Any] = {}
        self._events: list[Event] = []
        self._links: list[otel.Link] = []

    @property
    def attributes(self) -> dict[str, Any]:
        return self._attributes

    def get_span_context(self) -> otel.SpanContext:
        return self._context

    def is_recording(self) -> bool:
        return self._end_time is None

    def set_attribute(self, key: str, value: Any) -> None:
        self._attributes[key] = value

    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        self._attributes.update(attributes)

    def add_event(self, name: str, attributes: Any = None, timestamp: int | None = None) -> None:
        self._events.append(Event(name, dict(attributes or {}), timestamp))

    def add_link(self, context: otel.SpanContext, attributes: Any = None) -> None:
        self._links.append(otel.Link(context, attributes))

    def update_name(self, name: str) -> None:
        self._name = name

    def set_status(self, status: otel.Status | otel.StatusCode, description: str | None = None) -> None:
        self._status = status if isinstance(status, otel.Status) else otel.Status(status, description)

    def record_exception(
        self,
        exception: BaseException,
        attributes: Any = None,
        timestamp: int | None = None,
        escaped: bool = False,
    ) -> None:
        facts = {
            "exception.type": type(exception).__name__,
            "exception.message": message_of(exception),
            "exception.stacktrace": "".join(traceback.format_exception(exception)),
        }
        self.add_event("exception", {**facts, **(attributes or {})}, timestamp)

    def end(self, end_time: int | None = None) -> None:
        self._end_time = self._end_time or end_time or time.time_ns()

    def as_mlflow_dict(self, trace_id: str, now: int) -> Json:
        """A span that is still open, in a stream that was left or a turn that hangs, is cut off at `now`."""
        status = self._status
        message = status.description or ("" if self._end_time else "Still running when the turn ended.")
        return {
            "trace_id": trace_id,
            "span_id": _encoded(self._context),
            "parent_span_id": self._parent and _encoded(self._parent),
            "name": str(self._name),
            "start_time_unix_nano": self._start_time,
            "end_time_unix_nano": self._end_time or now,
            "events": [
                {"name": event.name, "time_unix_nano": event.timestamp, "attributes": event.attributes}
                for event in self._events
            ],
            "status": {"code": f"STATUS_CODE_{status.status_code.name}", "message": message},
            "attributes": self._attributes.copy(),
            "links": [
                {
                    "trace_id": f"tr-{link.context.trace_id:032x}",
                    "span_id": f"{link.context.span_id:016x}",
                    "attributes": dict(link.attributes or {}),
                }
                for link in self._links
            ],
        }


def message_of(exception: BaseException) -> str:
    try:
        return str(exception)
    except Exception:
        return "<its text could not be made>"


def _encoded(context: otel.SpanContext) -> str:
    return b64encode(context.span_id.to_bytes(8, "big")).decode()
