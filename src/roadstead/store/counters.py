"""Counts within a minute that every node shares. A key's minute begins with the first thing counted."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import BigInteger, Column, Connection, Table, Text, bindparam, delete, select, text, update

from roadstead.core.ids import now_ms
from roadstead.store.batches import Batches
from roadstead.store.database import Database
from roadstead.store.tables import metadata

MINUTE_MS = 60_000

counters = Table(
    "counters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("ends_at", BigInteger, nullable=False),
    Column("count", BigInteger, nullable=False),
)
# The update changes nothing, but locks the row.
_LOCK = text(
    "INSERT INTO counters (name, ends_at, count) VALUES (:name, 0, 0)"
    " ON CONFLICT (name) DO UPDATE SET count = counters.count"
)
_SAVE = update(counters).where(counters.c.name == bindparam("key"))


@dataclass(frozen=True, slots=True)
class Claim:
    key: str
    amount: int
    # With None it is counted whatever the count.
    limit: int | None = None


@dataclass(frozen=True, slots=True)
class Full:
    claim: Claim
    until: int

    @property
    def seconds_left(self) -> int:
        return max(1, -((now_ms() - self.until) // 1000))


class Counters:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._batches = Batches(database, _take_all)
        # So that a flood of calls past a limit costs the database nothing.
        self._full: dict[Claim, Full] = {}
        self._swept_at = now_ms()

    async def take(self, claims: Sequence[Claim]) -> Full | None:
        """Counts all of the claims or, if one has reached its limit, none."""
        now = now_ms()
        for claim in claims:
            if (known := self._full.get(claim)) and now < known.until:
                return known
        if now - self._swept_at > 10 * MINUTE_MS:
            self._swept_at, self._full = now, {}
            await self._database.write(_sweep)
        if full := await self._batches.submit(claims):
            self._full[full.claim] = full
        return full


def _take_all(batch: Sequence[Sequence[Claim]], connection: Connection) -> list[Full | None]:
    # Sorted, so that two nodes lock the same rows in the same order.
    now, keys = now_ms(), sorted({claim.key for claims in batch for claim in claims})
    connection.execute(_LOCK, [{"name": key} for key in keys])
    ends, counts = {}, {}
    for key, ends_at, count in connection.execute(select(counters).where(counters.c.name.in_(keys))):
        ends[key], counts[key] = (ends_at, count) if now < ends_at else (now + MINUTE_MS, 0)
    results: list[Full | None] = []
    for claims in batch:
        full = next((c for c in claims if c.limit is not None and counts[c.key] >= c.limit), None)
        results.append(Full(full, ends[full.key]) if full else None)
        # Two limits may share a count.
        for key, amount in () if full else {claim.key: claim.amount for claim in claims}.items():
            counts[key] += amount
    connection.execute(_SAVE, [{"key": key, "ends_at": ends[key], "count": counts[key]} for key in keys])
    return results


def _sweep(connection: Connection) -> None:
    over = select(counters.c.name).where(counters.c.ends_at < now_ms()).with_for_update(skip_locked=True)
    connection.execute(delete(counters).where(counters.c.name.in_(over)))
