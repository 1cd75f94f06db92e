"""Sends one forward's rows for as long as this node holds its lease. The position moves after they are taken."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from sqlalchemy import Connection

from roadstead.core.errors import RoadsteadError
from roadstead.outbound.otlp import Collector
from roadstead.outbound.remote import OutageError, RejectedError, Remote
from roadstead.outbound.tracking import TrackingServer
from roadstead.store import feeds, forwards
from roadstead.store.database import Database, first_line
from roadstead.store.feeds import Feed
from roadstead.store.forwards import Change, Forward, StoredTrace
from roadstead.store.leases import Lease, LeaseLostError
from roadstead.store.upstream import Upstream

logger = logging.getLogger(__name__)

Row = TypeVar("Row", StoredTrace, Change)

BATCH_ROWS = 100
IDLE_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 30.0
# A batch is followed by this many times the CPU that the server used meanwhile, so callers come first.
REST_FACTOR = 2
LONGEST_REST_SECONDS = 0.1


@dataclass(slots=True)
class Outcome:
    sent: int = 0
    rejected: list[int] = field(default_factory=list)
    error: str | None = None


class Forwarder:
    def __init__(self, database: Database, forward: Forward, address: Upstream, lease: Lease) -> None:
        self._database = database
        self._forward = forward
        self._lease = lease
        self._remote = Remote(address)
        self._tracking = TrackingServer(self._remote, forward.experiment)
        self._target = self._tracking if forward.kind == "mlflow" else Collector(self._remote)

    async def run(self) -> None:
        pause = IDLE_SECONDS
        try:
            while True:
                try:
                    await self._catch_up()
                    pause = IDLE_SECONDS
                except LeaseLostError:
                    raise
                except Exception as error:
                    await report(self._database, self._forward, error)
                    pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
                await asyncio.sleep(pause)
        finally:
            await self._remote.close()

    async def _catch_up(self) -> None:
        for forward in await self._database.read(lambda db: forwards.list_forwards(db, id=self._forward.id)):
            limits = await feeds.all_settled(self._database, forward.feeds)
            for feed in forward.feeds:
                await self._send_feed(feed, forward.position(feed), limits[feed])

    async def _send_feed(self, feed: Feed, after: int, until: int) -> None:
        forward, read = self._forward, self._database.read

        def next_stretch(connection: Connection) -> feeds.Stretch:
            return feeds.next_stretch(connection, feed, forward.endpoint_id, after, until, BATCH_ROWS)

        pause = IDLE_SECONDS / 2
        while after < until:
            stretch, cpu_before = await read(next_stretch), time.process_time()
            outcome = await self._send(feed, stretch.seqs, after := stretch.end)
            if len(outcome.rejected) > 1 and not outcome.sent:
                # More likely a fault there than in the rows.
                await asyncio.sleep(pause := min(2 * pause, LONGEST_PAUSE_SECONDS))
            else:
                await asyncio.sleep(
                    min(REST_FACTOR * (time.process_time() - cpu_before), LONGEST_REST_SECONDS)
                )
        if due := await read(lambda db: forwards.due_retries(db, forward, feed, BATCH_ROWS)):
            await self._send(feed, due, after)

    async def _send(self, feed: Feed, seqs: list[int], position: int) -> Outcome:
        forward, read = self._forward, self._database.read
        if feed is feeds.TURNS:
            traces = await read(lambda db: forwards.load_traces(db, seqs))
            outcome = await _deliver(traces, self._target.send_traces)
        else:
            changes = await read(lambda db: forwards.load_changes(db, forward, seqs))
            outcome = await _deliver(changes, self._tracking.send_changes)

        def save(connection: Connection) -> None:
            self._lease.confirm(connection)
            forwards.settle(
                connection,
                forward,
                feed,
                tried=seqs,
                rejected=outcome.rejected,
                sent=outcome.sent,
                position=position,
            )
            if outcome.error:
                forwards.note_error(connection, forward, outcome.error)

        await self._database.write(save)
        return outcome


async def report(database: Database, forward: Forward, error: Exception) -> None:
    is_expected = isinstance(error, OutageError | RoadsteadError)
    message = first_line(error)
    logger.warning("The forward %s is held up: %s", forward.name, message, exc_info=not is_expected)
    # The fault may be that the database is away.
    with suppress(Exception):
        await database.write(lambda connection: forwards.note_error(connection, forward, message))


async def _deliver(rows: Sequence[Row], send: Callable[[Sequence[Row]], Awaitable[str | None]]) -> Outcome:
    """A batch that is rejected is halved until the rows at fault stand alone."""
    if not rows:
        return Outcome()
    try:
        return Outcome(len(rows), [], await send(rows))
    except RejectedError as error:
        if len(rows) == 1:
            return Outcome(0, [rows[0].seq], str(error))
    one, other = await _deliver(rows[: len(rows) // 2], send), await _deliver(rows[len(rows) // 2 :], send)
    return Outcome(one.sent + other.sent, one.rejected + other.rejected, other.error or one.error)
