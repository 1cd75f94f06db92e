"""Retention, and the erasure of one person's data."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Annotated, Self

from fastapi import APIRouter, FastAPI, Request
from pydantic import BaseModel, Field, model_validator
from sqlalchemy import Connection

from roadstead.core.items import Json, without_nulls
from roadstead.server.auditing import describe
from roadstead.server.dependencies import AdminInPerson, Managed, Parts
from roadstead.serving.services import Services
from roadstead.store import audit, personal, retention
from roadstead.store.catalog import Endpoint
from roadstead.store.erased_people import Digests
from roadstead.store.turns import UNSTORABLE
from roadstead.store.whereabouts import Person
from roadstead.upkeep import erasing
from roadstead.upkeep.chores import keep_up
from roadstead.upkeep.erasing import ErasureReport
from roadstead.upkeep.settings import load_settings

MOST_DAYS = 36_500


async def _recall(services: Services) -> dict[str, str]:
    from roadstead.outbound.recalling import recall_due

    return await recall_due(services.database, services.vault)


@asynccontextmanager
async def _keeping_up(app: FastAPI) -> AsyncIterator[None]:
    services = app.state.services
    task = asyncio.create_task(keep_up(services, load_settings(), partial(_recall, services)))
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


router = APIRouter(prefix="/api/v1", tags=["retention"], lifespan=_keeping_up)

Name = Annotated[str | None, Field(min_length=1)]


class RetentionRequest(BaseModel, extra="forbid"):
    days: int | None = Field(ge=1, le=MOST_DAYS, strict=True, description="With null, everything is kept.")
    dry_run: bool = False


class Retention(BaseModel):
    days: int | None
    expired: int = Field(description="Stored turns that are older, which the next sweep deletes.")


class ErasureRequest(BaseModel, extra="forbid"):
    principal: Name = None
    user_id: Name = Field(default=None, description="The label that callers gave their turns.")
    sent_by: Name = Field(default=None, description="Take `user_id` only as this principal sent it.")
    dry_run: bool = False

    @model_validator(mode="after")
    def _names_one_person(self) -> Self:
        if (self.principal is None) == (self.user_id is None):
            raise ValueError("give either a principal or a user_id")
        if self.sent_by and self.user_id is None:
            raise ValueError("sent_by goes with a user_id")
        return self


@router.get("/endpoints/{name}/retention")
async def get_retention(endpoint: Managed, services: Parts) -> Retention:
    return await services.database.read(
        lambda db: _retention(endpoint, retention.days_by_endpoint(db).get(endpoint.id), db)
    )


@router.put("/endpoints/{name}/retention")
async def set_retention(
    body: RetentionRequest, endpoint: Managed, services: Parts, request: Request
) -> Retention:
    outcome = await services.database.read(partial(_retention, endpoint, body.days))
    if not body.dry_run:
        await services.database.write(lambda db: retention.set_days(db, endpoint.id, body.days))
    describe(
        request, "count for retention" if body.dry_run else "set retention", endpoint.name, days=body.days
    )
    return outcome


@router.post("/erasures")
async def erase(
    body: ErasureRequest, caller: AdminInPerson, services: Parts, request: Request
) -> ErasureReport:
    """If it is cut short, the same request finishes it."""
    database = services.database
    person = Person(_as_stored(body.principal or body.sent_by), _as_stored(body.user_id))
    found = await database.read(partial(personal.find, person))
    target = f"user_id sha256:{Digests.of(person).label}" if person.label else str(person.name)
    details: Json = without_nulls({"rows": found.rows_by_table, "sent_by": _as_stored(body.sent_by)})
    describe(request, "count for erasure" if body.dry_run else "erase", target, **details)
    if body.dry_run:
        return await erasing.count(database, found)
    # The usual entry is made only after a success.
    begun = audit.Change(
        actor=caller.name, action="begin erasure", target=target, request_id=audit.current_request_id.get()
    )
    await database.write(lambda connection: audit.record(connection, begun))
    return await erasing.erase(database, person, found, partial(_recall, services))


def _retention(endpoint: Endpoint, days: int | None, connection: Connection) -> Retention:
    return Retention(days=days, expired=retention.count_expired(connection, endpoint.id, days) if days else 0)


def _as_stored(text: str | None) -> str | None:
    return text and UNSTORABLE.sub("\ufffd", text)
