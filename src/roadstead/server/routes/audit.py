"""Reading the audit log."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from roadstead.core.items import Json
from roadstead.server.dependencies import AdminInPerson, Parts
from roadstead.store import audit

router = APIRouter(prefix="/api/v1", tags=["access"])

Filter = Annotated[str | None, Query(pattern=r"^[^\x00]*$")]


class AuditEntry(BaseModel):
    seq: int
    at: int
    actor: str
    action: str
    target: str
    details: Json
    request: str | None
    request_id: str | None


@router.get("/audit")
async def list_audit_entries(
    _: AdminInPerson,
    services: Parts,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    before: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
    actor: Filter = None,
    target: Filter = None,
) -> list[AuditEntry]:
    """Newest first. For the next page, pass the last `seq` as `before`."""
    rows = await services.database.read(lambda c: audit.newest(c, limit, before, actor=actor, target=target))
    return [AuditEntry(**row) for row in rows]
