"""Judges on an endpoint's logged turns: its monitor, and the rated turns that a judge is calibrated on."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field
from sqlalchemy import Connection, delete, insert, select

from roadstead.conversations.history import given_to
from roadstead.core.errors import not_found
from roadstead.core.ids import new_id
from roadstead.core.items import Json
from roadstead.evaluation.loop import logged
from roadstead.evaluation.loop.judging import Monitoring
from roadstead.server.dependencies import Managed, Parts, Person
from roadstead.serving.rollout import locked
from roadstead.store import assessments, feeds
from roadstead.store.assessments import SourceType
from roadstead.store.catalog import Endpoint
from roadstead.store.evaluation_tables import monitors
from roadstead.store.review_tables import assessments as said
from roadstead.store.turn_reads import load_turn

RATED_PAGE = 50

router = APIRouter(prefix="/api/v1/endpoints/{name}", tags=["evaluation"])

Words = Annotated[str | None, Query(max_length=200, pattern=r"^[^\x00]*$")]


class MonitorInfo(BaseModel):
    settings: Monitoring
    creator: str
    judged: int
    skipped: int = Field(description="Sampled turns that could not be read, or had waited for an hour.")
    last_error: str | None


class MonitorState(BaseModel):
    monitor: MonitorInfo | None


class RatedCase(BaseModel):
    turn_id: str
    case: Json
    ratings: list[tuple[str, Any]] = Field(description="Each reviewer, and what they said.")


@router.get("/monitor")
async def get_monitor(endpoint: Managed, services: Parts) -> MonitorState:
    return await services.database.read(lambda connection: _state(connection, endpoint))


@router.put("/monitor")
async def set_monitor(
    body: Monitoring, endpoint: Managed, caller: Person, services: Parts, request: Request
) -> MonitorState:
    """It judges the turns from now on, with the caller's rights."""
    body.check(services, caller)
    newest = (await feeds.all_settled(services.database, [feeds.TURNS]))[feeds.TURNS]
    fields = {
        "judging": body.model_dump(),
        "creator": caller.name,
        "turns_after": newest,
        "judged": 0,
        "skipped": 0,
    }

    def put(connection: Connection) -> MonitorState:
        locked(connection, endpoint.name)
        connection.execute(delete(monitors).filter_by(endpoint_id=endpoint.id))
        connection.execute(insert(monitors).values(**fields, endpoint_id=endpoint.id, id=new_id()))
        return _state(connection, endpoint)

    state = await services.database.write(put)
    request.app.state.evaluating.wake()
    return state


@router.delete("/monitor")
async def stop_monitor(endpoint: Managed, services: Parts, request: Request) -> MonitorState:
    """Its scores stay."""
    removal = delete(monitors).filter_by(endpoint_id=endpoint.id)
    if not await services.database.write(lambda connection: connection.execute(removal).rowcount):
        raise not_found(f"The endpoint {endpoint.name} has no monitor.")
    request.app.state.evaluating.wake()
    return MonitorState(monitor=None)


@router.get("/rated-cases")
async def list_rated_cases(
    endpoint: Managed, services: Parts, question: Words = None, before: Words = None
) -> list[RatedCase]:
    """Turns whose answer people rated, or on which they answered `question`, newest first.

    `before` is the last `turn_id` of the page before.
    """
    by_people = (said.c.source_type == SourceType.HUMAN.value) & said.c.position.is_(None)
    asked = by_people & (said.c.name == question if question else said.c.rating.is_not(None))
    query = select(said.c.turn_id).filter_by(endpoint_id=endpoint.id, is_current=True).where(asked).distinct()
    newest = (query.where(said.c.turn_id < before) if before else query).order_by(said.c.turn_id.desc())

    def read(connection: Connection) -> list[RatedCase]:
        found = (
            load_turn(connection, turn_id) for turn_id in connection.scalars(newest.limit(RATED_PAGE)).all()
        )
        return [
            RatedCase(
                turn_id=turn["id"],
                case=msgspec.to_builtins(logged.to_judge(connection, turn, given_to)),
                ratings=[
                    (one.source_id, one.value)
                    for one in assessments.current(connection, asked, turn_id=turn["id"])
                ],
            )
            for turn in found
            if turn is not None
        ]

    return await services.database.read(read)


def _state(connection: Connection, endpoint: Endpoint) -> MonitorState:
    row = connection.execute(select(monitors).filter_by(endpoint_id=endpoint.id)).mappings().first()
    return MonitorState(monitor=None if row is None else MonitorInfo(**row, settings=row["judging"]))
