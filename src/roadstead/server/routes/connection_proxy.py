"""A connection's MCP server, at the address where Databricks offers it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from starlette.types import Send

from roadstead.auth.principal import Kind, Principal
from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.jsonio import parse_body
from roadstead.core.levels import Level
from roadstead.resources.connections.lookup import PROXY_PATH, connection_for
from roadstead.resources.connections.relay import Relay, Reply
from roadstead.server.dependencies import Caller, Parts
from roadstead.server.http import Exchange
from roadstead.server.mcp_replies import Streamed, refusal, rpc_error
from roadstead.serving.services import Services
from roadstead.store.resources import Resource
from roadstead.wire.dialects import DATABRICKS

# A tool's reply is someone else's text, served from our origin.
_REPLY_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff", "x-accel-buffering": "no"}


@contextlib.asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    services: Services = app.state.services
    app.state.relay = relay = Relay(services.vault, services.settings.turn_seconds)
    try:
        yield
    finally:
        await relay.close()


router = APIRouter(lifespan=_lifespan, include_in_schema=False)


@router.api_route(PROXY_PATH, methods=["POST", "GET", "DELETE"])
async def proxy(name: str, request: Request, caller: Caller, services: Parts) -> Response:
    exchange: Exchange = request.scope["exchange"]
    try:
        connection = await connection_for(caller, Level.CAN_QUERY, name, services.database)
        body = await exchange.body()
        message = parse_body(body) if request.method == "POST" else None
    except RoadsteadError as error:
        return refusal(error, exchange.id)
    sent = body if request.method == "POST" else b""
    return Streamed(_Passage(request, exchange, services, caller, connection, sent, message).write)


@dataclass(slots=True)
class _Passage:
    """One task carries the reply, and others watch the caller and the server. The first to end ends the rest."""

    request: Request
    exchange: Exchange
    services: Services
    caller: Principal
    connection: Resource
    body: bytes
    message: Any
    has_begun: bool = False

    async def write(self, send: Send) -> None:
        tasks: list[asyncio.Task[bytes | None]]
        tasks = [asyncio.create_task(self._carry(send)), asyncio.create_task(self._watch())]
        if self._only_listens():
            tasks.append(asyncio.create_task(self._give_way_to_shutdown()))
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            first = next(task for task in tasks if task.done())
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        try:
            last = first.result() or b""
        except RoadsteadError as error:
            if not self.has_begun:
                refused = refusal(error, self.exchange.id, self.message)
                await refused(self.request.scope, self.exchange.receive, send)
                return
            failure = rpc_error(error, self.exchange.id, self.message)
            last = b"" if failure["id"] is None else DATABRICKS.frame([failure])
        if self.has_begun:
            await send({"type": "http.response.body", "body": last})

    async def _carry(self, send: Send) -> bytes:
        """Returns what is left to send."""
        relay: Relay = self.request.app.state.relay
        method, headers = self.request.method, self.request.headers
        async with relay.request(self.connection, self.caller, method, headers, self.body) as reply:
            await self._begin(reply, send)
            if reply.events is not None:
                async for events in reply.events:
                    await send({"type": "http.response.body", "body": events, "more_body": True})
            return reply.body

    async def _begin(self, reply: Reply, send: Send) -> None:
        headers = [
            (name.encode(), value.encode()) for name, value in (reply.headers | _REPLY_HEADERS).items()
        ]
        self.has_begun = True
        await send({"type": "http.response.start", "status": reply.status, "headers": headers})

    def _only_listens(self) -> bool:
        """Unlike a tool call, such a stream never ends by itself. From 2026 on it is opened with a POST."""
        method = self.message.get("method") if isinstance(self.message, dict) else None
        return self.request.method == "GET" or method == "subscriptions/listen"

    async def _give_way_to_shutdown(self) -> None:
        state = self.request.app.state
        # An agent may need its stream to finish a turn that the server is waiting for.
        await (state.stopping if self.caller.kind is Kind.USER else state.drained).wait()
        raise RoadsteadError(Code.TEMPORARILY_UNAVAILABLE, "The server is stopping. Connect again.")

    async def _watch(self) -> None:
        """Returns when the caller leaves. Raises when they lose access, since a stream can stay open for long."""
        services = self.services
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(services.settings.keep_alive_seconds):
                    await self.exchange.receive()
                    return
            caller = await services.directory.authenticate(self.caller.token or self.exchange.token)
            await connection_for(caller, Level.CAN_QUERY, self.connection.name, services.database)
