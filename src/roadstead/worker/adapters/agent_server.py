"""Modules written for MLflow's AgentServer, with `@invoke()` and `@stream()`."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

from roadstead.core.current import current_turn
from roadstead.core.errors import bad_request
from roadstead.core.parameters import signature_of
from roadstead.core.request import Request
from roadstead.worker.adapters import free_form
from roadstead.worker.adapters.base import (
    Call,
    NoAgentError,
    annotation_of,
    is_async,
    is_dict,
    place_of,
    whole_reply,
)
from roadstead.worker.adapters.event_loop import off_the_loop_if_possible
from roadstead.worker.adapters.responses_agent import request_fields, typed_request


class _Handler:
    def __init__(self, function: Callable[..., Any], *, streams: bool, is_untyped: bool) -> None:
        parameter = next(iter(signature_of(function).parameters.values()), None)
        if parameter is None:
            raise NoAgentError(f"`{function.__name__}` ({place_of(function)}) must take the request.")
        annotation = annotation_of(function, parameter)
        self.name = function.__name__
        self.streams = streams
        self.takes_dict = is_untyped if annotation is None else is_dict(annotation)
        self.run = off_the_loop_if_possible(function)


class AgentServerAdapter:
    style = "AgentServer"

    def __init__(self, package: Any, values: list[Any]) -> None:
        self._set_headers = package.set_request_headers
        is_untyped = any(isinstance(v, package.AgentServer) and v.agent_type is None for v in values)
        functions = ((package.get_invoke_function(), False), (package.get_stream_function(), True))
        self._handlers = [
            _Handler(f, streams=streams, is_untyped=is_untyped) for f, streams in functions if f
        ]
        self.is_async = all(is_async(handler.run) for handler in self._handlers)

    @classmethod
    def if_registered(cls, values: list[Any], chosen: Any) -> "AgentServerAdapter | None":
        """`values` are those of the agent's module. The handlers may stand in any module that it imported."""
        package = sys.modules.get("mlflow.genai.agent_server")
        functions = [package.get_invoke_function(), package.get_stream_function()] if package else []
        written = [inspect.unwrap(function) for function in functions if function]
        # What `set_model` chose stands, unless it is one of the handlers.
        is_chosen = chosen is None or (inspect.isfunction(chosen) and inspect.unwrap(chosen) in written)
        return cls(package, values) if written and is_chosen else None

    def prepare(self, request: Request) -> Call:
        turn = current_turn.get()
        assert turn is not None
        identity = dict.fromkeys(("x-forwarded-user", "x-forwarded-preferred-username"), turn.caller)
        delegated = {"x-forwarded-access-token": turn.token} if turn.token else {}
        self._set_headers({**turn.headers, **identity, **delegated})
        handler = self._handlers[-1 if request.stream else 0]
        if request.format == free_form.FORMAT:
            if not handler.takes_dict or not isinstance(request.body, dict):
                raise bad_request("The body needs `messages` or `input`.")
            run = functools.partial(handler.run, request.body)
            return free_form.json_call(request.body, run, streams=handler.streams)
        fields = request_fields(request)
        return Call(
            name=handler.name,
            inputs={"request": fields},
            run=functools.partial(handler.run, fields if handler.takes_dict else typed_request(fields)),
            streams=handler.streams,
            translate=(lambda event: (event,)) if handler.streams else whole_reply,
        )
