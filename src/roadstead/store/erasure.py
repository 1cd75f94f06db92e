"""Removing stored turns for good."""

from sqlalchemy import Connection, delete, select

from roadstead.store import views
from roadstead.store.catalog import Endpoint
from roadstead.store.tables import refusals, turn_bodies, turns

# Small enough that live turns, which share the writer, hardly wait.
_BATCH = 500


def erase_some_turns(endpoint: Endpoint, connection: Connection) -> bool:
    """False once there are none left."""
    ids = connection.scalars(select(turns.c.id).where(turns.c.endpoint_id == endpoint.id).limit(_BATCH)).all()
    connection.execute(delete(turn_bodies).where(turn_bodies.c.turn_id.in_(ids)))
    connection.execute(delete(turns).where(turns.c.id.in_(ids)))
    return bool(ids)


def erase_endpoint(endpoint: Endpoint, connection: Connection) -> None:
    connection.execute(delete(refusals).where(refusals.c.endpoint_id == endpoint.id))
    views.drop_views(connection, endpoint.table_prefix)
