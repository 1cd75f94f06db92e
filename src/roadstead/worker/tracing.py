"""Gathers every span that is started during a turn into that turn's one trace. No tracking store is involved."""

import json
import random
import time
from base64 import b64encode
from contextvars import ContextVar
from typing import Any

import mlflow
from mlflow.entities import Experiment
from opentelemetry import trace as otel

from roadstead.core.frames import MAX_TRACE_CHARS
from roadstead.core.ids import trace_id
from roadstead.core.items import Json
from roadstead.worker import mlflow_private
from roadstead.worker.encoding import attribute_json
from roadstead.worker.spans import Span, message_of

_SAMPLED = otel.TraceFlags(otel.TraceFlags.SAMPLED)
_NO_STATE = otel.TraceState()
_USAGE = "mlflow.chat.tokenUsage"
# Agents seed the shared generator, which would repeat span ids.
_random = random.Random()

current_trace: ContextVar["Trace | None"] = ContextVar("roadstead_trace", default=None)


class Trace:
    def __init__(self, turn_id: str, name: str, inputs: Any) -> None:
        self.id = trace_id(turn_id)
        self.is_open = True
        self._otel_id = int(self.id[3:], 16)
        self._spans: list[Span] = []
        self.info = mlflow_private.open_trace(self._otel_id, self.id)
        self.root = self._new_span(name, None, None)
        live_root = mlflow_private.register_span(self.root, self.id)
        live_root.set_inputs(inputs)
        self.root.set_attribute("mlflow.spanType", '"AGENT"')
        mlflow_private.activate(live_root)
        current_trace.set(self)

    def start_span(self, name: str, parent: otel.SpanContext, start_time: int | None) -> Span:
        # Some integrations start a trace of their own for each sub-agent. Those hang from the root.
        span = self._new_span(
            name, parent if parent.trace_id == self._otel_id else self.root.context, start_time
        )
        mlflow_private.register_span(span, self.id)
        mlflow_private.take_scoped_labels(self.info)
        return span

    def close(self, error: BaseException | None) -> Json:
        self.is_open = False
        if error is not None:
            self.root.record_exception(error)
            self.root.set_status(otel.StatusCode.ERROR, f"{type(error).__name__}: {message_of(error)}")
        elif self.root.status.is_unset:
            self.root.set_status(otel.StatusCode.OK)
        self.root.end()
        now, encoded_id = time.time_ns(), b64encode(self._otel_id.to_bytes(16, "big")).decode()
        spans = [span.as_mlflow_dict(encoded_id, now) for span in self._spans.copy()]
        _nest_client_calls(spans)
        if _shorten(spans):
            self.info.tags["roadstead.shortened"] = "true"
        info = mlflow_private.close_trace(self._otel_id, self.id)
        return {"root": spans[0], "children": spans[1:], "info": info, "usage": _usage(spans)}

    def _new_span(self, name: str, parent: otel.SpanContext | None, start_time: int | None) -> Span:
        context = otel.SpanContext(self._otel_id, _random.getrandbits(63) + 1, False, _SAMPLED, _NO_STATE)
        self._spans.append(span := Span(name, context, parent, start_time))
        return span


def _shorten(spans: list[Json]) -> bool:
    """A trace too large to store would fail its turn, so its largest values give way until it fits."""
    sizes = [len(value) for span in spans for value in span["attributes"].values() if type(value) is str]
    excess = sum(sizes) - MAX_TRACE_CHARS
    if excess <= 0:
        return False
    sizes.sort()
    while excess > 0:
        smallest_dropped = sizes.pop()
        excess -= smallest_dropped
    for span in spans:
        for key, value in span["attributes"].items():
            if type(value) is str and len(value) >= smallest_dropped:
                span["attributes"][key] = f'"<{len(value):,} characters left out>"'
    return True


