"""Chats in the review app. A reviewer sends only their words; the server supplies the history and who is asking."""

import hashlib
import time

from pydantic import BaseModel
from sqlalchemy import Connection, func, insert, select

from roadstead.auth.principal import Principal
from roadstead.core.errors import bad_request
from roadstead.core.items import Item, Json, without_nulls
from roadstead.core.jsonio import dumps, loads
from roadstead.review import links
from roadstead.review.transcripts import output_of
from roadstead.serving import traffic
from roadstead.serving.services import Services
from roadstead.serving.turn import Turn
from roadstead.store.catalog import Endpoint
from roadstead.store.review_tables import review_chats
from roadstead.store.tables import turn_bodies, turns
from roadstead.wire.base import Heading
from roadstead.wire.responses import RESPONSES

MOST_TURNS = 100
_LISTED = 200


class Conversation(BaseModel):
    id: str
    title: str
    updated_at: int


def list_conversations(connection: Connection, endpoint: Endpoint, reviewer: str) -> list[Conversation]:
    latest = func.max(turns.c.started_at).label("updated_at")
    own = (
        select(review_chats.c.conversation_id, func.min(turns.c.id).label("first"), latest)
        .join_from(review_chats, turns, turns.c.id == review_chats.c.turn_id)
        .where(review_chats.c.endpoint_id == endpoint.id, review_chats.c.reviewer == reviewer)
        .group_by(review_chats.c.conversation_id)
        .order_by(latest.desc())
        .limit(_LISTED)
        .subquery()
    )
    query = select(own.c.conversation_id, func.substr(turn_bodies.c.question, 1, 120), own.c.updated_at)
    query = query.join_from(own, turn_bodies, turn_bodies.c.turn_id == own.c.first)
    rows = connection.execute(query.order_by(own.c.updated_at.desc()))
    return [Conversation(id=key, title=title or "", updated_at=at) for key, title, at in rows]


def turn_ids(connection: Connection, endpoint: Endpoint, reviewer: str, conversation_id: str) -> list[str]:
    query = select(review_chats.c.turn_id).filter_by(
        endpoint_id=endpoint.id, reviewer=reviewer, conversation_id=conversation_id
    )
    query = query.join_from(review_chats, turns, turns.c.id == review_chats.c.turn_id).order_by(turns.c.seq)
    return list(connection.scalars(query))


async def next_turn(
    services: Services, endpoint: Endpoint, caller: Principal, turn_id: str, message: str, key: str
) -> Turn:
    """`key` is the reviewer's own id for the conversation, and starts one if it is new."""
    # Agents keep memory under a conversation's id, so no reviewer may choose the one that the agent sees.
    conversation_id = hashlib.sha256(dumps([endpoint.id, caller.name, key])).hexdigest()[:32]
    history = await services.database.read(lambda c: _history(c, endpoint, caller.name, key))
    body: Json = {
        "input": [*history, {"role": "user", "content": message}],
        "stream": True,
        "context": {"conversation_id": conversation_id, "user_id": caller.name},
        **without_nulls({"custom_inputs": (await links.app_of(services, endpoint)).custom_inputs}),
    }
    row = {"turn_id": turn_id, "conversation_id": key, "reviewer": caller.name}
    statement = insert(review_chats).values(**row, endpoint_id=endpoint.id)
    await services.database.write(lambda connection: connection.execute(statement).close())
    # Checked and routed on one view of the catalog, so that a deploy meanwhile cannot hand a guest to a
    # version that acts for its callers.
    if isinstance(caller, links.Guest):
        links.refuse_guests_if_needed(endpoint)
    return Turn(
        heading=Heading(turn_id, endpoint.name, int(time.time()), RESPONSES.decode(body)),
        format=RESPONSES,
        caller=caller,
        endpoint=endpoint,
        version=traffic.route(endpoint, conversation_id),
        body=dumps(body),
        origin="review",
    )


def _history(connection: Connection, endpoint: Endpoint, reviewer: str, conversation_id: str) -> list[Item]:
    ids = turn_ids(connection, endpoint, reviewer, conversation_id)
    if len(ids) >= MOST_TURNS:
        raise bad_request(f"A conversation holds at most {MOST_TURNS} messages. Start a new one.")
    answered = (
        select(turn_bodies.c.question, turn_bodies.c.response)
        .join(turns, turns.c.id == turn_bodies.c.turn_id)
        .where(turns.c.id.in_(ids), turns.c.status_code == 200)
        .order_by(turns.c.seq)
    )
    history: list[Item] = []
    for question, response in connection.execute(answered):
        history += [{"role": "user", "content": question}, *output_of(RESPONSES.name, loads(response))]
    return history
