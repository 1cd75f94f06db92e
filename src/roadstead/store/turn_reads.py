"""Reading stored turns back."""

from typing import Any

from sqlalchemy import Connection, select

from roadstead.store.tables import turn_bodies, turns


def load_turn(connection: Connection, turn_id: str) -> dict[str, Any] | None:
    bodies = [column for column in turn_bodies.c if column.name != "turn_id"]
    query = select(turns, *bodies).join(turn_bodies, turn_bodies.c.turn_id == turns.c.id)
    row = connection.execute(query.where(turns.c.id == turn_id)).mappings().first()
    return None if row is None else dict(row)