def _nest_client_calls(spans: list[Json]) -> None:
    """Async LangChain opens its model span in another context, so the client's span for that call lands beside it.

    The two are matched by their times and token counts. Left apart, the call would be counted twice.
    """
    calls = [span for span in spans if _USAGE in span["attributes"]]
    has_child = {span["parent_span_id"] for span in calls}
    childless: list[Json] = []
    for span in calls:
        if span["attributes"].get("mlflow.message.format") == '"langchain"':
            if span["span_id"] not in has_child:
                childless.append(span)
        elif childless:
            childless = [s for s in childless if s["end_time_unix_nano"] >= span["start_time_unix_nano"]]
            if outer := next((outer for outer in childless if _is_same_call(outer, span)), None):
                span["parent_span_id"] = outer["span_id"]
                childless.remove(outer)


def _is_same_call(outer: Json, inner: Json) -> bool:
    ours, theirs = _tokens(outer), _tokens(inner)
    return inner["end_time_unix_nano"] <= outer["end_time_unix_nano"] and all(
        ours.get(key) == theirs.get(key) for key in ("input_tokens", "output_tokens")
    )


def _tokens(span: Json) -> dict[str, int]:
    try:
        usage = json.loads(span["attributes"][_USAGE])
        return {key: count for key, count in usage.items() if type(count) is int}
    except (ValueError, TypeError, AttributeError):
        return {}


def _usage(spans: list[Json]) -> dict[str, int] | None:
    """Tokens are counted once: a framework's span and the client's span beneath it report the same call."""
    total: dict[str, int] = {}
    counted = set()
    for span in spans:
        if span["parent_span_id"] in counted:
            counted.add(span["span_id"])
        elif _USAGE in span["attributes"] and (usage := _tokens(span)):
            counted.add(span["span_id"])
            for key, count in usage.items():
                total[key] = total.get(key, 0) + count
    return total or None


class Tracer:
    """Outside a turn, and with tracing off, its spans record nothing."""

    def __init__(self, enabled: bool) -> None:
        self._allowed = self.enabled = enabled

    def start_span(
        self, name: str, context: Any = None, attributes: Any = None, start_time: int | None = None, **_: Any
    ) -> otel.Span:
        trace = current_trace.get()
        if trace is None or not trace.is_open or not self.enabled:
            return otel.INVALID_SPAN
        return trace.start_span(name, otel.get_current_span(context).get_span_context(), start_time)

    def install(self) -> None:
        mlflow_private.route_spans_to(self, attribute_json)
        mlflow.tracing.disable = lambda: setattr(self, "enabled", False)
        mlflow.tracing.enable = lambda: setattr(self, "enabled", self._allowed)
        _keep_tags_on_the_turn()
        _skip_unreachable_experiments()


def _keep_tags_on_the_turn() -> None:
    """MLflow would send these to a tracking store, which has never heard of the turn's trace."""
    if not hasattr(mlflow, "set_trace_tag"):
        return
    set_tag, delete_tag = mlflow.set_trace_tag, mlflow.delete_trace_tag

    def tags_of(wanted_id: str) -> dict[str, str] | None:
        trace = current_trace.get()
        if trace and trace.id == wanted_id:
            return trace.info.tags  # type: ignore[no-any-return]
        # With tracing off, the id that the agent was given names no trace anywhere.
        return {} if not wanted_id or "NO_OP" in wanted_id else None

    def set_trace_tag(trace_id: str, key: str, value: str) -> None:
        tags = tags_of(trace_id)
        set_tag(trace_id, key, value) if tags is None else tags.update({key: value})

    def delete_trace_tag(trace_id: str, key: str) -> None:
        tags = tags_of(trace_id)
        delete_tag(trace_id, key) if tags is None else tags.pop(key, None)

    mlflow.set_trace_tag, mlflow.delete_trace_tag = set_trace_tag, delete_trace_tag


def _skip_unreachable_experiments() -> None:
    """Agents name an experiment to say where traces go, which here is always the turn's row.

    On Databricks' tracking URI that call would fail, and with none it would make a database beside the agent.
    """
    set_experiment = mlflow.set_experiment

    def set_reachable_experiment(experiment_name: str | None = None, *others: Any, **options: Any) -> Any:
        if mlflow.is_tracking_uri_set() and not mlflow.get_tracking_uri().startswith("databricks"):
            return set_experiment(experiment_name, *others, **options)
        return Experiment("0", experiment_name or "Default", "", "active")

    mlflow.set_experiment = set_reachable_experiment
