"""Reading turns and assessments in order from a position, so that no row is missed and none comes twice.

A position is a `seq`. Ask `all_settled` how far it is safe to go, then walk there with `next_stretch`.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    FromClause,
    LargeBinary,
    Table,
    Text,
    cast,
    func,
    literal,
    select,
    text,
    true,
)

from roadstead.core.errors import Code, RoadsteadError
from roadstead.store.database import Database
from roadstead.store.review_tables import assessments
from roadstead.store.tables import turn_bodies, turns

WRITER_POLL_SECONDS = 0.02
WRITER_WAIT_SECONDS = 30
# One stretch holds about this much text. A larger row comes last in its stretch.
STRETCH_BYTES = 4 * 2**20
# It looks at no more rows than this, of whichever endpoints, so that no read is long.
MOST_SCANNED = 100_000
_WRITERS = text(
    "SELECT virtualtransaction FROM pg_locks"
    " WHERE mode = 'RowExclusiveLock' AND relation = CAST(:table AS regclass)"
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)
_LAST_ISSUED = {
    "sqlite": text("SELECT seq FROM sqlite_sequence WHERE name = :table"),
    "postgresql": text(
        "SELECT pg_sequence_last_value(CAST(pg_get_serial_sequence(:table, 'seq') AS regclass))"
    ),
}


@dataclass(frozen=True, slots=True, eq=False)
class Feed:
    table: Table
    # The table, joined to where its long texts are.
    source: FromClause
    texts: Sequence[Column[Any]]
    time: Column[int]

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def seq(self) -> ColumnElement[int]:
        return self.table.c.seq

    def of_endpoint(self, endpoint_id: str | None) -> ColumnElement[bool]:
        # Kept from the endpoint's index, by which each stretch would read all of its rows and sort them.
        return true() if endpoint_id is None else self.table.c.endpoint_id.concat("") == endpoint_id


TURNS = Feed(
    turns,
    turns.outerjoin(turn_bodies, turn_bodies.c.turn_id == turns.c.id),
    list(turn_bodies.c),
    turns.c.started_at,
)
ASSESSMENTS = Feed(
    assessments,
    assessments,
    list(assessments.c["value", "comment", "reasons", "corrected_answer", "error", "metadata"]),
    assessments.c.created_at,
)
ALL = (TURNS, ASSESSMENTS)


@dataclass(frozen=True, slots=True)
class Stretch:
    seqs: list[int]
    # The position to read on from.
    end: int


async def all_settled(database: Database, wanted: Sequence[Feed] = ALL) -> dict[Feed, int]:
    # Assessments first, so that the turn of each is within the position of the turns.
    return {feed: await _settled(database, feed) for feed in reversed(wanted)}


async def _settled(database: Database, feed: Feed) -> int:
    """A position up to which no row can still appear. Every row that was committed before is within it."""

    def look(connection: Connection) -> tuple[int, set[str]]:
        # In this order: a writer locks the table before it draws a number.
        return connection.scalar(select(func.max(feed.seq))) or 0, _open_writers(connection, feed)

    newest, writers = await database.read(look)
    try:
        async with asyncio.timeout(WRITER_WAIT_SECONDS):
            while writers:
                await asyncio.sleep(WRITER_POLL_SECONDS)
                writers &= await database.read(lambda connection: _open_writers(connection, feed))
    except TimeoutError:
        message = f"A transaction that writes {feed.name} has been open for {WRITER_WAIT_SECONDS} s."
        raise RoadsteadError(Code.TEMPORARILY_UNAVAILABLE, message) from None
    return newest


def next_stretch(
    connection: Connection, feed: Feed, endpoint_id: str | None, after: int, until: int, most: int
) -> Stretch:
    first = connection.scalar(select(func.min(feed.seq)).where(feed.seq > after))
    end = until if first is None else min(until, first + MOST_SCANNED)
    which = (feed.seq > after) & (feed.seq <= end) & feed.of_endpoint(endpoint_id)
    seqs, is_full = fitting(connection, feed, which, most)
    return Stretch(seqs, seqs[-1] if is_full else end)


def fitting(
    connection: Connection, feed: Feed, which: ColumnElement[bool], most: int
) -> tuple[list[int], bool]:
    """The first of these rows that may be held in memory together, and whether others may follow."""
    size = sum((_bytes_of(connection, column) for column in feed.texts), literal(0, BigInteger))
    query = select(feed.seq, size).select_from(feed.source).where(which).order_by(feed.seq).limit(most)
    seqs, total = [], 0
    with connection.execute(query) as rows:
        for seq, row_bytes in rows:
            seqs.append(seq)
            total += row_bytes
            if total >= STRETCH_BYTES:
                return seqs, True
    return seqs, len(seqs) == most


def last_issued(connection: Connection, feed: Feed) -> int:
    """The highest number that a row has ever had, even one that is erased."""
    return connection.scalar(_LAST_ISSUED[connection.dialect.name], {"table": feed.name}) or 0


def _open_writers(connection: Connection, feed: Feed) -> set[str]:
    """Transactions that may commit a row behind others with a higher `seq`. SQLite commits in order."""
    if connection.dialect.name == "sqlite":
        return set()
    return set(connection.scalars(_WRITERS, {"table": feed.name}))


def _bytes_of(connection: Connection, column: Column[Any]) -> ColumnElement[int]:
    if connection.dialect.name == "sqlite":
        return func.coalesce(func.length(cast(column, LargeBinary)), 0)
    return func.coalesce(func.octet_length(cast(column, Text)), 0)
