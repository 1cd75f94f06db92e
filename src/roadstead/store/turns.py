"""Put turns on disk by group commit, and count the calls that were turned away."""

import asyncio
import logging
import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, select, text
from sqlalchemy.exc import IntegrityError

from roadstead.core.errors import Code, RoadsteadError
from roadstead.store.batches import Batches
from roadstead.store.database import Database, first_line
from roadstead.store.figures import Figures
from roadstead.store.patience import patiently
from roadstead.store.periods import HOUR_MS
from roadstead.store.tables import turns

logger = logging.getLogger(__name__)

REFUSAL_DELAY_SECONDS = 1.0
ROWS_PER_STATEMENT = 32
# PostgreSQL's INTEGER. No true duration or token count comes near it, and sums below it cannot overflow.
LARGEST_COUNT = 2**31 - 1
UNSTORABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(slots=True, kw_only=True)
class TurnRow:
    id: str
    endpoint_id: str
    version_id: str | None = None
    requester: str
    client_request_id: str | None = None
    conversation_id: str | None = None
    user_id: str | None = None
    origin: str = "api"
    format: str | None = None
    streamed: bool
    started_at: int
    duration_ms: int
    first_token_ms: int | None = None
    status_code: int
    error_code: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    flags: str | None = None
    parent_id: str | None = None
    previous_id: str | None = None
    question: str | None = None
    answer: str | None = None
    error: str | None = None
    request: str
    response: str
    trace: str | None = None


BODY_FIELDS = ("question", "answer", "error", "request", "response", "trace")
TURN_FIELDS = tuple(field.name for field in fields(TurnRow) if field.name not in BODY_FIELDS)
TEXT_FIELDS = tuple(field.name for field in fields(TurnRow) if field.type in (str, str | None))
COUNT_FIELDS = ("duration_ms", "first_token_ms", "input_tokens", "output_tokens")
INSERTS = (
    ("turns", TURN_FIELDS, attrgetter(*TURN_FIELDS)),
    ("turn_bodies", ("turn_id", *BODY_FIELDS), attrgetter("id", *BODY_FIELDS)),
)
ADD_REFUSALS = text(
    "INSERT INTO refusals (hour, endpoint_id, requester, status_code, count)"
    " VALUES (:hour, :endpoint_id, :requester, :status_code, :count)"
    " ON CONFLICT (hour, endpoint_id, requester, status_code)"
    " DO UPDATE SET count = refusals.count + excluded.count"
)
_texts = attrgetter(*TEXT_FIELDS)
_counts = attrgetter(*COUNT_FIELDS)

# What must be stored with a row, or not at all.
Companion = Callable[[Connection], object]


