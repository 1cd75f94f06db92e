"""A turn as the server sees it: what was asked, by whom, and how it came out."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from sqlalchemy import Connection

from roadstead.auth.principal import Principal
from roadstead.core.answer import Answer
from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.items import Json
from roadstead.core.masking import Mask
from roadstead.core.secrecy import Scrubber
from roadstead.core.traces import Spans
from roadstead.runtime.worker import End
from roadstead.store.catalog import Endpoint, Version
from roadstead.store.turns import TurnRow
from roadstead.wire.base import Format, Heading

# The origin of the turns that try a version before it takes traffic.
REHEARSAL = "rehearsal"
EVALUATION = "evaluation"


class Run(Protocol):
    """A turn under way, on a worker or at a model's service."""

    end: End | None
    scrubber: Scrubber
    is_traced: bool

    async def next_events(self) -> bytes | None: ...

    def cancel(self) -> None: ...

    async def stop(self) -> None: ...


@dataclass(slots=True, kw_only=True, eq=False)
class Turn:
    heading: Heading
    format: Format
    caller: Principal
    endpoint: Endpoint
    # The request as it was sent.
    body: bytes
    # Given for a direct call; else set once the turn is routed.
    version: Version | None = None
    origin: str = "api"
    headers: dict[str, str] = field(default_factory=dict)
    started_ns: int = field(default_factory=time.time_ns)
    # For a turn that an agent asked for: the turn and the span that it was working on.
    parent: "Turn | None" = None
    parent_span_id: str = ""
    depth: int = 0
    # For a judge's call to a model: the stored turn that it quotes, which the row gives as its parent.
    judged_id: str | None = None
    # Runs in the transaction that stores the row.
    with_row: Callable[[TurnRow, Connection], None] | None = None
    # Its id has been given out, so it needs a row even if it is turned away.
    is_promised: bool = False

    is_admitted: bool = False
    # The outlines of the turns that this one's agent asked for, as spans for its trace, and their tokens.
    called: list[Json] = field(default_factory=list)
    called_usage: Json | None = None
    run: Run | None = None
    first_event_ns: int | None = None
    answer: Answer = field(default_factory=Answer)
    error: RoadsteadError | None = None
    spans: Spans | None = None
    # For the row's `error` column, about a turn that succeeded.
    remark: str | None = None
    flags: set[str] = field(default_factory=set)
    # Set when the turn is recorded. The closing events are those that the listener has not had.
    closing_events: list[Json] = field(default_factory=list)
    reply: Json = field(default_factory=dict)
    trace: bytes | None = None

    @property
    def storage_masks(self) -> list[Mask]:
        """What an agent hands to a model must not turn up in the model's rows either."""
        gateway = self.endpoint.settings.gateway
        own = [gateway.storage_mask] if gateway and gateway.storage_mask else []
        return own + self.parent.storage_masks if self.parent else own

    def fail(self, error: RoadsteadError) -> None:
        """The first cause stands. The agent is asked to stop, and what it has said so far is kept."""
        if self.error is None:
            self.error = error
            if self.run is not None:
                self.run.cancel()

    def cancel(self, why: str = "The caller left before the answer was complete.") -> None:
        # With the answer complete there is nothing left to cancel.
        if self.run is None or self.run.end is None:
            self.fail(RoadsteadError(Code.CANCELLED, why))
