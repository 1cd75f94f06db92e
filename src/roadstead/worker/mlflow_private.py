"""Every use of a name that MLflow keeps private. The tests run this against MLflow 2.22 and the newest."""

import base64
import sys
from collections.abc import Callable
from types import FunctionType, SimpleNamespace
from typing import Any

import mlflow
import mlflow.entities.span
import mlflow.models.model
import mlflow.pyfunc
import mlflow.tracing.fluent
import mlflow.tracing.provider
import mlflow.types.responses
import pydantic_core
from mlflow.entities import LiveSpan
from mlflow.tracing.trace_manager import InMemoryTraceManager, _Trace
from mlflow.tracing.utils import TraceJSONEncoder

from roadstead.core.parameters import signature_of

_IS_MLFLOW_2 = mlflow.__version__.startswith("2.")
_OWN_METHODS = "__roadstead_own_methods__"
_INFO_FIELDS = ("client_request_id", "request_preview", "response_preview")
_BEYOND_TEXT = ("tool_call_chunks", "additional_kwargs", "usage_metadata")
_manager = InMemoryTraceManager.get_instance()
_their_encoder = TraceJSONEncoder()
# Only newer versions have it.
_scope = getattr(sys.modules.get("mlflow.tracing.context"), "_USER_TRACE_CONTEXT", None)

if _IS_MLFLOW_2:
    # MLflow 3 renamed these. The adapters use the new names, and are imported after this module.
    for _kind in ("Request", "Response", "StreamEvent"):
        vars(mlflow.types.responses).setdefault(
            f"ResponsesAgent{_kind}", getattr(mlflow.types.responses, f"Responses{_kind}", None)
        )


def route_spans_to(tracer: Any, encode: Callable[[Any], str]) -> None:
    """Make MLflow's span API, and so every autolog, use `tracer`, whatever destination the agent sets."""
    mlflow.tracing.provider._get_tracer = lambda module_name: tracer
    # MLflow's own cache forgets the oldest trace once 1,000 are open.
    _manager._traces = {}

    def set_attribute(registry: Any, key: str, value: Any) -> None:
        registry._span.set_attribute(str(key), encode(value))

    def get_attribute(registry: Any, key: str) -> Any:
        """Ending a span reads its inputs and outputs back, only to see that it has some."""
        encoded = registry._span.attributes.get(key)
        try:
            return pydantic_core.from_json(encoded) if encoded else None
        except (TypeError, ValueError):
            return their_get(registry, key)

    registry_type = mlflow.entities.span._SpanAttributesRegistry
    their_get = registry_type.get
    registry_type.set, registry_type.get = set_attribute, get_attribute
    # These skip MLflow's search for media to move into separate files: a stored trace holds them itself.
    LiveSpan.set_inputs = lambda span, value: span._span.set_attribute("mlflow.spanInputs", encode(value))
    LiveSpan.set_outputs = lambda span, value: span._span.set_attribute("mlflow.spanOutputs", encode(value))
    mlflow.entities.span.should_compute_cost_client_side = lambda: False
    _read_signatures_once(tracer)
    when_imported("mlflow.langchain.langchain_tracer", _keep_plain_tokens_as_text)
    if _IS_MLFLOW_2:
        _allow_updates_without_a_trace()
    else:
        _assess_without_a_store()


def _read_signatures_once(tracer: Any) -> None:
    """`@mlflow.trace` works out its function's signature on every call, even with tracing off."""
    capture = mlflow.tracing.fluent.capture_function_input_args

    def capture_inputs(function: Any, args: Any, kwargs: Any) -> Any:
        if not tracer.enabled:
            return None
        if type(function) is FunctionType and "__signature__" not in vars(function):
            vars(function)["__signature__"] = signature_of(function)
        return capture(function, args, kwargs)

    mlflow.tracing.fluent.capture_function_input_args = capture_inputs


