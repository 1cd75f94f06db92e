"""Reading stored turns back."""

import re
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select

from roadstead.store.review_tables import assessments
from roadstead.store.tables import endpoints, turn_bodies, turns, versions
from roadstead.store.turn_filter import outcome_of

PREVIEW_CHARS = 300
_FRAME = re.compile(r'^  File ".*\n(?:    .*\n)*', re.MULTILINE)


def load_turn(connection: Connection, turn_id: str) -> dict[str, Any] | None:
    bodies = [column for column in turn_bodies.c if column.name != "turn_id"]
    query = select(turns, *bodies).join(turn_bodies, turn_bodies.c.turn_id == turns.c.id)
    row = connection.execute(query.where(turns.c.id == turn_id)).mappings().first()
    return None if row is None else dict(row)


def summaries(
    connection: Connection, which: ColumnElement[bool], chars: int = PREVIEW_CHARS
) -> list[dict[str, Any]]:
    """Newest first, with the beginnings of their texts and a count of their ratings."""
    texts = [func.substr(turn_bodies.c[name], 1, chars).label(name) for name in ("question", "answer")]
    names = versions.c.name.label("version"), endpoints.c.live_name.label("endpoint")
    query = (
        select(turns, *texts, turn_bodies.c.error, *names)
        .outerjoin(turn_bodies, turn_bodies.c.turn_id == turns.c.id)
        .outerjoin(versions, versions.c.id == turns.c.version_id)
        .outerjoin(endpoints, endpoints.c.id == turns.c.endpoint_id)
    )
    rows = connection.execute(query.where(which)).mappings().all()
    found = {
        row["id"]: {
            **row,
            "error": row["error"] and _cause(row["error"])[:chars],
            "outcome": outcome_of(row["status_code"]),
            "flags": row["flags"].split(",") if row["flags"] else [],
            "positive": 0,
            "negative": 0,
        }
        for row in sorted(rows, key=lambda row: (row["started_at"], row["seq"]), reverse=True)
    }
    ratings = select(*assessments.c["turn_id", "rating", "is_current"]).where(
        assessments.c.turn_id.in_(found)
    )
    for turn_id, rating, is_current in connection.execute(ratings):
        if rating and is_current:
            found[turn_id][rating] += 1
    return list(found.values())


def _cause(error: str) -> str:
    """A traceback says what went wrong only after its last frame."""
    return _FRAME.split(error)[-1].strip()


def all_versions(connection: Connection, endpoint_id: str) -> Sequence[Any]:
    """Removed ones too, since their turns stay. Oldest first."""
    query = select(*versions.c["id", "name", "number"]).where(versions.c.endpoint_id == endpoint_id)
    return connection.execute(query.order_by(versions.c.number)).all()
