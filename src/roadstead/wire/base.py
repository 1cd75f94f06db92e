"""What every wire format provides, and what it is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from roadstead.core.answer import Answer
from roadstead.core.items import Event, Json
from roadstead.core.request import Request


@dataclass(frozen=True, slots=True)
class Heading:
    """What a reply says about its turn."""

    id: str
    model: str
    created_at: int
    request: Request


class StreamEncoder(Protocol):
    def start(self) -> list[Json]: ...

    def encode(self, events: list[Event]) -> list[Json]: ...

    def finish(self, answer: Answer, reply: Json) -> list[Json]:
        """The closing chunks. They are sent only once the turn is stored."""

    def fail(self, reply: Json, error: Json) -> list[Json]:
        """The chunks that make a client raise. `error` is an OpenAI error object."""


@dataclass(frozen=True, slots=True)
class Format:
    name: str
    decode: Callable[[Json], Request]
    reply: Callable[[Heading, Answer], Json]
    stream: Callable[[Heading], StreamEncoder]
