"""The audit log: who changed what, and when. Rows are only ever added."""

from contextvars import ContextVar
from dataclasses import asdict, dataclass, field

from sqlalchemy import Connection, insert, select

from roadstead.core.ids import now_ms
from roadstead.core.items import Json
from roadstead.store.identity_tables import audit_log

# The request that this task is answering, for changes that are made far from its route.
current_request_id: ContextVar[str | None] = ContextVar("current_request_id", default=None)


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    actor: str
    action: str
    target: str
    details: Json = field(default_factory=dict)
    # The method and path. Never the query or the body, which may hold secrets.
    request: str | None = None
    request_id: str | None = None


def record(connection: Connection, change: Change) -> None:
    connection.execute(insert(audit_log).values(**asdict(change), at=now_ms()))


def newest(connection: Connection, limit: int, before: int | None, **equal: str | None) -> list[Json]:
    query = select(audit_log).filter_by(**{name: value for name, value in equal.items() if value})
    if before is not None:
        query = query.where(audit_log.c.seq < before)
    rows = connection.execute(query.order_by(audit_log.c.seq.desc()).limit(limit))
    return [dict(row) for row in rows.mappings()]
