"""MLflow traces of calls that are made in this process."""

import base64
import contextlib
import json
import uuid
from collections.abc import Iterator
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import mlflow
from mlflow.entities import Trace
from mlflow.tracing.config import get_config

from roadstead.core.items import Json
from roadstead.evaluation.cases import Case
from roadstead.evaluation.evidence import Evidence
from roadstead.evaluation.values import plain

_ended: ContextVar[list[Any] | None] = ContextVar("spans_ended", default=None)


def _collect(span: Any) -> None:
    if (spans := _ended.get()) is not None:
        spans.append(span)


def watching_spans() -> Any:
    """A context in which `spans_ended` works. It opens no span, so an untraced function needs no tracking store."""
    return mlflow.tracing.configure(span_processors=[*get_config().span_processors, _collect])


@contextlib.contextmanager
def spans_ended() -> Iterator[list[Any]]:
    spans: list[Any] = []
    token = _ended.set(spans)
    try:
        yield spans
    finally:
        _ended.reset(token)


def trace_of(spans: list[Any]) -> Json | None:
    if not spans:
        return None
    ordered = sorted(spans, key=lambda span: span.start_time_ns)
    return _trace(ordered[0].trace_id, [plain(span.to_dict()) for span in ordered])


def as_mlflow_trace(case: Case, evidence: Evidence) -> Any:
    """For a scorer that takes a trace. A row that has none gets one that is made from its columns."""
    return Trace.from_dict(evidence.trace or _made_up(case, evidence))


def _trace(trace_id: str, spans: list[Json]) -> Json:
    started = spans[0]["start_time_unix_nano"]
    info = {
        "trace_id": trace_id,
        "trace_location": {"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": "0"}},
        "request_time": datetime.fromtimestamp(started / 1e9, UTC).isoformat(),
        "execution_duration_ms": (max(s["end_time_unix_nano"] or started for s in spans) - started) // 10**6,
        "state": "ERROR" if spans[0]["status"]["code"] == "STATUS_CODE_ERROR" else "OK",
        "trace_metadata": {"mlflow.trace_schema.version": "3"},
    }
    return {"info": info, "data": {"spans": spans}}


def _made_up(case: Case, evidence: Evidence) -> Json:
    whole = uuid.uuid4()
    steps: list[tuple[str, str, Any, Any]] = [("agent", "AGENT", case.request, evidence.response)]
    if evidence.retrieved_context is not None:
        found = [
            {"page_content": document["content"], "metadata": {"doc_uri": document["doc_uri"]}}
            for document in evidence.retrieved_context
        ]
        steps.append(("retrieve", "RETRIEVER", {"query": case.question}, found))
    steps += [(call["name"], "TOOL", call["arguments"], None) for call in evidence.tool_calls or ()]

    def encoded(identifier: bytes) -> str:
        return base64.b64encode(identifier).decode()

    spans = [
        {
            "trace_id": encoded(whole.bytes),
            "span_id": encoded(number.to_bytes(8)),
            "parent_span_id": encoded((1).to_bytes(8)) if number > 1 else None,
            "name": name,
            "start_time_unix_nano": number,
            "end_time_unix_nano": len(steps) + int((evidence.latency_seconds or 0) * 1e9),
            "status": {"code": "STATUS_CODE_OK", "message": ""},
            "attributes": {
                "mlflow.traceRequestId": f'"tr-{whole.hex}"',
                "mlflow.spanType": json.dumps(kind),
                "mlflow.spanInputs": json.dumps(inputs),
                "mlflow.spanOutputs": json.dumps(outputs),
            },
        }
        for number, (name, kind, inputs, outputs) in enumerate(steps, start=1)
    ]
    return _trace(f"tr-{whole.hex}", spans)
