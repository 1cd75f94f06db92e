"""Stored turns, for those who manage their endpoint: lists, search, and each turn whole."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Query
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from roadstead.core.errors import RoadsteadError, not_found
from roadstead.core.items import Json
from roadstead.core.jsonio import loads
from roadstead.core.levels import Level
from roadstead.review.transcripts import output_of
from roadstead.server.dependencies import Caller, Managed, Parts
from roadstead.store import assessments, turn_reads
from roadstead.store.catalog import Endpoint
from roadstead.store.sealing import keep_sealing
from roadstead.store.tables import turns
from roadstead.store.turn_filter import Outcome, Rating, TurnFilter
from roadstead.store.turn_search import Place, find

MOST_CALLED = 200
WHOLE_TEXT_CHARS = 20_000
# Between the clocks of two nodes.
CLOCK_SLACK_MS = 600_000
TURN_ID = re.compile(r"(?:tr-)?([0-9a-f]{8})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{12})")

Words = Annotated[str | None, Field(max_length=500, pattern=r"^[^\x00]*$")]
Moment = Annotated[int, Field(ge=0, le=2**53, description="Milliseconds since 1970.")]


@asynccontextmanager
async def _sealing(app: FastAPI) -> AsyncIterator[None]:
    task = asyncio.create_task(keep_sealing(app.state.services.database))
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


router = APIRouter(prefix="/api/v1/endpoints/{name}", tags=["turns"], lifespan=_sealing)


class TurnQuery(BaseModel, extra="forbid"):
    q: Words = Field(
        None, description='Words and "phrases" in the question, answer or error; or a turn\'s id.'
    )
    status: Outcome | None = None
    status_code: int | None = Field(None, ge=100, le=599)
    version: Words = None
    user: Words = None
    rating: Rating | None = None
    origin: Words = None
    include_tests: bool = Field(True, description="List rehearsals and evaluations too.")
    conversation: Words = None
    client_request_id: Words = None
    since: Moment = 0
    until: Moment = 2**53
    limit: int = Field(50, ge=1, le=200)
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,16}-[0-9]{1,16}$")
    long_texts: bool = Field(False, description="Cut texts at 20,000 characters instead of 300.")


class TurnFacts(BaseModel):
    id: str
    version_id: str | None
    requester: str
    client_request_id: str | None
    conversation_id: str | None
    user_id: str | None
    origin: str
    format: str | None
    streamed: bool
    started_at: int
    duration_ms: int
    first_token_ms: int | None
    status_code: int
    error_code: str | None
    input_tokens: int | None
    output_tokens: int | None
    parent_id: str | None
    question: str | None
    answer: str | None
    error: str | None


class TurnSummary(TurnFacts):
    # None once the endpoint is deleted.
    endpoint: str | None
    version: str | None
    outcome: Outcome
    flags: list[str]
    positive: int
    negative: int


class TurnPage(BaseModel):
    turns: list[TurnSummary]
    # A slow search returns a short or empty page. The list has ended only when this is null.
    next_cursor: str | None


class StoredTurn(TurnFacts):
    """The row as it is stored. The request, the response and the trace are JSON texts."""

    endpoint_id: str
    flags: str | None
    request: str
    response: str
    trace: str | None
    output: list[Json] = Field(description="The response as Responses items, whatever its format.")


class TurnAssessment(BaseModel, from_attributes=True):
    id: str
    created_at: int
    source_type: str
    source_id: str
    source_label: str | None
    name: str
    is_expectation: bool
    value: Any
    comment: str | None
    reasons: list[str]
    corrected_answer: str | None
    position: int | None
    error: str | None


class TurnContext(BaseModel):
    """The parent and the called turns are those on endpoints that the caller manages."""

    turn: TurnSummary
    assessments: list[TurnAssessment]
    parent: TurnSummary | None
    called: list[TurnSummary]


class TurnVersion(BaseModel, from_attributes=True):
    id: str
    name: str
    number: int


@router.get("/turns")
async def list_turns(query: Annotated[TurnQuery, Query()], endpoint: Managed, services: Parts) -> TurnPage:
    return await services.database.read(lambda connection: _page(connection, endpoint, query))


@router.get("/turn-versions")
async def list_turn_versions(endpoint: Managed, services: Parts) -> list[TurnVersion]:
    """Every version that can have turns, removed ones included."""
    found = await services.database.read(lambda connection: turn_reads.all_versions(connection, endpoint.id))
    return [TurnVersion.model_validate(row) for row in found]


@router.get("/turns/{turn_id}")
async def get_turn(turn_id: str, endpoint: Managed, services: Parts) -> StoredTurn:
    _check_id(endpoint, turn_id)
    turn = await services.database.read(lambda connection: turn_reads.load_turn(connection, turn_id))
    if turn is None or turn["endpoint_id"] != endpoint.id:
        raise _no_such_turn(endpoint, turn_id)
    return StoredTurn(**turn, output=output_of(turn["format"], loads(turn["response"])))


@router.get("/turns/{turn_id}/context")
async def get_turn_context(turn_id: str, endpoint: Managed, caller: Caller, services: Parts) -> TurnContext:
    _check_id(endpoint, turn_id)
    managed = {each.id for each in services.fleet.endpoints.values() if caller.can(Level.CAN_MANAGE, each)}

    def read(connection: Connection) -> TurnContext:
        turn = next(iter(turn_reads.summaries(connection, turns.c.id == turn_id)), None)
        if turn is None or turn["endpoint_id"] != endpoint.id:
            raise _no_such_turn(endpoint, turn_id)
        parents = (
            turn_reads.summaries(connection, turns.c.id == turn["parent_id"]) if turn["parent_id"] else []
        )
        return TurnContext(
            turn=TurnSummary(**turn),
            assessments=[
                TurnAssessment.model_validate(one) for one in assessments.current(connection, turn_id=turn_id)
            ],
            parent=next((TurnSummary(**one) for one in parents if one["endpoint_id"] in managed), None),
            called=[TurnSummary(**one) for one in _called(connection, turn) if one["endpoint_id"] in managed],
        )

    return await services.database.read(read)


def _page(connection: Connection, endpoint: Endpoint, query: TurnQuery) -> TurnPage:
    chars = WHOLE_TEXT_CHARS if query.long_texts else turn_reads.PREVIEW_CHARS
    if parts := TURN_ID.fullmatch((query.q or "").strip()):
        named = turn_reads.summaries(connection, turns.c.id == "-".join(parts.groups()), chars)
        if named and named[0]["endpoint_id"] == endpoint.id:
            return TurnPage(turns=[TurnSummary(**named[0])], next_cursor=None)
    wanted = TurnFilter(
        endpoint_id=endpoint.id,
        version_id=_version_id(connection, endpoint, query.version) if query.version else None,
        origin=query.origin or None,
        with_tests=query.include_tests,
        conversation_id=query.conversation or None,
        client_request_id=query.client_request_id or None,
        status_code=query.status_code,
        outcome=query.status,
        user=query.user or None,
        rating=query.rating,
        since=query.since,
        until=query.until,
        search=query.q or "",
    )
    page = find(
        connection, wanted, query.limit, Place(*map(int, query.cursor.split("-"))) if query.cursor else None
    )
    found = turn_reads.summaries(connection, turns.c.seq.in_(page.seqs), chars)
    cursor = f"{page.next.started_at}-{page.next.seq}" if page.next else None
    return TurnPage(turns=[TurnSummary(**turn) for turn in found], next_cursor=cursor)


def _version_id(connection: Connection, endpoint: Endpoint, given: str) -> str:
    """By its id, or else the newest with that name, or else by its number."""
    newest_first = turn_reads.all_versions(connection, endpoint.id)[::-1]
    for key in ("id", "name", "number"):
        for version in newest_first:
            if str(getattr(version, key)) == given:
                return str(version.id)
    raise not_found(f"The endpoint {endpoint.name} has never had a version {given[:80]!r}.")


def _called(connection: Connection, turn: dict[str, Any]) -> list[dict[str, Any]]:
    """Oldest first."""
    ended_at = turn["started_at"] + turn["duration_ms"]
    wanted = TurnFilter(
        parent_id=turn["id"], since=turn["started_at"] - CLOCK_SLACK_MS, until=ended_at + CLOCK_SLACK_MS
    )
    page = find(connection, wanted, MOST_CALLED)
    seqs = page.seqs
    while page.next and len(seqs) < MOST_CALLED:
        page = find(connection, wanted, MOST_CALLED - len(seqs), page.next)
        seqs += page.seqs
    return turn_reads.summaries(connection, turns.c.seq.in_(seqs))[::-1]


def _check_id(endpoint: Endpoint, turn_id: str) -> None:
    if "\0" in turn_id:
        raise _no_such_turn(endpoint, turn_id)


def _no_such_turn(endpoint: Endpoint, turn_id: str) -> RoadsteadError:
    return not_found(f"The endpoint {endpoint.name} has no turn {turn_id[:80]!r}.")
