"""Review queues, as those who work through them see them."""

import hmac
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from roadstead.auth.principal import Principal
from roadstead.core.errors import not_found
from roadstead.core.items import Json
from roadstead.review import links, queues, rights
from roadstead.review.questions import Question
from roadstead.review.queues import Queue
from roadstead.review.transcripts import ReviewedTurn, Said, reviewed_turn, said_before
from roadstead.server.dependencies import Caller, Parts
from roadstead.server.review_dependencies import NOT_AUDITED, Limited, PathId, Rates, Reviewed, SmallBodyRoute
from roadstead.store.catalog import Endpoint

router = APIRouter(
    prefix="/api/v1/review/endpoints/{name}/queues", tags=["review"], route_class=SmallBodyRoute
)


class AssignedItem(BaseModel):
    turn_id: str
    is_done: bool


class AssignedQueue(BaseModel):
    id: str
    name: str
    instructions: str
    questions: list[Question]
    items: list[AssignedItem]


class QueueInvitation(BaseModel):
    secret: Annotated[str, Field(max_length=200)]
    invitation: Annotated[str, Field(max_length=200)]


class QueueAnswers(BaseModel):
    answers: Json


class QueueItem(QueueAnswers):
    earlier: list[Said]
    turn: ReviewedTurn


@router.get("")
async def list_assigned_queues(endpoint: Reviewed, caller: Caller, services: Parts) -> list[AssignedQueue]:
    def read(connection: Connection) -> list[AssignedQueue]:
        found = queues.find(connection, rights.is_assigned(caller, endpoint))
        return [_assigned(connection, queue, caller) for queue in found]

    return await services.database.read(read)


@router.post("/{queue_id}/join")
async def join_queue(
    queue_id: PathId,
    body: QueueInvitation,
    endpoint: Reviewed,
    caller: Caller,
    services: Parts,
    limits: Limited,
) -> AssignedQueue:
    """Opening a queue's own link assigns it. The endpoint's link alone shows no one else's turns."""

    def write(connection: Connection) -> AssignedQueue:
        found = queues.one(connection, queue_id, queues.of_endpoint(endpoint))
        if hmac.compare_digest(found.invitation.encode(), body.invitation.encode()):
            queues.assign(connection, found, [caller.name])
        # Those who have the queue may well come back by a link that has since been replaced.
        elif found not in queues.find(connection, rights.is_assigned(caller, endpoint)):
            raise not_found("This queue's link is wrong or has been replaced. Ask for a new one.")
        return _assigned(connection, found, caller)

    await limits.rate(caller)
    await links.check_link(services, endpoint.name, body.secret)
    return await services.database.write(write)


@router.get("/{queue_id}/items/{turn_id}")
async def get_queue_item(
    queue_id: PathId, turn_id: PathId, endpoint: Reviewed, caller: Caller, services: Parts
) -> QueueItem:
    def read(connection: Connection) -> QueueItem:
        queue = _holding(connection, endpoint, caller, queue_id, turn_id)
        return QueueItem(
            earlier=said_before(connection, turn_id),
            turn=reviewed_turn(connection, turn_id, caller.name),
            answers=queues.answers_of(connection, queue, turn_id, caller.name),
        )

    return await services.database.read(read)


@router.put("/{queue_id}/items/{turn_id}", openapi_extra=NOT_AUDITED)
async def answer_queue_item(
    queue_id: PathId, turn_id: PathId, body: QueueAnswers, endpoint: Reviewed, caller: Caller, rater: Rates
) -> AssignedQueue:
    def write(connection: Connection) -> AssignedQueue:
        queue = _holding(connection, endpoint, caller, queue_id, turn_id)
        queues.answer(connection, queue, turn_id, caller.name, body.answers)
        return _assigned(connection, queue, caller)

    return await rater.write(write)


def _holding(connection: Connection, endpoint: Endpoint, caller: Principal, key: str, turn_id: str) -> Queue:
    queue = queues.one(connection, key, rights.is_assigned(caller, endpoint))
    if turn_id not in queues.items(connection, queue):
        raise rights.no_such_turn(turn_id)
    return queue


def _assigned(connection: Connection, queue: Queue, caller: Principal) -> AssignedQueue:
    done = queues.answered(connection, queue, caller.name)
    return AssignedQueue(
        id=queue.id,
        name=queue.name,
        instructions=queue.instructions,
        questions=queue.questions,
        items=[AssignedItem(turn_id=key, is_done=key in done) for key in queues.items(connection, queue)],
    )
