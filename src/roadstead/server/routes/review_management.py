"""The review app, for an endpoint's managers: its link, its instructions, its queues and what came of them."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from roadstead.core.items import Json
from roadstead.review import links, queues, results
from roadstead.review.feedback import turn_id_of
from roadstead.review.links import ReviewApp
from roadstead.review.questions import USUAL_QUESTIONS, Label, Question, Questions
from roadstead.review.queues import MOST_ITEMS, Queue
from roadstead.review.ratings import Words
from roadstead.server.dependencies import Managed, Parts
from roadstead.server.review_dependencies import BodyId, PathId, SmallBodyRoute
from roadstead.serving.services import Services
from roadstead.store.assessments import storable
from roadstead.store.catalog import Endpoint

router = APIRouter(prefix="/api/v1/endpoints/{name}/review", tags=["review"], route_class=SmallBodyRoute)

# The end of the year 9999.
Moment = Annotated[int, Field(ge=0, le=253_402_300_799_999)]
Assignees = Annotated[list[Label], Field(max_length=500)]


class ReviewSettings(BaseModel):
    """Only the fields that are sent change."""

    model_config = ConfigDict(extra="forbid")

    instructions: Words = ""
    link_expires_at: Moment | None = None
    # Sent to the agent with every reviewer's message.
    custom_inputs: Json | None = None


class ReviewOverview(BaseModel):
    # Null while the link is revoked.
    url: str | None
    link_expires_at: int | None
    has_expired: bool
    needs_sign_in: bool
    instructions: str
    custom_inputs: Json | None
    guests: list[links.Admission]


class QueueTurns(BaseModel):
    model_config = ConfigDict(extra="forbid")

    turn_ids: Annotated[list[BodyId], Field(max_length=MOST_ITEMS)] = []
    # So many of the newest answered turns.
    latest: Annotated[int, Field(ge=0, le=MOST_ITEMS)] = 0

    def add_to(self, connection: Connection, endpoint: Endpoint, queue: Queue) -> None:
        newest = queues.latest_turns(connection, endpoint, self.latest)
        queues.add_items(connection, queue, [*map(turn_id_of, self.turn_ids), *newest])


class NewQueue(QueueTurns):
    name: Label
    instructions: Words = ""
    questions: Questions = USUAL_QUESTIONS
    assignees: Assignees = []


class QueueAssignees(BaseModel):
    assignees: Assignees


class ManagedQueue(BaseModel):
    id: str
    name: str
    url: str | None
    instructions: str
    questions: list[Question]
    assignees: list[str]
    turns: int
    # The turns that at least one reviewer has answered.
    reviewed: int
    created_at: int


@router.get("")
async def get_review(request: Request, endpoint: Managed) -> ReviewOverview:
    return await _changed(request, endpoint)


@router.patch("")
async def change_review(body: ReviewSettings, request: Request, endpoint: Managed) -> ReviewOverview:
    return await _changed(request, endpoint, **storable(body.model_dump(exclude_unset=True)))


@router.post("/link")
async def replace_review_link(request: Request, endpoint: Managed, services: Parts) -> ReviewOverview:
    """The new link keeps the old one's end date, unless that has passed."""
    ended = {"link_expires_at": None} if (await links.app_of(services, endpoint)).has_expired else {}
    return await _changed(request, endpoint, **links.new_link(services.vault), **ended)


@router.delete("/link")
async def revoke_review_link(request: Request, endpoint: Managed) -> ReviewOverview:
    return await _changed(request, endpoint, link_digest=None, link_sealed=None)


@router.get("/ratings")
async def list_recent_ratings(
    endpoint: Managed, services: Parts, limit: Annotated[int, Query(ge=1, le=500)] = 20
) -> results.RecentRatings:
    return await services.database.read(lambda c: results.recent_ratings(c, endpoint.id, limit))


@router.get("/queues")
async def list_queues(request: Request, endpoint: Managed, services: Parts) -> list[ManagedQueue]:
    app = await links.app_of(services, endpoint)

    def read(connection: Connection) -> list[ManagedQueue]:
        found = queues.find(connection, queues.of_endpoint(endpoint))
        return [_managed(connection, request, endpoint, app, queue) for queue in found]

    return await services.database.read(read)


