"""Endpoints as MCP tools."""

import asyncio
import contextlib
import importlib
from collections.abc import AsyncIterator

from fastapi import APIRouter, FastAPI, Request, Response

from roadstead.auth.principal import Principal
from roadstead.channels.mcp_tools import is_tool
from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.core.jsonio import parse_body
from roadstead.core.levels import Level
from roadstead.server.cookies import is_from_another_site
from roadstead.server.dependencies import Caller, Parts
from roadstead.server.http import Exchange
from roadstead.server.mcp_replies import Streamed, refusal
from roadstead.serving.services import Services

# A call is recorded as a turn, so the audit log need not have it.
_NOT_AUDITED = {"x-read-only": True}


@contextlib.asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.mcp_turns = {}
    yield


router = APIRouter(lifespan=_lifespan, include_in_schema=False)


@router.api_route("/mcp", methods=["POST", "GET", "DELETE"], openapi_extra=_NOT_AUDITED)
async def all_tools(request: Request, caller: Caller, services: Parts) -> Response:
    return await _answer(request, caller, services, None)


@router.api_route(
    "/serving-endpoints/{name}/mcp", methods=["POST", "GET", "DELETE"], openapi_extra=_NOT_AUDITED
)
async def one_tool(name: str, request: Request, caller: Caller, services: Parts) -> Response:
    return await _answer(request, caller, services, name)


async def _answer(request: Request, caller: Principal, services: Services, only: str | None) -> Response:
    exchange: Exchange = request.scope["exchange"]
    try:
        if is_from_another_site(exchange):
            raise RoadsteadError(Code.PERMISSION_DENIED, "MCP is not offered to another site's pages.")
        if only is not None:
            _admit(only, caller, services)
        if request.method != "POST":
            # There is no session to end, and no stream of the server's own.
            return Response(status_code=405, headers={"allow": "POST"})
        message = parse_body(await exchange.body())
    except RoadsteadError as error:
        endpoint = services.fleet.endpoints.get(only or "")
        services.turn_log.count_refusal(endpoint.id if endpoint else "", caller.name, error.status)
        return refusal(error, exchange.id)
    # The first import takes a third of a second, for which other requests should not wait.
    await asyncio.to_thread(importlib.import_module, "roadstead.channels.mcp_server")
    from roadstead.channels.mcp_server import McpRequest

    asked = McpRequest(exchange.id, caller, only, services, request.app.state.mcp_turns)
    return Streamed(lambda send: asked.answer(message, request.scope, exchange.receive, send))


def _admit(name: str, caller: Principal, services: Services) -> None:
    endpoint = services.fleet.endpoint(name)
    caller.require(Level.CAN_QUERY, endpoint)
    if endpoint.is_ready and not is_tool(endpoint):
        raise bad_request(f"{name} is a plain model or takes free-form JSON, so it is not offered as a tool.")
