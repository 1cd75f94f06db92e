"""Removing turns, and an endpoint's rows, for good. `whereabouts` says what goes with them."""

from collections.abc import Iterable, Sequence

from sqlalchemy import ColumnElement, Connection, delete, insert, null, select

from roadstead.store import blocks, views, whereabouts
from roadstead.store.catalog import Endpoint
from roadstead.store.tables import turns
from roadstead.store.upkeep_tables import turn_causes

# Small enough that live turns, which share the writer, hardly wait.
BATCH = 200


def erase_some_turns(connection: Connection, *which: ColumnElement[bool]) -> int:
    """Returns how many. The turns that they caused stay, since those are another endpoint's record."""
    blocks.lock(connection)
    ids = connection.scalars(select(turns.c.id).where(*which).limit(BATCH)).all()
    if ids:
        _note_causes(connection, ids)
        erase_turns(connection, ids)
    return len(ids)


def erase_turns(connection: Connection, ids: Sequence[str]) -> None:
    """With all that was said about them."""
    blocks.lock(connection)
    # This waits for an assessment that another node is writing, and takes its locks in the same order.
    lock_turns(connection, ids)
    erase_rows(connection, whereabouts.of_turns(ids))
    blocks.delete_turns(connection, ids)


def erase_endpoint(endpoint: Endpoint, connection: Connection) -> None:
    """Once its turns are gone."""
    erase_rows(connection, whereabouts.of_endpoint(endpoint.id))
    views.drop_views(connection, endpoint.table_prefix)


def erase_rows(connection: Connection, rows: Iterable[whereabouts.Rows]) -> None:
    for table, which in rows:
        connection.execute(delete(table).where(which))


def lock_turns(connection: Connection, ids: Sequence[str]) -> Sequence[str]:
    """Those that exist."""
    return connection.scalars(select(turns.c.id).where(turns.c.id.in_(ids)).with_for_update()).all()


def _note_causes(connection: Connection, ids: Sequence[str]) -> None:
    orphans = select(turns.c.id, turns.c.parent_id).where(turns.c.parent_id.in_(ids), turns.c.id.not_in(ids))
    found = connection.execute(orphans).all()
    people = {
        parent_id: _people_behind(connection, parent_id) for parent_id in {row.parent_id for row in found}
    }
    rows = [
        {"turn_id": turn_id, "place": place, "requester": requester, "user_id": user_id}
        for turn_id, parent_id in found
        for place, (requester, user_id) in enumerate(people[parent_id])
    ]
    if rows:
        connection.execute(insert(turn_causes), rows)


def _people_behind(connection: Connection, turn_id: str) -> set[tuple[str, str | None]]:
    turn = connection.execute(
        select(*turns.c["requester", "user_id", "parent_id"]).filter_by(id=turn_id)
    ).first()
    if turn is None:
        return set()
    people = {(turn.requester, turn.user_id)}
    for table in whereabouts.attributing_tables():
        noted = select(table.c.requester, table.c.get("user_id", null())).where(table.c.turn_id == turn_id)
        people.update((name, label) for name, label in connection.execute(noted) if name is not None)
    return people if turn.parent_id is None else people | _people_behind(connection, turn.parent_id)
