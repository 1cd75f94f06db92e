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

from roadstead.core.ids import trace_id
from roadstead.core.items import Json
from roadstead.worker import mlflow_private
from roadstead.worker.encoding import attribute_json
from roadstead.worker.spans import Span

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
        return span

    def close(self, error: BaseException | None) -> Json:
        self.is_open = False
        if error is not None:
            self.root.record_exception(error)
            self.root.set_status(otel.StatusCode.ERROR, f"{type(error).__name__}: {error}")
        elif self.root.status.is_unset:
            self.root.set_status(otel.StatusCode.OK)
        self.root.end()
        now, encoded_id = time.time_ns(), b64encode(self._otel_id.to_bytes(16, "big")).decode()
        root, *children = [span.as_mlflow_dict(encoded_id, now) for span in self._spans.copy()]
        info = mlflow_private.close_trace(self._otel_id, self.id)
        return {"root": root, "children": children, "info": info, "usage": _usage([root, *children])}

    def _new_span(self, name: str, parent: otel.SpanContext | None, start_time: int | None) -> Span:
        context = otel.SpanContext(self._otel_id, _random.getrandbits(63) + 1, False, _SAMPLED, _NO_STATE)
        self._spans.append(span := Span(name, context, parent, start_time))
        return span


def _usage(spans: list[Json]) -> dict[str, int] | None:
    """Tokens are counted once: a framework's span and the client's span beneath it report the same call."""
    total: dict[str, int] = {}
    counted = set()
    for span in spans:
        if span["parent_span_id"] in counted:
            counted.add(span["span_id"])
        elif _USAGE in span["attributes"] and isinstance(
            usage := json.loads(span["attributes"][_USAGE]), dict
        ):
            counted.add(span["span_id"])
            for key, count in usage.items():
                if isinstance(count, int):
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
        return trace.info.tags if trace and trace.id == wanted_id else None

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
