"""The review app: entering by its link, chatting, and rating answers. Guests can reach all of this."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, FastAPI, Path, Request, Response
from pydantic import BaseModel, Field, StrictBool, field_validator
from sqlalchemy import Connection
from starlette.types import Receive, Scope, Send

from roadstead.core.errors import RoadsteadError, bad_request, not_found
from roadstead.review import conversations, links, ratings, rights
from roadstead.review.conversations import Conversation
from roadstead.review.limits import Limits, PerMinute
from roadstead.review.ratings import OwnRatings, Rating, Words
from roadstead.review.transcripts import ReviewedTurn, reviewed_turn
from roadstead.server.auditing import describe
from roadstead.server.delivery import deliver
from roadstead.server.dependencies import Caller, Parts
from roadstead.server.review_dependencies import (
    NOT_AUDITED,
    BodyId,
    Limited,
    PathId,
    Rates,
    Reviewed,
    SmallBodyRoute,
)
from roadstead.serving.services import Services
from roadstead.serving.turn import Turn
from roadstead.wire.dialects import OPENAI


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    services: Services = app.state.services
    services.directory.issuers[links.GUEST_PREFIX] = partial(links.guest_with, services)
    app.state.review_limits = Limits(PerMinute(), services.counters)
    yield


router = APIRouter(prefix="/api/v1/review", tags=["review"], lifespan=_lifespan, route_class=SmallBodyRoute)


class Entry(BaseModel):
    endpoint: Annotated[str, Field(max_length=200)]
    secret: Annotated[str, Field(max_length=200)]
    # Without one the link is only checked.
    name: Annotated[str, Field(max_length=60)] | None = None


class Welcome(BaseModel):
    needs_sign_in: bool
    instructions: str = ""
    reviewer: str | None = None
    token: str | None = None


class ReviewHome(BaseModel):
    reviewer: str
    instructions: str
    conversations: list[Conversation]


class ReviewersWords(BaseModel):
    role: Literal["user"]
    content: Words


class ReviewContext(BaseModel):
    conversation_id: BodyId


class ReviewMessage(BaseModel):
    """A Responses request, of which only the last message and the conversation's id are read."""

    input: Annotated[list[ReviewersWords], Field(min_length=1)]
    context: ReviewContext

    @field_validator("input", mode="before")
    @classmethod
    def _only_the_last(cls, given: object) -> object:
        return given[-1:] if isinstance(given, list) else given


class SourceMark(BaseModel):
    is_relevant: StrictBool | None


class _Delivery(Response):
    def __init__(self, turn: Turn, services: Services) -> None:
        super().__init__()
        self._turn, self._services = turn, services

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["exchange"].dialect = OPENAI
        await deliver(scope["exchange"], self._turn, self._services)


@router.post("/enter", openapi_extra=NOT_AUDITED)
async def enter_review(body: Entry, request: Request, services: Parts, limits: Limited) -> Welcome:
    try:
        endpoint = await links.check_link(services, body.endpoint, body.secret)
    except RoadsteadError:
        # Counted apart, so that strangers behind the same proxy cannot shut reviewers out.
        await limits.enter(f"from {request.client and request.client.host}")
        raise
    if body.name is None and links.needs_sign_in(endpoint):
        return Welcome(needs_sign_in=True)
    links.refuse_guests_if_needed(endpoint)
    welcome = Welcome(needs_sign_in=False, instructions=(await links.app_of(services, endpoint)).instructions)
    if (name := body.name) is not None:
        await limits.enter(endpoint.id)
        welcome.reviewer, welcome.token = await services.database.write(
            lambda connection: links.add_guest(connection, endpoint, body.secret, name)
        )
        describe(request, "admit guest", endpoint.name, guest=welcome.reviewer)
    return welcome


@router.get("/endpoints/{name}")
async def get_review_home(endpoint: Reviewed, caller: Caller, services: Parts) -> ReviewHome:
    own = await services.database.read(lambda c: conversations.list_conversations(c, endpoint, caller.name))
    app = await links.app_of(services, endpoint)
    return ReviewHome(reviewer=caller.name, instructions=app.instructions, conversations=own)


@router.get("/endpoints/{name}/conversations/{conversation_id}")
async def get_review_conversation(
    conversation_id: PathId, endpoint: Reviewed, caller: Caller, services: Parts
) -> list[ReviewedTurn]:
    def read(connection: Connection) -> list[ReviewedTurn]:
        ids = conversations.turn_ids(connection, endpoint, caller.name, conversation_id)
        return [reviewed_turn(connection, turn_id, caller.name) for turn_id in ids]

    return await services.database.read(read)


@router.post("/endpoints/{name}/chat", openapi_extra=NOT_AUDITED)
async def chat_in_review(
    body: ReviewMessage,
    request: Request,
    endpoint: Reviewed,
    caller: Caller,
    services: Parts,
    limits: Limited,
) -> Response:
    """Streams Responses events. The turn's id is in `x-request-id`."""
    if not (message := body.input[-1].content).strip():
        raise bad_request("The message is empty.", "input")
    await limits.chat(caller)
    turn_id = request.scope["exchange"].id
    turn = await conversations.next_turn(
        services, endpoint, caller, turn_id, message, body.context.conversation_id
    )
    return _Delivery(turn, services)


@router.get("/turns/{turn_id}")
async def get_reviewed_turn(turn_id: PathId, rater: Rates) -> ReviewedTurn:
    def read(connection: Connection) -> ReviewedTurn:
        if not rater.standing(connection, turn_id).may_read:
            raise rights.no_such_turn(turn_id)
        return reviewed_turn(connection, turn_id, rater.name)

    return await rater.database.read(read)


@router.get("/turns/{turn_id}/rating")
async def get_rating(turn_id: PathId, rater: Rates) -> OwnRatings:
    def read(connection: Connection) -> OwnRatings:
        rater.standing(connection, turn_id)
        return ratings.own_ratings(connection, turn_id, rater.name)

    return await rater.database.read(read)


@router.put("/turns/{turn_id}/rating", openapi_extra=NOT_AUDITED)
async def rate_answer(turn_id: PathId, body: Rating, rater: Rates) -> OwnRatings:
    def write(connection: Connection) -> OwnRatings:
        rater.standing(connection, turn_id)
        ratings.rate_answer(connection, turn_id, rater.name, body)
        return ratings.own_ratings(connection, turn_id, rater.name)

    return await rater.write(write)


@router.put("/turns/{turn_id}/sources/{position}", openapi_extra=NOT_AUDITED)
async def rate_source(
    turn_id: PathId, position: Annotated[int, Path(ge=0)], body: SourceMark, rater: Rates
) -> OwnRatings:
    def step_of_source(connection: Connection) -> str | None:
        rater.standing(connection, turn_id)
        sources = reviewed_turn(connection, turn_id, rater.name).sources
        if position >= len(sources):
            raise not_found(f"The answer has no source at position {position}.")
        return sources[position].step_id

    def write(connection: Connection) -> OwnRatings:
        ratings.rate_source(connection, turn_id, rater.name, position, step, body.is_relevant)
        return ratings.own_ratings(connection, turn_id, rater.name)

    step = await rater.database.read(step_of_source)
    return await rater.write(write)
