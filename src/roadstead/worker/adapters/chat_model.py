"""MLflow's ChatModel."""

import functools
from collections.abc import Callable
from typing import Any

from mlflow.types.llm import ChatMessage, ChatParams

from roadstead.core.completions import nested, openai_messages
from roadstead.core.errors import bad_request
from roadstead.core.items import Json, without_nulls
from roadstead.core.parameters import signature_of
from roadstead.core.request import Request
from roadstead.worker.adapters.base import Call, is_async, is_implemented
from roadstead.worker.adapters.plain import AnyChunks, any_reply

_FLOATS = ("temperature", "top_p", "frequency_penalty", "presence_penalty")


class ChatModelAdapter:
    style = "ChatModel"

    def __init__(self, model: Any, context: Any) -> None:
        self._predict = _with_context(model.predict, context)
        can_stream = is_implemented(model.predict_stream)
        self._predict_stream = _with_context(model.predict_stream, context) if can_stream else None
        self.is_async = is_async(model.predict) and (not can_stream or is_async(model.predict_stream))

    def prepare(self, request: Request) -> Call:
        stream = self._predict_stream if request.stream else None
        messages, params = openai_messages(request), {**_params(request), "stream": stream is not None}
        try:
            arguments = [ChatMessage.from_dict(message) for message in messages], ChatParams.from_dict(params)
        except (TypeError, ValueError, AttributeError) as error:
            raise bad_request(f"This agent cannot take the request: {error!s:.200}") from None
        chunks = AnyChunks()
        return Call(
            name="predict_stream" if stream else "predict",
            inputs={"messages": messages, "params": params},
            run=functools.partial(stream or self._predict, *arguments),
            streams=stream is not None,
            translate=chunks.translate if stream else any_reply,
            finish=chunks.finish,
        )


def _params(request: Request) -> Json:
    """ChatParams refuses what OpenAI's clients send: a whole number for a float, and one `stop` string."""
    params: Json = {
        name: float(value) if name in _FLOATS and type(value) is int and abs(value) < 1e300 else value
        for name, value in request.params.items()
    }
    if isinstance(params.get("stop"), str):
        params["stop"] = [params["stop"]]
    if "tools" in params:
        params["tools"] = [nested(tool) for tool in params["tools"]]
    params["max_tokens"] = params.pop("max_output_tokens", None)
    return without_nulls({**params, "custom_inputs": request.custom_inputs})


def _with_context(method: Callable[..., Any], context: Any) -> Callable[..., Any]:
    parameters = signature_of(method).parameters
    return functools.partial(method, context) if "context" in parameters or len(parameters) == 3 else method
