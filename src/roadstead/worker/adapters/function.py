"""A plain function or generator. Its parameters say what it receives."""

import functools
import inspect
import typing
from collections.abc import AsyncIterable, Callable, Iterable, Iterator
from typing import Any

import pydantic
from mlflow.types.responses import ResponsesAgentRequest

from roadstead.core.completions import openai_messages
from roadstead.core.parameters import signature_of
from roadstead.core.request import Request
from roadstead.worker.adapters import free_form, plain
from roadstead.worker.adapters.base import (
    Call,
    NoAgentError,
    annotation_of,
    is_async,
    is_dict,
    place_of,
    refusal,
    yields,
)
from roadstead.worker.adapters.event_loop import off_the_loop_if_possible
from roadstead.worker.adapters.python_model import is_for_scoring, unpacked
from roadstead.worker.adapters.responses_agent import request_fields, typed_request
from roadstead.worker.encoding import as_dict

Source = Callable[[Request], Any]

_BODY_NAMES = ("body", "payload", "data", "inputs", "model_input")
_EXTRAS: dict[str, Source] = {
    **dict.fromkeys(plain.HISTORY_NAMES, plain.history),
    "messages": openai_messages,
    "custom_inputs": lambda request: request.custom_inputs or {},
    "context": lambda request: request.context or {},
    "params": lambda request: dict(request.params),
}


class FunctionAdapter:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = getattr(function, "__name__", type(function).__name__)
        written = (
            function if inspect.isroutine(function) else getattr(function, "func", type(function).__call__)
        )
        self._where = f"`{self._name}` ({place_of(written)})"
        self._function = off_the_loop_if_possible(function)
        self._yields = yields(written)
        self.is_async = self._function is function and is_async(written)
        parameters = [
            parameter
            for parameter in signature_of(function).parameters.values()
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        ]
        if not parameters:
            raise NoAgentError(f"{self._where} takes nothing. Give it `messages` or `question`.")
        self._first, *others = parameters
        self._annotation = annotation_of(written, self._first)
        self._source = self._first_source()
        self.style = free_form.STYLE if self._source is _body else "Function"
        offered = {"params": lambda request: unpacked(request.body)[1]} if self._source is _body else _EXTRAS
        self._extras = {p.name: offered[p.name] for p in others if p.name in offered}
        for parameter in others:
            if parameter.name not in offered and parameter.default is parameter.empty:
                raise NoAgentError(
                    f"{self._where} needs `{parameter.name}`, which no request gives. "
                    f"Give it a default, or use one of: {', '.join(offered)}."
                )

    def prepare(self, request: Request) -> Call:
        if self._source is _body and request.format != free_form.FORMAT:
            raise free_form.not_a_chat_agent()
        first = self._source(request)
        extras = {name: source(request) for name, source in self._extras.items()}
        inputs = {self._first.name: first, **extras}
        if self._first.kind is self._first.KEYWORD_ONLY:
            run = functools.partial(self._function, **{**inputs, self._first.name: self._typed(first)})
        else:
            run = functools.partial(self._function, self._typed(first), **extras)
        if self._source is _body:
            under = "predictions" if is_for_scoring(request.body) else None
            return free_form.json_call(inputs, run, streams=self._yields, under=under)
        chunks = plain.AnyChunks()
        return Call(
            name=self._name,
            inputs=inputs,
            run=lambda: _as_chunks(run()),
            streams=True,
            translate=lambda chunk: _reply(chunk.value) if type(chunk) is _Whole else chunks.translate(chunk),
            finish=chunks.finish,
        )

    def _first_source(self) -> Source:
        name, annotation = self._first.name, self._annotation
        if annotation is ResponsesAgentRequest or (name == "request" and annotation is None):
            return lambda request: typed_request(request_fields(request))
        if name == "request" and is_dict(annotation):
            return request_fields
        if annotation is str or (name in plain.QUESTION_NAMES and annotation in (None, str | None)):
            return plain.question
        if name == "messages":
            return openai_messages
        if name in _BODY_NAMES or is_dict(annotation) or _is_model(annotation):
            return _body
        raise NoAgentError(
            f"It is not clear what {self._where} wants for `{name}`. Name it `messages` (the conversation), "
            "`question` (the last user message), `request` (a Responses request) or `body` (any JSON)."
        )

    def _typed(self, value: Any) -> Any:
        if not any(map(_is_model, (self._annotation, *typing.get_args(self._annotation)))):
            return value
        try:
            return _validator(self._annotation).validate_python(value)
        except pydantic.ValidationError as error:
            raise refusal(error, self._first.name) from None


def _body(request: Request) -> Any:
    return unpacked(request.body)[0]


def _is_model(annotation: Any) -> bool:
    is_class = isinstance(annotation, type) and not typing.get_args(annotation)
    return is_class and issubclass(annotation, pydantic.BaseModel)


@functools.cache
def _validator(annotation: Any) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(annotation)


class _Whole(typing.NamedTuple):
    value: Any


def _as_chunks(result: Any) -> Any:
    """Only the result tells whether a function streams: it may return a model's stream without yielding."""
    if inspect.isawaitable(result):
        return _awaited_chunks(result)
    return result if isinstance(result, Iterator | AsyncIterable) else [_Whole(result)]


async def _awaited_chunks(result: Any) -> Any:
    return _as_chunks(await result)


def _reply(value: Any) -> Iterable[Any]:
    is_langchain_message = isinstance(value, pydantic.BaseModel) and getattr(value, "type", None) == "ai"
    if is_langchain_message:
        return plain.any_reply({"role": "assistant", "content": as_dict(value)["content"]})
    return plain.any_reply(value)
