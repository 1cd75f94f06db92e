"""What an adapter gives the worker."""

import inspect
import typing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import pydantic

from roadstead.core.errors import RoadsteadError, bad_request
from roadstead.core.items import REPLY_EVENT, Event, Json
from roadstead.core.request import Request


@dataclass(frozen=True, slots=True, kw_only=True)
class Call:
    """One call of the agent's own code."""

    # The root span's name and inputs.
    name: str
    inputs: Any
    # Returns a reply or, if `streams`, an iterator of chunks; or the async form of either.
    run: Callable[[], Any]
    streams: bool
    # Turns the reply, or each chunk, into Responses events.
    translate: Callable[[Any], Iterable[Any]]
    # The events that follow the last chunk.
    finish: Callable[[], Iterable[Any]] = tuple


class Adapter(Protocol):
    style: str
    is_async: bool

    def prepare(self, request: Request) -> Call:
        """Raises a RoadsteadError, which the caller sees, if this agent cannot take the request."""


def whole_reply(reply: Any) -> list[Event]:
    """`reply` is a Responses reply: `output`, and perhaps `custom_outputs`, `usage` and `finish_reason`."""
    return [{"type": REPLY_EVENT, "whole": True, "reply": reply}]


def closing_fields(fields: Json) -> Event:
    return {"type": REPLY_EVENT, "reply": fields}


def is_async(function: Callable[..., Any]) -> bool:
    function = inspect.unwrap(function)
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)


def is_implemented(method: Callable[..., Any]) -> bool:
    """False for MLflow's default `predict_stream`, and for any other that does nothing but refuse."""
    code = getattr(inspect.unwrap(method), "__code__", None)
    return code is None or code.co_names != ("NotImplementedError",)


def refusal(error: pydantic.ValidationError, within: str = "") -> RoadsteadError:
    first = error.errors(include_input=False)[0]
    path = ".".join([*filter(None, [within]), *map(str, first["loc"][:3])])[:100]
    return bad_request(
        f"This agent cannot take `{path}`: {first['msg'].removeprefix('Value error, '):.200}", path
    )


class NoAgentError(Exception):
    """The source loaded, but what it holds cannot be served."""


def place_of(code: Any) -> str:
    """Where a function or a class is written, for a load error."""
    try:
        code = inspect.unwrap(code)
        return f"{inspect.getfile(code).rpartition('/')[2]}, line {inspect.getsourcelines(code)[1]}"
    except (OSError, TypeError):
        return "source unknown"


def annotation_of(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    """None where there is none, or where it names something that only a type checker can see."""
    annotation = getattr(parameter.annotation, "__forward_arg__", parameter.annotation)
    if isinstance(annotation, str):
        try:
            return typing.get_type_hints(inspect.unwrap(function)).get(parameter.name)
        except Exception:
            return {"dict": dict, "str": str}.get(annotation.partition("[")[0].lower())
    return None if annotation in (parameter.empty, Any) else annotation


def is_dict(annotation: Any) -> bool:
    kind = typing.get_origin(annotation) or annotation
    return isinstance(kind, type) and issubclass(kind, Mapping)


def yields(function: Callable[..., Any]) -> bool:
    function = inspect.unwrap(function)
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
