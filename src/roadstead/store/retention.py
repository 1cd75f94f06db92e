"""How long each endpoint keeps its turns."""

from sqlalchemy import ColumnElement, Connection, delete, func, select, text

from roadstead.core.ids import now_ms
from roadstead.store import erasure
from roadstead.store.periods import HOUR_MS
from roadstead.store.tables import refusals, turns
from roadstead.store.upkeep_tables import retentions

_SET = text(
    "INSERT INTO retentions (endpoint_id, days) VALUES (:endpoint_id, :days)"
    " ON CONFLICT (endpoint_id) DO UPDATE SET days = excluded.days"
)


def days_by_endpoint(connection: Connection) -> dict[str, int]:
    return dict(connection.execute(select(*retentions.c["endpoint_id", "days"])).tuples().all())


def set_days(connection: Connection, endpoint_id: str, days: int | None) -> None:
    if days is None:
        connection.execute(delete(retentions).filter_by(endpoint_id=endpoint_id))
    else:
        connection.execute(_SET, {"endpoint_id": endpoint_id, "days": days})


def count_expired(connection: Connection, endpoint_id: str, days: int) -> int:
    return connection.execute(select(func.count()).where(_expired(endpoint_id, days))).scalar_one()


def erase_some_expired(connection: Connection, endpoint_id: str) -> int:
    # Read for each batch, so that taking a mistaken setting back stops the sweep at once.
    days = connection.scalar(select(retentions.c.days).filter_by(endpoint_id=endpoint_id))
    if days is None:
        return 0
    hour_is_over = refusals.c.hour < _cutoff(days) - HOUR_MS
    connection.execute(delete(refusals).filter_by(endpoint_id=endpoint_id).where(hour_is_over))
    return erasure.erase_some_turns(connection, _expired(endpoint_id, days))


def _expired(endpoint_id: str, days: int) -> ColumnElement[bool]:
    return (turns.c.endpoint_id == endpoint_id) & (turns.c.started_at < _cutoff(days))


def _cutoff(days: int) -> int:
    return now_ms() - days * 24 * HOUR_MS
