"""Endpoints and their versions."""

from fastapi import APIRouter, Request
from pydantic import BaseModel

from roadstead.core.levels import Level
from roadstead.server.dependencies import Caller, Parts, Viewed
from roadstead.store.catalog import Endpoint
from roadstead.store.views import view_names

router = APIRouter(prefix="/api/v1/endpoints", tags=["endpoints"])


class EndpointView(BaseModel):
    name: str
    query_endpoint: str
    tables: list[str]


@router.get("")
async def list_endpoints(request: Request, caller: Caller, services: Parts) -> list[EndpointView]:
    return [_view(e, request) for e in services.fleet.endpoints.values() if caller.can(Level.CAN_VIEW, e)]


@router.get("/{name}")
async def get_endpoint(request: Request, endpoint: Viewed) -> EndpointView:
    return _view(endpoint, request)


def _view(endpoint: Endpoint, request: Request) -> EndpointView:
    return EndpointView(
        name=endpoint.name,
        query_endpoint=f"{request.base_url}serving-endpoints/{endpoint.name}/invocations",
        tables=view_names(endpoint.table_prefix),
    )
