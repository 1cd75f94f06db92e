"""Judges a sample of an endpoint's live turns, after they are stored, on the node that holds its lease."""

import asyncio
import contextlib
import logging
import time
import zlib
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sqlalchemy import Connection, select, update

from roadstead.core.errors import RoadsteadError
from roadstead.core.ids import now_ms
from roadstead.evaluation.cases import Case
from roadstead.evaluation.loop import logged
from roadstead.evaluation.loop.judge_process import JudgeProcess, JudgeProcesses
from roadstead.evaluation.loop.judging import Monitoring
from roadstead.evaluation.results import OVERALL, Row
from roadstead.store import assessments, feeds
from roadstead.store.assessments import SourceType, Verdict, storable
from roadstead.store.database import first_line
from roadstead.store.evaluation_tables import monitors
from roadstead.store.leases import Lease, LeaseLostError
from roadstead.store.periods import HOUR_MS, TEST_ORIGINS
from roadstead.store.tables import turns
from roadstead.store.turn_reads import load_turn

logger = logging.getLogger(__name__)

_POLL_SECONDS = 1
_RETRY_SECONDS = 15
# The process holds the local models, so an endpoint that is quiet for this long does without it.
_IDLE_SECONDS = 300
_BATCH = 16
_MOST_SCANNED = 5000


@dataclass(slots=True)
class _Batch:
    end: int
    cases: list[Case] = field(default_factory=list)
    skipped: int = 0


class Monitor:
    def __init__(self, processes: JudgeProcesses, history: logged.History, monitor: Any) -> None:
        self._processes = processes
        self._database = processes.services.database
        self._history = history
        self._stored = monitor
        self._settings = Monitoring(**monitor.judging)
        self._change = update(monitors).filter_by(id=monitor.id)

    async def work(self, lease: Lease) -> None:
        while True:
            try:
                await self._until_idle(lease)
            except LeaseLostError:
                raise
            except Exception as error:
                if not isinstance(error, RoadsteadError):
                    logger.exception("The monitor of the endpoint %s failed", self._stored.endpoint_id)
                await self._database.write(partial(self._note, first_line(error)))
                await asyncio.sleep(_RETRY_SECONDS)

    async def _until_idle(self, lease: Lease) -> None:
        creator, endpoint_id = self._stored.creator, self._stored.endpoint_id
        process: JudgeProcess | None = None
        position = select(monitors.c.turns_after).filter_by(endpoint_id=endpoint_id)
        after = await self._database.read(lambda connection: connection.scalar(position)) or 0
        async with contextlib.AsyncExitStack() as stack:
            busy_at = time.monotonic()
            while time.monotonic() < busy_at + _IDLE_SECONDS:
                until = (await feeds.all_settled(self._database, [feeds.TURNS]))[feeds.TURNS]
                batch = await self._database.read(partial(self._next_batch, after, until))
                rows = []
                if batch.cases:
                    await self._processes.entitled(creator, endpoint_id, self._settings)
                    started = self._processes.started(creator, self._settings, None)
                    process = process or await stack.enter_async_context(started)
                    await process.add(batch.cases)
                    rows = [row async for _, row in process.results()]
                    busy_at = time.monotonic()
                # Looking again after a restart is cheaper than a write every second.
                if rows or batch.skipped or batch.end // _MOST_SCANNED > after // _MOST_SCANNED:
                    await self._database.write(partial(self._record, lease, batch, rows))
                if (after := batch.end) >= until:
                    await asyncio.sleep(_POLL_SECONDS)

    def _next_batch(self, after: int, until: int, connection: Connection) -> _Batch:
        first = connection.scalar(
            select(turns.c.seq).where(turns.c.seq > after).order_by(turns.c.seq).limit(1)
        )
        batch = _Batch(max(after, min(until, (first or after) + _MOST_SCANNED)))
        query = select(turns.c.seq, turns.c.id, turns.c.started_at + turns.c.duration_ms).where(
            turns.c.seq.between(after + 1, batch.end),
            feeds.TURNS.of_endpoint(self._stored.endpoint_id),
            turns.c.status_code == 200,
            turns.c.origin.not_in(TEST_ORIGINS),
        )
        for seq, turn_id, ended_at in connection.execute(query.order_by(turns.c.seq)).all():
            # By the id, so that every node picks the same turns.
            if zlib.crc32(turn_id.encode()) >= self._settings.sample * 2**32:
                continue
            # A judge that cannot keep up stays with recent turns, which are what a canary is compared by.
            turn = load_turn(connection, turn_id) if ended_at > now_ms() - HOUR_MS else None
            if turn is None or (case := logged.to_judge(connection, turn, self._history)).problem:
                batch.skipped += 1
                continue
            batch.cases.append(case)
            if len(batch.cases) == _BATCH:
                batch.end = seq
                break
        return batch

    def _record(self, lease: Lease, batch: _Batch, rows: list[Row], connection: Connection) -> None:
        lease.confirm(connection)
        counts = {"judged": monitors.c.judged + len(rows), "skipped": monitors.c.skipped + batch.skipped}
        if not connection.execute(self._change.values(turns_after=batch.end, **counts)).rowcount:
            return
        still_stored = set(
            connection.scalars(select(turns.c.id).where(turns.c.id.in_([r.case.key for r in rows])))
        )
        errors = []
        for row in rows:
            verdicts = _verdicts(row, f"monitor:{self._settings.judge}")
            errors += [verdict.error for verdict in verdicts if verdict.error]
            if verdicts and row.case.key in still_stored:
                assessments.record(connection, row.case.key, verdicts)
        if rows:
            self._note(errors[0] if errors else None, connection)

    def _note(self, error: str | None, connection: Connection) -> None:
        connection.execute(self._change.values(last_error=storable(error)))


def _verdicts(row: Row, source: str) -> list[Verdict]:
    """A judge that failed leaves its error and no value. One that had nothing to say leaves nothing."""
    found = []
    for name, rating in {OVERALL: row.overall, **row.ratings}.items():
        verdict = partial(Verdict, source_type=SourceType.LLM_JUDGE, source_id=source, name=name)
        if rating.status == "error":
            found.append(verdict(error=rating.rationale))
        elif rating.status != "not_scored":
            value = rating.score if rating.status == "measured" else rating.status
            found.append(verdict(value=value, comment=rating.rationale))
    return found