def _keep_plain_tokens_as_text(module: Any) -> None:
    """Beside each token, the tracer would keep its whole chunk as JSON, which takes half of a graph's time."""
    on_token = module.MlflowLangchainTracer.on_llm_new_token

    def on_llm_new_token(tracer: Any, token: Any, *, chunk: Any = None, **others: Any) -> Any:
        message = getattr(chunk, "message", None)
        is_plain = token and not any(getattr(message, name, None) for name in _BEYOND_TEXT)
        return on_token(tracer, token, chunk=None if is_plain else chunk, **others)

    module.MlflowLangchainTracer.on_llm_new_token = on_llm_new_token


def _allow_updates_without_a_trace() -> None:
    """MLflow 2 raises here, so turning traces off would break an agent that tags them."""
    update = mlflow.update_current_trace
    mlflow.update_current_trace = lambda *a, **k: (
        update(*a, **k) if mlflow.get_current_active_span() else None
    )


def _assess_without_a_store() -> None:
    """Feedback on the running trace stays in memory, yet MLflow would first make a database beside the agent."""
    from mlflow.tracing import assessment, client

    class LazyClient(client.TracingClient):  # type: ignore[misc]
        def __init__(self) -> None:
            self.tracking_uri = mlflow.get_tracking_uri()

    assessment.TracingClient = LazyClient


def open_trace(otel_trace_id: int, trace_id: str) -> Any:
    """Returns the object on which `mlflow.update_current_trace` writes."""
    metadata: dict[str, Any] = {}
    info = SimpleNamespace(
        trace_id=trace_id,
        request_id=trace_id,
        experiment_id=None,
        trace_location=None,
        state=None,
        tags={},
        assessments=[],
        trace_metadata=metadata,
        request_metadata=metadata,
        **dict.fromkeys(_INFO_FIELDS),
    )
    _manager._traces[trace_id] = _Trace(info)
    _trace_ids()[otel_trace_id] = trace_id
    return info


def take_scoped_labels(info: Any) -> None:
    """`with mlflow.tracing.context(...)` labels the traces that start inside it, but a turn's has already begun."""
    if _scope is not None and (scope := _scope.get()) is not None:
        for labels, given in ((info.tags, scope.tags), (info.trace_metadata, scope.metadata)):
            for key, value in given.items():
                labels.setdefault(key, value)


def close_trace(otel_trace_id: int, trace_id: str) -> dict[str, Any]:
    """What the agent said about its trace, as fields of a trace's `info`."""
    _trace_ids().pop(otel_trace_id, None)
    info = _manager._traces.pop(trace_id).info
    said: dict[str, Any] = {name: getattr(info, name) for name in _INFO_FIELDS if getattr(info, name)}
    for name in ("tags", "trace_metadata"):
        if labels := getattr(info, name):
            said[name] = {str(key): str(value) for key, value in list(labels.items())}
    if info.state is not None:
        said["state"] = info.state.value
    if info.assessments:
        said["assessments"] = [assessment.to_dictionary() for assessment in info.assessments]
    return said


def _trace_ids() -> dict[int, str]:
    ids: dict[int, str] = (
        _manager._trace_id_to_request_id if _IS_MLFLOW_2 else _manager._otel_id_to_mlflow_trace_id
    )
    return ids


def register_span(span: Any, trace_id: str) -> Any:
    live = LiveSpan(span, trace_id)
    if trace := _manager._traces.get(trace_id):
        trace.span_dict[f"{span.context.span_id:016x}"] = live
    return live


def activate(live_span: Any) -> None:
    mlflow.tracing.provider.set_span_in_context(live_span)


def keep_methods_as_written() -> None:
    """ResponsesAgent wraps each subclass's methods in a span of its own, with an event for every chunk.

    The turn's root span takes its place, so the worker calls the methods as they were before that.
    """
    base = mlflow.pyfunc.ResponsesAgent
    wrap = base.__init_subclass__.__func__

    def remember_and_wrap(cls: type, /, **options: Any) -> None:
        written = {name: vars(cls)[name] for name in ("predict", "predict_stream") if name in vars(cls)}
        wrap(cls, **options)
        setattr(cls, _OWN_METHODS, {vars(cls)[name]: method for name, method in written.items()})

    base.__init_subclass__ = classmethod(remember_and_wrap)