@router.post("/queues")
async def create_queue(body: NewQueue, request: Request, endpoint: Managed, services: Parts) -> ManagedQueue:
    app = await links.app_of(services, endpoint)

    def write(connection: Connection) -> ManagedQueue:
        queue = queues.create(connection, endpoint, body.name, storable(body.instructions), body.questions)
        body.add_to(connection, endpoint, queue)
        queues.assign(connection, queue, body.assignees)
        return _managed(connection, request, endpoint, app, queue)

    return await services.database.write(write)


@router.delete("/queues/{queue_id}")
async def delete_queue(queue_id: PathId, request: Request, endpoint: Managed) -> ManagedQueue:
    return await _changed_queue(request, endpoint, queue_id, queues.remove)


@router.post("/queues/{queue_id}/items")
async def add_to_queue(
    queue_id: PathId, body: QueueTurns, request: Request, endpoint: Managed
) -> ManagedQueue:
    return await _changed_queue(request, endpoint, queue_id, lambda c, queue: body.add_to(c, endpoint, queue))


@router.delete("/queues/{queue_id}/items/{turn_id}")
async def remove_from_queue(
    queue_id: PathId, turn_id: PathId, request: Request, endpoint: Managed
) -> ManagedQueue:
    return await _changed_queue(request, endpoint, queue_id, lambda c, q: queues.remove_item(c, q, turn_id))


@router.put("/queues/{queue_id}/assignees")
async def assign_queue(
    queue_id: PathId, body: QueueAssignees, request: Request, endpoint: Managed
) -> ManagedQueue:
    return await _changed_queue(
        request, endpoint, queue_id, lambda c, q: queues.reassign(c, q, body.assignees)
    )


@router.get("/queues/{queue_id}/results")
async def get_queue_results(queue_id: PathId, endpoint: Managed, services: Parts) -> results.QueueResults:
    its_own = queues.of_endpoint(endpoint)
    return await services.database.read(lambda c: results.results_of(c, queues.one(c, queue_id, its_own)))


async def _changed(request: Request, endpoint: Endpoint, **changes: Any) -> ReviewOverview:
    services = request.app.state.services
    app = await links.change(services, endpoint, **changes)
    return ReviewOverview(
        url=app.url(services.vault, str(request.base_url), endpoint),
        link_expires_at=app.link_expires_at,
        has_expired=app.has_expired,
        needs_sign_in=links.needs_sign_in(endpoint),
        instructions=app.instructions,
        custom_inputs=app.custom_inputs,
        guests=await services.database.read(lambda connection: links.admissions(connection, app)),
    )


async def _changed_queue(
    request: Request, endpoint: Endpoint, queue_id: str, change: Callable[[Connection, Queue], None]
) -> ManagedQueue:
    services: Services = request.app.state.services
    app = await links.app_of(services, endpoint)

    def write(connection: Connection) -> ManagedQueue:
        its_own = queues.of_endpoint(endpoint)
        queue = queues.one(connection, queue_id, its_own)
        change(connection, queue)
        # The change may have replaced its link, or removed it.
        queue = next((one for one in queues.find(connection, its_own) if one.id == queue_id), queue)
        return _managed(connection, request, endpoint, app, queue)

    return await services.database.write(write)


def _managed(
    connection: Connection, request: Request, endpoint: Endpoint, app: ReviewApp, queue: Queue
) -> ManagedQueue:
    url = app.url(request.app.state.services.vault, str(request.base_url), endpoint, f"/queues/{queue.id}")
    items = queues.items(connection, queue)
    return ManagedQueue(
        id=queue.id,
        name=queue.name,
        url=url and f"{url}.{queue.invitation}",
        instructions=queue.instructions,
        questions=queue.questions,
        assignees=queues.assignees(connection, queue),
        turns=len(items),
        reviewed=len(queues.answered(connection, queue).intersection(items)),
        created_at=queue.created_at,
    )