class TurnLog:
    def __init__(self, database: Database):
        self.figures = Figures()
        self._database = database
        self._batches = Batches(database, _insert_with_companions)
        self._refusals: Counter[tuple[int, str, str, int]] = Counter()
        self._refusal_saver: asyncio.Task[None] | None = None
        self._closing = asyncio.Event()

    async def store(self, row: TurnRow, companion: Companion | None = None, *, waits: bool = False) -> None:
        """Return once the row is on disk, or raise NOT_STORED. With `waits`, it sits out a short outage."""
        asked_at = time.perf_counter()
        try:
            await (
                self._submit_patiently(row, companion) if waits else self._batches.submit((row, companion))
            )
        except Exception as error:
            self._count(row, Code.NOT_STORED.value)
            reason = _reason(error)
            logger.error("Turn %s could not be stored: %s", row.id, reason)
            raise RoadsteadError(Code.NOT_STORED, "The turn could not be stored.", detail=reason) from None
        self.figures.commit.add(time.perf_counter() - asked_at)
        self._count(row, row.status_code)

    def count_refusal(self, endpoint_id: str, requester: str, status_code: int) -> None:
        """Call on the event loop, and with "" for an unknown endpoint or caller, never a stranger's text."""
        hour = int(time.time() * 1000) // HOUR_MS * HOUR_MS
        self._refusals[hour, endpoint_id, requester, status_code] += 1
        self.figures.refusals[endpoint_id, status_code] += 1
        if self._refusal_saver is None or self._refusal_saver.done():
            # What it logs is not about the request that happened to start it.
            self._refusal_saver = asyncio.create_task(self._save_refusals_soon(), context=Context())

    async def close(self) -> None:
        self._closing.set()
        if self._refusal_saver is not None:
            await asyncio.wait([self._refusal_saver])
        await self._batches.close()
        await self._save_refusals()

    async def _submit_patiently(self, row: TurnRow, companion: Companion | None) -> None:
        try:
            await patiently(row.id, partial(self._batches.submit, (row, companion)))
        except IntegrityError:
            # Either an attempt whose connection broke was committed, or another node has given the turn up.
            same = select(turns.c.id).filter_by(
                id=row.id, status_code=row.status_code, duration_ms=row.duration_ms
            )
            if not await self._database.read(lambda connection: connection.scalar(same)):
                raise

    def _count(self, row: TurnRow, status_code: int) -> None:
        figures = self.figures.versions[row.endpoint_id, row.version_id]
        figures.statuses[status_code] += 1
        # Failures are often instant, and would make a broken version look fast.
        if status_code < 400:
            figures.duration.add(max(row.duration_ms, 0) / 1000)
            if row.first_token_ms is not None:
                figures.first_token.add(max(row.first_token_ms, 0) / 1000)
        if row.input_tokens and _is_count(row.input_tokens):
            figures.input_tokens += row.input_tokens
        if row.output_tokens and _is_count(row.output_tokens):
            figures.output_tokens += row.output_tokens

    async def _save_refusals_soon(self) -> None:
        while self._refusals and not self._closing.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), REFUSAL_DELAY_SECONDS)
            await self._save_refusals()

    async def _save_refusals(self) -> None:
        counts, self._refusals = self._refusals, Counter()
        if not counts:
            return
        # Sorted, so that two nodes lock the same rows in the same order.
        rows = [
            {"hour": hour, "endpoint_id": endpoint, "requester": who, "status_code": status, "count": count}
            for (hour, endpoint, who, status), count in sorted(counts.items())
        ]
        try:
            await self._database.write(lambda connection: connection.execute(ADD_REFUSALS, rows).close())
        except Exception as error:
            logger.warning("Refused calls could not be counted: %s", _reason(error))
            if isinstance(error, RoadsteadError):
                self._refusals.update(counts)


def _reason(error: Exception) -> str:
    return (error.detail or error.message) if isinstance(error, RoadsteadError) else first_line(error)


def _insert_with_companions(
    batch: Sequence[tuple[TurnRow, Companion | None]], connection: Connection
) -> list[object]:
    insert_turns([row for row, _ in batch], connection)
    return [companion and companion(connection) for _, companion in batch]


def insert_turns(rows: Sequence[TurnRow], connection: Connection) -> None:
    rows = [row if _is_storable(row) else _cleaned(row) for row in rows]
    for table, columns, values_of in INSERTS:
        if connection.dialect.name == "postgresql":
            # psycopg sends these as one pipeline.
            connection.exec_driver_sql(_statement(table, columns, "%s", 1), [values_of(row) for row in rows])
            continue
        # Many rows to a statement: `executemany` would wait for the GIL several times for each row.
        for start in range(0, len(rows), ROWS_PER_STATEMENT):
            chunk = rows[start : start + ROWS_PER_STATEMENT]
            values: list[object] = []
            for row in chunk:
                values += values_of(row)
            connection.exec_driver_sql(_statement(table, columns, "?", len(chunk)), tuple(values))


@cache
def _statement(table: str, columns: tuple[str, ...], placeholder: str, rows: int) -> str:
    row = f"({', '.join([placeholder] * len(columns))})"
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES {', '.join([row] * rows)}"


def _is_storable(row: TurnRow) -> bool:
    # Encoding finds a lone surrogate many times faster than a pattern does.
    try:
        for value in _texts(row):
            if value is not None and ("\0" in value if value.isascii() else 0 in value.encode()):
                return False
    except UnicodeEncodeError:
        return False
    return all(map(_is_count, _counts(row)))


def _is_count(value: object) -> bool:
    return value is None or (type(value) is int and 0 <= value <= LARGEST_COUNT)


def _cleaned(row: TurnRow) -> TurnRow:
    """The nearest row that both databases take. Valid JSON stays valid."""
    changes: dict[str, Any] = {
        name: UNSTORABLE.sub("\ufffd", value)
        for name, value in zip(TEXT_FIELDS, _texts(row), strict=True)
        if value is not None
    }
    changes |= {name: None for name in COUNT_FIELDS if not _is_count(getattr(row, name))}
    changes["duration_ms"] = min(max(int(row.duration_ms), 0), LARGEST_COUNT)
    changes["flags"] = f"{changes['flags']},cleaned" if row.flags else "cleaned"
    return replace(row, **changes)
