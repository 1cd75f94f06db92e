"""Where traces and assessments are forwarded to. For admins, since a forward can take every endpoint's."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

from fastapi import APIRouter, FastAPI, Request
from pydantic import BaseModel, Field
from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError

from roadstead.core.errors import Code, RoadsteadError, bad_request, not_found
from roadstead.core.ids import new_id, now_ms
from roadstead.core.specs import checked_name
from roadstead.outbound.supervisor import Supervisor
from roadstead.server.auditing import describe
from roadstead.server.dependencies import AdminInPerson, Parts
from roadstead.server.upstream_request import UpstreamRequest
from roadstead.store import feeds, forwards
from roadstead.store.forwards import Forward


@asynccontextmanager
async def _forwarding(app: FastAPI) -> AsyncIterator[None]:
    services = app.state.services
    app.state.forwarding = Supervisor(services.database, services.vault)
    task = asyncio.create_task(app.state.forwarding.run())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


router = APIRouter(prefix="/api/v1/forwards", tags=["forwards"], lifespan=_forwarding)


class ForwardRequest(UpstreamRequest):
    kind: Literal["mlflow", "otlp"]
    endpoint: str | None = Field(default=None, description="All endpoints if left out.")
    experiment: str | None = Field(default=None, min_length=1, max_length=256, pattern=r"^[^\x00-\x1f]*$")
    history: bool = Field(default=False, description="Also send the turns that are stored already.")


class ForwardInfo(BaseModel):
    name: str
    kind: str
    origin: str
    header_names: list[str]
    endpoint: str | None
    experiment: str | None
    traces_sent: int
    assessments_sent: int
    waiting: int = Field(description="Turns and assessments that have not been tried yet.")
    lag_seconds: float = Field(description="The age of the oldest of those.")
    rejected: int = Field(description="Rows that the other side rejected. They are tried again.")
    last_error: str | None
    last_error_at: int | None


class ForwardList(BaseModel):
    forwards: list[ForwardInfo]


@router.get("")
async def list_forwards(_: AdminInPerson, services: Parts) -> ForwardList:
    found = await services.database.read(lambda db: [_info(db, one) for one in forwards.list_forwards(db)])
    return ForwardList(forwards=found)


@router.put("/{name}")
async def put_forward(
    name: str, body: ForwardRequest, _: AdminInPerson, services: Parts, request: Request
) -> ForwardInfo:
    """One that exists keeps its position. Address and credentials are replaced together."""
    checked_name(name, "a forward")
    if body.experiment and body.kind != "mlflow":
        raise bad_request("Only an MLflow server has experiments.", "experiment")
    address = body.sealed(services.vault)
    after = dict.fromkeys(feeds.ALL, 0) if body.history else await feeds.all_settled(services.database)
    new = Forward(
        id=new_id(),
        name=name,
        kind=body.kind,
        address=address,
        endpoint_id=None if body.endpoint is None else services.fleet.endpoint(body.endpoint).id,
        experiment=body.experiment,
        created_at=now_ms(),
        begins_after=after[feeds.TURNS],
        turns_after=after[feeds.TURNS],
        assessments_after=after[feeds.ASSESSMENTS],
    )

    def put(connection: Connection) -> None:
        known = next(iter(forwards.list_forwards(connection, name=name)), None)
        if known is None:
            forwards.add_forward(connection, new)
        elif (known.kind, known.endpoint_id) != (new.kind, new.endpoint_id) or (
            body.history and known.begins_after
        ):
            raise bad_request(
                f"{name} exists, and its kind, endpoint and history cannot change. Remove it first."
            )
        else:
            forwards.readdress(connection, known, address, body.experiment)

    try:
        await services.database.write(put)
    except IntegrityError:
        raise RoadsteadError(
            Code.RESOURCE_ALREADY_EXISTS, f"{name} has just been added by someone else."
        ) from None
    describe(request, "put forward", name, kind=body.kind, origin=address["origin"], endpoint=body.endpoint)
    await request.app.state.forwarding.follow_database()
    return await services.database.read(lambda db: _info(db, _named(db, name)))


@router.delete("/{name}")
async def remove_forward(name: str, _: AdminInPerson, services: Parts, request: Request) -> ForwardInfo:
    forward, info = await services.database.read(lambda db: (found := _named(db, name), _info(db, found)))
    await services.database.write(lambda db: forwards.remove_forward(db, forward))
    await request.app.state.forwarding.follow_database()
    return info


def _named(connection: Connection, name: str) -> Forward:
    for forward in forwards.list_forwards(connection):
        if forward.name == name:
            return forward
    raise not_found(f"There is no forward {name[:80]!r}.")


def _info(connection: Connection, forward: Forward) -> ForwardInfo:
    lag = forwards.lag(connection, forward)
    return ForwardInfo(
        name=forward.name,
        kind=forward.kind,
        origin=forward.address["origin"],
        header_names=forward.address["header_names"],
        endpoint=forwards.endpoint_name(connection, forward),
        experiment=forward.experiment,
        traces_sent=forward.turns_sent,
        assessments_sent=forward.assessments_sent,
        waiting=lag.waiting,
        lag_seconds=0 if lag.oldest_at is None else max(now_ms() - lag.oldest_at, 0) / 1000,
        rejected=lag.rejected,
        last_error=forward.last_error,
        last_error_at=forward.last_error_at,
    )
