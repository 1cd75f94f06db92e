"""Removing stored turns for good."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, select

from roadstead.store import conversation_tables as state
from roadstead.store import review_tables as review
from roadstead.store import views
from roadstead.store.catalog import Endpoint
from roadstead.store.tables import refusals, turn_bodies, turns

# Small enough that live turns, which share the writer, hardly wait.
_BATCH = 500


def erase_some_turns(endpoint: Endpoint, connection: Connection) -> bool:
    """False once there are none left."""
    ids = connection.scalars(select(turns.c.id).where(turns.c.endpoint_id == endpoint.id).limit(_BATCH)).all()
    erase_turns(connection, ids)
    return bool(ids)


def erase_turns(connection: Connection, ids: Sequence[str]) -> None:
    """With all that was said about them."""
    # The turns go first: that waits for an assessment that another node is writing.
    connection.execute(delete(turns).where(turns.c.id.in_(ids)))
    reviewed = (review.assessments, review.review_chats, review.review_items)
    kept = (state.conversation_items, state.deleted_responses, state.runs, state.run_pieces)
    for table in (turn_bodies, *reviewed, *kept):
        connection.execute(delete(table).where(table.c.turn_id.in_(ids)))


def erase_endpoint(endpoint: Endpoint, connection: Connection) -> None:
    queues = select(review.review_queues.c.id).filter_by(endpoint_id=endpoint.id)
    connection.execute(delete(review.review_assignees).where(review.review_assignees.c.queue_id.in_(queues)))
    for table in (
        refusals,
        review.review_queues,
        review.review_chats,
        review.review_guests,
        review.review_apps,
    ):
        connection.execute(delete(table).filter_by(endpoint_id=endpoint.id))
    views.drop_views(connection, endpoint.table_prefix)
