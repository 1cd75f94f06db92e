"""A turn as the server sees it: what was asked, by whom, and how it came out."""

import time
from dataclasses import dataclass, field

from roadstead.auth.principal import Principal
from roadstead.core.answer import Answer
from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.frames import Kind
from roadstead.core.items import Json
from roadstead.core.traces import Spans
from roadstead.runtime.worker import Run
from roadstead.store.catalog import Endpoint, Version
from roadstead.wire.base import Format, Heading

# The origin of the turns that try a version before it takes traffic.
REHEARSAL = "rehearsal"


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

    # The outlines of the turns that this one's agent asked for, as spans for its trace.
    called: list[Json] = field(default_factory=list)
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

    def fail(self, error: RoadsteadError) -> None:
        """The first cause stands. The agent is asked to stop, and what it has said so far is kept."""
        if self.error is None:
            self.error = error
            if self.run is not None:
                self.run.tell(Kind.CANCEL)

    def cancel(self) -> None:
        self.fail(RoadsteadError(Code.CANCELLED, "The caller left before the answer was complete."))
