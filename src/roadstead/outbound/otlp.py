"""Stored traces as OTLP, and a collector that takes them over HTTP."""

import asyncio
from base64 import b64decode
from collections.abc import Callable, Sequence
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from roadstead.core.items import Json
from roadstead.core.jsonio import dumps, loads
from roadstead.outbound.remote import OutageError, RejectedError, Remote
from roadstead.store.forwards import StoredTrace

TRACES_PATH = "/v1/traces"
PROTOBUF = {"content-type": "application/x-protobuf"}
_CONVENTIONS = {"mlflow.trace.session": "session.id", "mlflow.trace.user": "user.id"}


class Collector:
    def __init__(self, remote: Remote) -> None:
        self._remote = remote

    async def send_traces(self, traces: Sequence[StoredTrace]) -> str | None:
        """Returns the collector's complaint about spans that it dropped. OTLP forbids sending those again."""
        body = await asyncio.to_thread(encode, traces, _for_collectors)
        path = "" if self._remote.has_path else TRACES_PATH
        reply = await self._remote.call("POST", path, content=body, headers=PROTOBUF)
        # Some collectors answer in JSON, whatever they were sent.
        if reply.startswith(b"{"):
            return None
        try:
            partial = ExportTraceServiceResponse.FromString(reply).partial_success
        except DecodeError:
            raise OutageError(f"The answer is not OTLP: {self._remote.quoted(reply)}") from None
        if not partial.rejected_spans:
            return None
        reason = self._remote.quoted(partial.error_message.encode())
        return f"The collector dropped {partial.rejected_spans} spans: {reason}"


def encode(traces: Sequence[StoredTrace], attributes_of: Callable[[Json, Json], Json]) -> bytes:
    """`attributes_of` is given a span and its trace's info."""
    request = ExportTraceServiceRequest()
    for stored in traces:
        resource = request.resource_spans.add()
        _set_attributes(resource.resource.attributes, {"service.name": stored.endpoint})
        scope = resource.scope_spans.add()
        scope.scope.name = "roadstead"
        try:
            trace = loads(stored.text)
            for span in trace["data"]["spans"]:
                _fill(scope.spans.add(), span, attributes_of(span, trace["info"]))
        # An agent can put nearly anything on its spans.
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            raise RejectedError(f"A trace cannot be written as OTLP: {error!r:.200}") from None
    encoded: bytes = request.SerializeToString()
    return encoded


def plain_value(stored: Any) -> Any:
    """MLflow keeps each attribute as JSON text. Lists and objects stay so, since backends index few of them."""
    if not isinstance(stored, str) or stored.startswith(("{", "[")):
        return stored
    try:
        return loads(stored)
    except ValueError:
        return stored


def _for_collectors(span: Json, info: Json) -> Json:
    attributes = {key: plain_value(value) for key, value in span["attributes"].items()}
    if span["parent_span_id"]:
        return attributes
    metadata = info.get("trace_metadata", {})
    usage = loads(metadata.get("mlflow.trace.tokenUsage", "{}"))
    return {
        **{f"mlflow.traceTag.{key}": value for key, value in info.get("tags", {}).items()},
        **{_CONVENTIONS.get(key, key): value for key, value in metadata.items()},
        **{f"gen_ai.usage.{key}": usage[key] for key in ("input_tokens", "output_tokens") if key in usage},
        **attributes,
    }


def _fill(span: Span, stored: Json, attributes: Json) -> None:
    span.trace_id = b64decode(stored["trace_id"])
    span.span_id = b64decode(stored["span_id"])
    span.parent_span_id = b64decode(stored["parent_span_id"] or "")
    span.name = stored["name"]
    span.kind = Span.SPAN_KIND_INTERNAL if span.parent_span_id else Span.SPAN_KIND_SERVER
    span.start_time_unix_nano = stored["start_time_unix_nano"]
    span.end_time_unix_nano = stored["end_time_unix_nano"]
    span.status.code = Status.StatusCode.Value(stored["status"]["code"])
    span.status.message = stored["status"]["message"]
    _set_attributes(span.attributes, attributes)
    for event in stored["events"]:
        added = span.events.add(name=event["name"], time_unix_nano=event["time_unix_nano"])
        _set_attributes(added.attributes, event["attributes"])
    for link in stored.get("links", ()):
        trace_id, span_id = (
            bytes.fromhex(link["trace_id"].removeprefix("tr-")),
            bytes.fromhex(link["span_id"]),
        )
        _set_attributes(span.links.add(trace_id=trace_id, span_id=span_id).attributes, link["attributes"])


def _set_attributes(target: Any, attributes: Json) -> None:
    for key, value in attributes.items():
        _set_value(target.add(key=key).value, value)


def _set_value(target: AnyValue, value: Any) -> None:
    if isinstance(value, str):
        target.string_value = value
    elif isinstance(value, bool):
        target.bool_value = value
    elif isinstance(value, float):
        target.double_value = value
    elif isinstance(value, int) and -(2**63) <= value < 2**63:
        target.int_value = value
    elif value is not None:
        target.string_value = dumps(value).decode()
