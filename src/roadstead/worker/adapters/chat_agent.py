"""MLflow's ChatAgent."""

import functools
from collections.abc import Callable
from typing import Any

import pydantic
from mlflow.types.agent import ChatAgentMessage, ChatContext

from roadstead.core.chat_chunks import ChatChunks, as_message, reply_fields
from roadstead.core.completions import chat_messages
from roadstead.core.items import Event, Json
from roadstead.core.messages import items_from_message
from roadstead.core.parameters import signature_of
from roadstead.core.request import Request
from roadstead.worker.adapters.base import Call, is_async, is_implemented, refusal, whole_reply
from roadstead.worker.encoding import as_dict


class ChatAgentAdapter:
    style = "ChatAgent"

    def __init__(self, agent: Any) -> None:
        self._predict = _with_fewer_arguments(agent.predict)
        can_stream = is_implemented(agent.predict_stream)
        self._predict_stream = _with_fewer_arguments(agent.predict_stream) if can_stream else None
        self.is_async = is_async(agent.predict) and (not can_stream or is_async(agent.predict_stream))

    def prepare(self, request: Request) -> Call:
        messages = chat_messages(request.input)
        context = None if request.context is None else ChatContext(**request.context)
        arguments = (
            [_typed(message, n) for n, message in enumerate(messages)],
            context,
            request.custom_inputs,
        )
        inputs = {"messages": messages, "context": request.context, "custom_inputs": request.custom_inputs}
        if request.stream and self._predict_stream:
            chunks = ChatChunks(as_dict)
            run = functools.partial(self._predict_stream, *arguments)
            return Call(
                name="predict_stream",
                inputs=inputs,
                run=run,
                streams=True,
                translate=chunks.translate,
                finish=chunks.finish,
            )
        run = functools.partial(self._predict, *arguments)
        return Call(name="predict", inputs=inputs, run=run, streams=False, translate=chat_reply)


def chat_reply(reply: Any) -> list[Event]:
    fields = as_dict(reply)
    if "messages" not in fields and "custom_outputs" not in fields:
        raise TypeError("the agent's reply has neither `messages` nor `custom_outputs`")
    output = [
        item
        for message in fields.get("messages") or ()
        for item in items_from_message(as_message(message, as_dict))
    ]
    return whole_reply({**reply_fields(fields), "output": output})


def _typed(message: Json, number: int) -> Any:
    try:
        return ChatAgentMessage(**message)
    except pydantic.ValidationError as error:
        raise refusal(error, f"messages[{number}]") from None


def _with_fewer_arguments(method: Callable[..., Any]) -> Callable[..., Any]:
    """Agents often leave out the parameters that they do not use."""
    parameters = signature_of(method).parameters
    if len(parameters) >= 3 and all(p.kind is not p.KEYWORD_ONLY for p in parameters.values()):
        return method
    if any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters.values()):
        return method

    def call(messages: Any, context: Any, custom_inputs: Any) -> Any:
        given = {"context": context, "custom_inputs": custom_inputs}
        takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        return method(
            messages, **{name: value for name, value in given.items() if takes_all or name in parameters}
        )

    return call
