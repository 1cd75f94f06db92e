"""Finding a page of turns, newest first.

Turns that may match come in batches, ordered by the latest that any of them can have started. Each batch is
checked against the stored rows, until no further batch could reach the page.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Integer, func, literal_column, select, tuple_

from roadstead.store import blocks
from roadstead.store.block_tables import turn_blocks
from roadstead.store.review_tables import assessments
from roadstead.store.tables import turn_bodies, turns
from roadstead.store.turn_filter import SEARCHED, TurnFilter, folded, searched_text

# After this long a page is returned short, with a place to go on from.
PATIENCE_SECONDS = 1.0
BATCH_TURNS = 400
TEXTS_AT_ONCE = 128
# With more candidates than this, it is quicker to go through the turns that have the wanted rating.
FEW_CANDIDATES = 5000


class Place(NamedTuple):
    started_at: int
    seq: int


class Batch(NamedTuple):
    latest: int
    rows: ColumnElement[bool]


@dataclass(frozen=True, slots=True)
class Page:
    seqs: list[int]
    # Every match from here up has been given. None once there are no more.
    next: Place | None


def find(connection: Connection, wanted: TurnFilter, limit: int, before: Place | None = None) -> Page:
    if before is not None:
        wanted = replace(wanted, until=min(wanted.until, before.started_at + (before.seq > 0)))
    conditions, terms = wanted.conditions(), wanted.terms()
    if before is not None:
        conditions.append(tuple_(turns.c.started_at + 0, turns.c.seq + 0) < tuple(before))
    deadline = time.monotonic() + PATIENCE_SECONDS
    found: list[Place] = []
    checked_from = None
    for batch in _batches(connection, wanted):
        if len(found) > limit and found[limit].started_at > batch.latest:
            break
        if checked_from is not None and batch.latest < checked_from and time.monotonic() > deadline:
            certain = [place for place in found if place.started_at > batch.latest]
            return Page([place.seq for place in certain], Place(batch.latest + 1, 0))
        if checked_from is None:
            checked_from = min(batch.latest, wanted.until - 1)
        late_enough = [turns.c.started_at + 0 >= found[limit].started_at] if len(found) > limit else []
        matches = _matches(connection, [batch.rows, *conditions, *late_enough], terms, limit + 1)
        found = sorted({*found, *matches}, reverse=True)[: limit + 1]
    return Page([place.seq for place in found[:limit]], found[limit - 1] if len(found) > limit else None)


def _matches(
    connection: Connection, conditions: list[ColumnElement[bool]], terms: list[str], most: int
) -> list[Place]:
    query = select(turns.c.started_at, turns.c.seq).where(*conditions)
    query = query.order_by((turns.c.started_at + 0).desc(), turns.c.seq.desc()).limit(None if terms else most)
    places = [Place(*row) for row in connection.execute(query).all()]
    if not terms:
        return places
    # Compared here, because the databases disagree about case outside ASCII.
    texts = select(turns.c.seq, *SEARCHED).join(turn_bodies, turn_bodies.c.turn_id == turns.c.id)
    matches: list[Place] = []
    for start in range(0, len(places), TEXTS_AT_ONCE):
        some = {place.seq: place for place in places[start : start + TEXTS_AT_ONCE]}
        for row in connection.execute(texts.where(_among(list(some)))):
            words = folded(searched_text(row[1:]))
            if all(term in words for term in terms):
                matches.append(some[row[0]])
        if len(matches) >= most:
            break
    return matches


def _batches(connection: Connection, wanted: TurnFilter) -> Iterator[Batch]:
    sealed = connection.execute(select(turn_blocks)).all()
    latest = {
        block: last
        for block, first, last in sealed
        if last is not None and first < wanted.until and last >= wanted.since
    }
    bitmaps: dict[int, int] = {}
    if latest:
        from roadstead.store import signatures

        bitmaps = signatures.candidates(connection, list(latest), wanted.terms(), wanted.facts())
    if wanted.rating and sum(bitmap.bit_count() for bitmap in bitmaps.values()) > FEW_CANDIDATES:
        yield from _rated(connection, wanted)
        return
    open_blocks = blocks.unsealed(connection, [row.block for row in sealed])
    for block in open_blocks:
        last = connection.scalar(select(func.max(turns.c.started_at + 0)).where(blocks.within(block)))
        if last is not None and last >= wanted.since:
            latest[block] = last
    seqs: list[int] = []
    top = 0
    for block in sorted(latest, key=latest.__getitem__, reverse=True):
        if seqs and (len(seqs) >= BATCH_TURNS or block in open_blocks):
            yield Batch(top, _among(seqs))
            seqs = []
        if block in open_blocks:
            yield Batch(latest[block], blocks.within(block))
        elif block in bitmaps:
            top = top if seqs else latest[block]
            seqs += signatures.members(block, bitmaps[block])
    if seqs:
        yield Batch(top, _among(seqs))


def _rated(connection: Connection, wanted: TurnFilter) -> Iterator[Batch]:
    started_at = assessments.c.turn_started_at
    rated = select(started_at, assessments.c.turn_id).where(
        assessments.c.endpoint_id == wanted.endpoint_id,
        assessments.c.is_current,
        assessments.c.rating == wanted.rating,
        started_at >= wanted.since,
    )
    until = wanted.until
    while rows := connection.execute(
        rated.where(started_at < until).order_by(started_at.desc()).limit(BATCH_TURNS)
    ).all():
        # The limit may have cut through the last millisecond.
        until = rows[-1][0]
        ids = rated.with_only_columns(assessments.c.turn_id).where(started_at.between(until, rows[0][0]))
        yield Batch(rows[0][0], turns.c.id.in_(ids.correlate(None)))


def _among(seqs: list[int]) -> ColumnElement[bool]:
    """Written out, since binding thousands of numbers takes longer than the query."""
    return turns.c.seq.bool_op("IN")(literal_column(f"({','.join(map(str, seqs))})", Integer))
