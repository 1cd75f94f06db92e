"""Runs: turns whose HTTP answer is written to the database, so that any node can send it, as often as asked."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from roadstead.core.ids import now_ms
from roadstead.store.conversation_tables import run_pieces, runs

KEPT_MS = 24 * 3600 * 1000
_PIECES_AT_ONCE = 64
# The agent has not run, so the same key may try again.
_SAFE_TO_REPEAT = (429, 503)


class State(StrEnum):
    RUNNING = "running"
    CANCEL_ASKED = "cancel_asked"
    CANCELLED = "cancelled"
    CLOSED = "closed"


_IS_OPEN = runs.c.state.in_([State.RUNNING, State.CANCEL_ASKED, State.CANCELLED])


@dataclass(frozen=True, slots=True)
class StoredRun:
    turn_id: str
    endpoint_id: str
    requester: str
    key: str | None
    fingerprint: str | None
    dialect: str
    seen_at: int
    row_if_lost: str | None
    state: str = State.RUNNING
    status_code: int | None = None
    headers: dict[str, str] | None = None
    # Its answer ends by breaking the connection.
    is_cut: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Piece:
    turn_id: str
    number: int
    data: str
    status_code: int
    headers: dict[str, str]
    is_last: bool
    is_cut: bool = False


def find(connection: Connection, which: ColumnElement[bool]) -> StoredRun | None:
    row = connection.execute(select(runs).where(which)).mappings().first()
    return None if row is None else StoredRun(**row)


def with_pieces(connection: Connection, turn_id: str, first: int) -> tuple[StoredRun | None, Sequence[str]]:
    its = run_pieces.c.turn_id == turn_id
    query = select(run_pieces.c.data).where(its, run_pieces.c.number >= first).order_by(run_pieces.c.number)
    return find(connection, runs.c.turn_id == turn_id), connection.scalars(query.limit(_PIECES_AT_ONCE)).all()


def add_runs(batch: Sequence[StoredRun], connection: Connection) -> list[None]:
    """Raises an IntegrityError if a key is taken."""
    connection.execute(insert(runs), [{name: getattr(run, name) for name in runs.c.keys()} for run in batch])  # noqa: SIM118
    return [None] * len(batch)


def add_pieces(batch: Sequence[Piece], connection: Connection) -> list[bool]:
    """False for a run that another node has given up for lost."""
    still_open = sign_of_life(connection, {piece.turn_id for piece in batch})
    taken = [piece for piece in batch if piece.turn_id in still_open]
    if taken:
        rows = [{"turn_id": piece.turn_id, "number": piece.number, "data": piece.data} for piece in taken]
        connection.execute(insert(run_pieces), rows)
    for piece in taken:
        changes: dict[str, Any] = {"status_code": piece.status_code, "headers": piece.headers}
        if piece.is_last:
            changes |= {"state": State.CLOSED, "is_cut": piece.is_cut, "row_if_lost": None}
            changes |= {"key": None} if piece.status_code in _SAFE_TO_REPEAT else {}
        if piece.is_last or piece.number == 0:
            connection.execute(update(runs).filter_by(turn_id=piece.turn_id).values(changes))
    return [piece.turn_id in still_open for piece in batch]


def sign_of_life(connection: Connection, turn_ids: Collection[str]) -> dict[str, str]:
    """The states of those that are still open."""
    beat = update(runs).where(runs.c.turn_id.in_(turn_ids), _IS_OPEN).values(seen_at=now_ms())
    return dict(connection.execute(beat.returning(runs.c.turn_id, runs.c.state)).tuples().all())


def move(connection: Connection, turn_id: str, before: State, after: State) -> None:
    connection.execute(update(runs).filter_by(turn_id=turn_id, state=before).values(state=after))


def silent(connection: Connection, since: int) -> Sequence[str]:
    return connection.scalars(select(runs.c.turn_id).where(_IS_OPEN, runs.c.seen_at < since)).all()


def lock_if_silent(connection: Connection, turn_id: str, since: int) -> StoredRun | None:
    query = select(runs).where(runs.c.turn_id == turn_id, _IS_OPEN, runs.c.seen_at < since)
    row = connection.execute(query.with_for_update(skip_locked=True)).mappings().first()
    return None if row is None else StoredRun(**row)


def all_pieces(connection: Connection, turn_id: str) -> Sequence[str]:
    return connection.scalars(select(run_pieces.c.data).filter_by(turn_id=turn_id)).all()


def expired(connection: Connection) -> Sequence[str]:
    old = select(runs.c.turn_id).where(runs.c.state == State.CLOSED, runs.c.seen_at < now_ms() - KEPT_MS)
    return connection.scalars(old.limit(500)).all()


def remove(connection: Connection, turn_ids: Collection[str]) -> None:
    for table in (runs, run_pieces):
        connection.execute(delete(table).where(table.c.turn_id.in_(turn_ids)))