def check_plain_deltas_at_a_glance() -> None:
    """To check a text delta, MLflow copies it into a second model. That is most of what a token costs an agent."""
    event_type = mlflow.types.responses.ResponsesAgentStreamEvent
    if validator := event_type.__pydantic_decorators__.model_validators.get("check_type"):
        check = validator.func

        def check_unless_plain(event: Any) -> Any:
            fields = event.__pydantic_extra__
            is_plain = len(fields) == 2 and type(fields.get("delta")) is type(fields.get("item_id")) is str
            return event if is_plain and event.type == "response.output_text.delta" else check(event)

        validator.func = check_unless_plain
        event_type.model_rebuild(force=True)


def method_as_written(agent: Any, name: str) -> Callable[..., Any]:
    method: Callable[..., Any] = getattr(agent, name)
    for cls in type(agent).__mro__:
        if written := vars(cls).get(_OWN_METHODS, {}).get(getattr(method, "__func__", None)):
            method = written.__get__(agent)
            break
    return method


def model_that_was_set() -> Any:
    return mlflow.models.model.__mlflow_model__


def loaded_agent(model: Any) -> Any:
    """The user's own object behind a loaded pyfunc model."""
    wrapper = model._model_impl
    return wrapper.python_model if hasattr(wrapper, "python_model") else wrapper.get_raw_model()


def describe(value: Any) -> str:
    """Text for an object that has no JSON form."""
    if type(value).__name__ == "Attachment" and hasattr(value, "content_bytes"):
        return f"data:{value.content_type};base64,{base64.b64encode(value.content_bytes).decode()}"
    # Printing some libraries' streams reads them; MLflow knows which.
    return str(value) if _their_encoder._is_safe_to_encode_str(value) else f"<{type(value).__name__}>"


def agent_and_context(model: Any) -> tuple[Any, Any]:
    """Also for flavors that hide their model, and for a function, which MLflow wraps twice."""
    try:
        agent = loaded_agent(model)
    except (AttributeError, NotImplementedError):
        agent = model._model_impl
    if isinstance(agent, mlflow.pyfunc.model._FunctionPythonModel):
        agent = getattr(agent.func, "__wrapped__", agent.func)
    return agent, getattr(model._model_impl, "context", None)


def scoring_input(body: Any, model: Any, *, is_for_scoring: bool) -> tuple[Any, Any]:
    """A body as MLflow's own server gives it to a logged model. Raises if it does not fit the signature."""
    from mlflow.pyfunc import scoring_server

    metadata, data, params = model.metadata, body, None
    schema, params_schema = metadata.get_input_schema(), metadata.get_params_schema()
    if is_for_scoring:
        data, params, _ = scoring_server._parse_json_data(dict(body), metadata, schema)
    elif isinstance(body, dict):
        data, params = scoring_server._split_data_and_params_for_llm_input(body, params_schema)
    if metadata._is_signature_from_type_hint():
        mlflow.pyfunc._enforce_params_schema(params, params_schema)
        check_against_type_hint(data, model._model_impl.python_model)
    else:
        # The check rewrites a dict's values in place.
        trial = dict(data) if isinstance(data, dict) else data
        mlflow.pyfunc._validate_prediction_input(trial, params, schema, params_schema, model.loader_module)
    return data, params


def check_against_type_hint(data: Any, agent: Any) -> None:
    from mlflow.pyfunc.utils import data_validation

    is_function = isinstance(agent, mlflow.pyfunc.model._FunctionPythonModel)
    written = getattr(agent.func if is_function else agent.predict, "__wrapped__", None)
    if written and (hint := data_validation._get_func_info_if_type_hint_supported(written)):
        data_validation._validate_model_input((data,), {}, 0, hint.input_type_hint, hint.input_param_name)


def when_imported(module_name: str, hook: Callable[[Any], None]) -> None:
    """Also if it has been imported already."""
    from mlflow.utils.import_hooks import register_post_import_hook

    register_post_import_hook(hook, module_name, overwrite=False)


def active_span_id() -> str:
    span = mlflow.get_current_active_span()
    return (span and span.span_id) or ""
