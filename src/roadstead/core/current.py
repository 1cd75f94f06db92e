"""The turn that the running code works for."""

from contextvars import ContextVar
from dataclasses import dataclass, field

from roadstead.core.request import Request


@dataclass(frozen=True, slots=True)
class TurnContext:
    id: str
    caller: str
    request: Request
    headers: dict[str, str] = field(default_factory=dict)
    token: str | None = field(default=None, repr=False)


current_turn: ContextVar[TurnContext | None] = ContextVar("roadstead_turn", default=None)
