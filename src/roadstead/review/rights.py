"""Who may chat in the review app, and which turns they may read and rate."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, select

from roadstead.auth.principal import Kind, Principal
from roadstead.core.errors import RoadsteadError, not_found
from roadstead.core.levels import Level
from roadstead.review.links import Guest
from roadstead.store.catalog import Endpoint
from roadstead.store.review_tables import review_assignees, review_items, review_queues
from roadstead.store.tables import turns


@dataclass(frozen=True, slots=True)
class Standing:
    """A caller's, towards one turn."""

    endpoint: Endpoint
    may_read: bool


def is_reviewer(caller: Principal, endpoint: Endpoint) -> bool:
    if isinstance(caller, Guest):
        return caller.endpoint_id == endpoint.id
    # An agent that acts for a user has that user's name, and must not give verdicts under it.
    return caller.kind is Kind.USER and caller.can(Level.CAN_QUERY, endpoint)


def is_assigned(caller: Principal, endpoint: Endpoint) -> Any:
    """A condition on `review_queues`."""
    its_own = review_queues.c.endpoint_id == endpoint.id
    if caller.can(Level.CAN_REVIEW, endpoint):
        return its_own
    named = select(review_assignees.c.queue_id).where(review_assignees.c.name.in_(caller.reader_names))
    return its_own & review_queues.c.id.in_(named)


def standing(connection: Connection, endpoints: list[Endpoint], caller: Principal, turn_id: str) -> Standing:
    """Raises unless the caller may rate the turn. The refusal does not tell whether it exists."""
    query = select(turns.c.endpoint_id, turns.c.requester).where(turns.c.id == turn_id)
    turn = connection.execute(query).first() if turn_id.isprintable() else None
    endpoint = next((endpoint for endpoint in endpoints if turn and endpoint.id == turn.endpoint_id), None)
    if turn is None or endpoint is None or not is_reviewer(caller, endpoint):
        raise no_such_turn(turn_id)
    queued = (
        select(review_items.c.turn_id)
        .join(review_queues, review_queues.c.id == review_items.c.queue_id)
        .where(review_items.c.turn_id == turn_id, is_assigned(caller, endpoint))
    )
    may_read = (
        turn.requester == caller.name
        or caller.can(Level.CAN_MANAGE, endpoint)
        or connection.execute(queued).first() is not None
    )
    if not may_read and not caller.can(Level.CAN_REVIEW, endpoint):
        raise no_such_turn(turn_id)
    return Standing(endpoint, may_read)


def no_such_turn(turn_id: str) -> RoadsteadError:
    return not_found(f"There is no turn {turn_id[:80]!r} that is yours, or that you may review.")
