"""Stored turns through SQL."""

from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel

from roadstead.core.jsonio import dumps
from roadstead.server.auditing import READ_ONLY
from roadstead.server.dependencies import Admin, Parts
from roadstead.store.sql import run_query

router = APIRouter(prefix="/api/v1", tags=["tables"])


class Query(BaseModel):
    query: str


class Rows(BaseModel):
    columns: list[str]
    rows: list[list[Any]]


@router.post("/sql", response_model=Rows, openapi_extra=READ_ONLY)
async def sql(body: Query, _: Admin, services: Parts) -> Response:
    return Response(dumps(await run_query(services.database, body.query)), media_type="application/json")
