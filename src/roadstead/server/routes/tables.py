"""Stored turns, one by one and through SQL."""

from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel

from roadstead.core.errors import not_found
from roadstead.core.items import Json
from roadstead.core.jsonio import dumps
from roadstead.server.dependencies import Admin, Managed, Parts
from roadstead.store.sql import run_query
from roadstead.store.turn_reads import load_turn

router = APIRouter(prefix="/api/v1", tags=["tables"])


class Query(BaseModel):
    query: str


class Rows(BaseModel):
    columns: list[str]
    rows: list[list[Any]]


@router.post("/sql", response_model=Rows)
async def sql(body: Query, _: Admin, services: Parts) -> Response:
    return Response(dumps(await run_query(services.database, body.query)), media_type="application/json")


@router.get("/endpoints/{name}/turns/{turn_id}")
async def get_turn(turn_id: str, endpoint: Managed, services: Parts) -> Json:
    turn = await services.database.read(lambda connection: load_turn(connection, turn_id))
    if turn is None or turn["endpoint_id"] != endpoint.id:
        raise not_found(f"The endpoint {endpoint.name} has no turn {turn_id[:80]!r}.")
    return turn
