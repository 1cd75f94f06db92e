"""Deriving one block's signatures and tallies, and saving them if the block is still as it was read."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, func, insert, select

from roadstead.store import blocks, tallies
from roadstead.store.block_tables import BLOCK_TURNS, turn_blocks, turn_signatures, turn_tallies
from roadstead.store.signatures import LONGEST_TEXT, Signer
from roadstead.store.tables import turn_bodies, turns
from roadstead.store.turn_filter import FACT_COLUMNS, SEARCHED, facts_of, searched_text

# Bounds the text in memory.
TURNS_AT_ONCE = 128


@dataclass(frozen=True, slots=True)
class Seal:
    block: int
    contents: tuple[Any, ...]
    signatures: list[dict[str, object]]
    tallies: list[dict[str, object]]


def make(block: int, connection: Connection) -> Seal | None:
    if _is_sealed(block, connection):
        return None
    contents = _contents(block, connection)
    signatures = _signatures(block, connection) if contents[0] else []
    return Seal(block, contents, signatures, _tallies(block, connection))


def save(seal: Seal, connection: Connection) -> None:
    blocks.lock(connection)
    block = seal.block
    is_current = block < blocks.last_block(connection) and _contents(block, connection) == seal.contents
    if not is_current or _is_sealed(block, connection):
        return
    count, earliest, latest, _ = seal.contents
    connection.execute(insert(turn_blocks).values(block=block, earliest=earliest, latest=latest))
    if count:
        connection.execute(insert(turn_signatures), seal.signatures)
        connection.execute(insert(turn_tallies), seal.tallies)


def _is_sealed(block: int, connection: Connection) -> bool:
    return connection.scalar(select(turn_blocks.c.block).where(turn_blocks.c.block == block)) is not None


def _contents(block: int, connection: Connection) -> tuple[Any, ...]:
    """Differs once any turn has left the block or joined it."""
    started_at = turns.c.started_at + 0
    query = select(func.count(), func.min(started_at), func.max(started_at), func.sum(started_at))
    return tuple(connection.execute(query.where(blocks.within(block))).one())


def _signatures(block: int, connection: Connection) -> list[dict[str, object]]:
    beginnings = [func.substr(column, 1, LONGEST_TEXT + 1) for column in SEARCHED]
    query = select(turns.c.seq, *beginnings, *FACT_COLUMNS).outerjoin(
        turn_bodies, turn_bodies.c.turn_id == turns.c.id
    )
    signer = Signer()
    for first in range(0, BLOCK_TURNS, TURNS_AT_ONCE):
        low = block * BLOCK_TURNS + first
        texts = [""] * TURNS_AT_ONCE
        facts: list[list[str]] = [[] for _ in texts]
        for row in connection.execute(query.where(turns.c.seq.between(low, low + TURNS_AT_ONCE - 1))).all():
            texts[row[0] - low] = searched_text(row[1 : 1 + len(SEARCHED)])
            facts[row[0] - low] = facts_of(*row[1 + len(SEARCHED) :])
        signer.add(first, texts, facts)
    return signer.rows(block)


def _tallies(block: int, connection: Connection) -> list[dict[str, object]]:
    rows = connection.execute(select(*tallies.COLUMNS).where(blocks.within(block))).all()
    return [
        {
            "block": block,
            "endpoint_id": endpoint_id,
            "version_id": version_id,
            "origin": origin,
            "grain": grain,
            "earliest": int(series[0].min()),
            "latest": int(series[0].max()),
            "entries": tallies.tally(series, grain).tobytes(),
        }
        for (endpoint_id, version_id, origin), series in tallies.series_of(rows).items()
        for grain in tallies.GRAINS
    ]
