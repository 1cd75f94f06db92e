"""Any other PythonModel, and every other pyfunc flavor."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from mlflow.exceptions import MlflowException

from roadstead.core.completions import openai_messages
from roadstead.core.errors import bad_request
from roadstead.core.parameters import signature_of
from roadstead.core.request import Request
from roadstead.worker import mlflow_private
from roadstead.worker.adapters import free_form
from roadstead.worker.adapters.base import Call, is_implemented
from roadstead.worker.adapters.plain import AnyChunks, any_reply

_SCORING_KEYS = ("inputs", "instances", "dataframe_records", "dataframe_split")


class PythonModelAdapter:
    style = free_form.STYLE
    is_async = False

    def __init__(self, model: Any, *, can_stream: bool, is_logged: bool) -> None:
        """`model` has the `predict(data, params)` and `predict_stream` of a loaded pyfunc model."""
        self._model = model
        self._can_stream = can_stream
        self._is_logged = is_logged
        schema = model.metadata.get_input_schema() if is_logged else None
        self._columns = schema.input_names() if schema and schema.has_input_names() else []

    @classmethod
    def logged(cls, model: Any, agent: Any) -> "PythonModelAdapter":
        stream = getattr(agent, "predict_stream", None)
        return cls(model, can_stream=stream is not None and is_implemented(stream), is_logged=True)

    @classmethod
    def bare(cls, agent: Any, context: Any) -> "PythonModelAdapter":
        return cls(
            _Unlogged(agent, context), can_stream=is_implemented(agent.predict_stream), is_logged=False
        )

    def prepare(self, request: Request) -> Call:
        streams = request.stream and self._can_stream
        if request.format == free_form.FORMAT:
            under = "predictions" if is_for_scoring(request.body) else None
            run = self._bound(request.body, streams)
            return free_form.json_call(request.body, run, streams=streams, under=under)
        if "messages" not in self._columns:
            raise free_form.not_a_chat_agent()
        body: dict[str, Any] = {"messages": openai_messages(request)}
        if request.custom_inputs is not None:
            body["custom_inputs"] = request.custom_inputs
        chunks = AnyChunks()
        return Call(
            name="predict_stream" if streams else "predict",
            inputs=body,
            run=self._bound(body, streams),
            streams=streams,
            translate=chunks.translate if streams else _only_row,
            finish=chunks.finish,
        )

    def _bound(self, body: Any, streams: bool) -> Callable[[], Any]:
        """Checks the input first, so that one which does not fit the signature is the caller's fault."""
        try:
            if self._is_logged:
                data, params = mlflow_private.scoring_input(
                    body, self._model, is_for_scoring=is_for_scoring(body)
                )
            else:
                data, params = unpacked(body)
                mlflow_private.check_against_type_hint(data, self._model.agent)
        except (MlflowException, TypeError, ValueError) as error:
            # MLflow repeats the whole input before it gives the cause.
            cause = str(error).rpartition("Error: ")[2]
            raise bad_request(f"This agent cannot take the request: {cause:.300}") from None
        method = self._model.predict_stream if streams else self._model.predict
        return functools.partial(method, data, params=params)


def is_for_scoring(body: Any) -> bool:
    """Whether `body` follows MLflow's scoring protocol. With other keys beside `inputs`, it is the agent's own."""
    return isinstance(body, dict) and bool(keys := body.keys() - {"params"}) and keys <= set(_SCORING_KEYS)


def unpacked(body: Any) -> tuple[Any, Any]:
    """The input and the params, for an agent with no signature to say more."""
    if not is_for_scoring(body):
        return body, None
    key, *others = body.keys() - {"params"}
    if others:
        raise bad_request(f"The body needs only one of {', '.join(_SCORING_KEYS)}.")
    if not isinstance(body.get("params") or {}, dict):
        raise bad_request("`params` must be an object.", "params")
    if not key.startswith("dataframe"):
        return body[key], body.get("params")
    from mlflow.utils.proto_json_utils import dataframe_from_parsed_json

    try:
        return dataframe_from_parsed_json(body[key], key.removeprefix("dataframe_")), body.get("params")
    except MlflowException as error:
        raise bad_request(f"`{key}` is not a table: {error.message:.200}", key) from None


def _only_row(value: Any) -> Any:
    is_row = isinstance(value, list) and len(value) == 1
    return any_reply(value[0] if is_row else value)


@dataclasses.dataclass(frozen=True)
class _Unlogged:
    agent: Any
    context: Any

    def predict(self, data: Any, params: Any) -> Any:
        return self._call(self.agent.predict, data, params)

    def predict_stream(self, data: Any, params: Any) -> Any:
        return self._call(self.agent.predict_stream, data, params)

    def _call(self, method: Callable[..., Any], data: Any, params: Any) -> Any:
        names = signature_of(method).parameters.keys()
        takes_context = "context" in names or len(names - {"params"}) == 2
        arguments = (self.context, data) if takes_context else (data,)
        return method(*arguments, **({"params": params} if "params" in names else {}))
