"""The copies on MLflow servers that an erasure has still to delete. They wait here while a server is away."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, delete, func, literal, select, text, tuple_, update

from roadstead.core.ids import now_ms
from roadstead.store import review_tables
from roadstead.store.forward_tables import forwards
from roadstead.store.tables import turns
from roadstead.store.upkeep_tables import recalls

# A batch that was on its way during the erasure can arrive after the delete, so each is deleted twice.
REPEAT_AFTER_MS = 15 * 60_000
_AT_ONCE = 100
_ADD = text(
    "INSERT INTO recalls (forward_id, about_turn, assessment_id, due_at, is_repeat)"
    " VALUES (:forward_id, :about_turn, :assessment_id, 0, false)"
    " ON CONFLICT (forward_id, about_turn, assessment_id) DO UPDATE SET due_at = 0, is_repeat = false"
)
_KEY = recalls.c["forward_id", "about_turn", "assessment_id"]


class Recall(NamedTuple):
    forward_id: str
    about_turn: str
    # The empty string for the whole trace.
    assessment_id: str


def traces(connection: Connection, turn_ids: Sequence[str]) -> list[Recall]:
    return [Recall(*row) for row in connection.execute(_copies(literal("")).where(turns.c.id.in_(turn_ids)))]


def assessments(connection: Connection, which: ColumnElement[bool]) -> list[Recall]:
    table = review_tables.assessments
    query = _copies(table.c.id).join(table, table.c.turn_id == turns.c.id).where(which).distinct()
    return [Recall(*row) for row in connection.execute(query)]


def add(connection: Connection, wanted: Sequence[Recall]) -> None:
    if wanted:
        connection.execute(_ADD, [one._asdict() for one in wanted])


def due(forward_id: str, connection: Connection) -> list[Recall]:
    query = select(*_KEY).filter_by(forward_id=forward_id).where(recalls.c.due_at <= now_ms())
    return [Recall(*row) for row in connection.execute(query.limit(_AT_ONCE))]


def forwards_with_some_due(connection: Connection) -> Sequence[str]:
    return connection.scalars(
        select(recalls.c.forward_id).where(recalls.c.due_at <= now_ms()).distinct()
    ).all()


def settle(done: Sequence[Recall], connection: Connection) -> None:
    these = tuple_(*_KEY).in_(done) & (recalls.c.due_at <= now_ms())
    connection.execute(delete(recalls).where(these, recalls.c.is_repeat))
    connection.execute(update(recalls).where(these).values(is_repeat=True, due_at=now_ms() + REPEAT_AFTER_MS))


def give_up(forward_id: str, connection: Connection) -> None:
    connection.execute(delete(recalls).filter_by(forward_id=forward_id))


def waiting(connection: Connection) -> dict[str, int]:
    """By the forward's id: those that have not been deleted once."""
    query = (
        select(recalls.c.forward_id, func.count()).where(~recalls.c.is_repeat).group_by(recalls.c.forward_id)
    )
    return dict(connection.execute(query).tuples().all())


def _copies(assessment_id: ColumnElement[str]) -> Select[Any, Any, str]:
    its_endpoint = forwards.c.endpoint_id.is_(None) | (forwards.c.endpoint_id == turns.c.endpoint_id)
    sends = (forwards.c.kind == "mlflow") & its_endpoint & (turns.c.seq > forwards.c.begins_after)
    return select(forwards.c.id, turns.c.id, assessment_id).join_from(turns, forwards, sends)
