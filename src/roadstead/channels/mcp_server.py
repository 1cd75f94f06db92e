"""Answers one MCP request about endpoints. This loads the `mcp` package, so import it only when needed.

Each request gets a protocol server of its own, which knows only that caller. Nothing is kept between requests, so any
node can answer. A turn runs in a task that `McpRequest.answer` owns: the protocol may cancel a handler at any moment,
and the turn must still end in order and get its row.
"""

import asyncio
import contextlib
import itertools
import logging
import time
from importlib.metadata import version
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import Message, Receive, Scope, Send

from roadstead.auth.principal import Kind, Principal
from roadstead.channels import mcp_tools
from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.ids import new_id
from roadstead.core.items import Event, Json
from roadstead.core.jsonio import dumps
from roadstead.core.levels import Level
from roadstead.serving.record import record_refusal
from roadstead.serving.services import Services
from roadstead.serving.turn import Turn
from roadstead.store.catalog import Endpoint
from roadstead.wire.base import Heading
from roadstead.wire.responses import RESPONSES

ORIGIN = "mcp"
_SESSION = "mcp-session-id"
_VERSION = version("roadstead")

# This node's turns that a `notifications/cancelled` can name, by caller, client and JSON-RPC id.
Cancellable = dict[tuple[str, ...], Turn]

# It would write two lines for every request.
logging.getLogger("mcp").setLevel(logging.WARNING)


class McpRequest:
    def __init__(
        self,
        request_id: str,
        caller: Principal,
        only: str | None,
        services: Services,
        cancellable: Cancellable,
    ) -> None:
        self._id = request_id
        self._caller = caller
        self._only = only
        self._services = services
        self._cancellable = cancellable
        self._headers = Headers()
        self._running: dict[Turn, asyncio.Task[None]] = {}

    async def answer(self, message: Any, scope: Scope, receive: Receive, send: Send) -> None:
        """`message` is the body, already read within the gate's limits; `receive` only reports a disconnect."""
        self._headers = Headers(scope=scope)
        match message:
            case {"method": "initialize"}:
                send = _naming_the_client(send)
            case {"method": "notifications/cancelled", "params": {"requestId": str() | int() as call}}:
                if turn := self._cancellable.get(self._key(call)):
                    turn.cancel()
        server = Server(
            "roadstead",
            version=_VERSION,
            get_tool_input_schema=lambda name: None,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        body = dumps(message)
        limit = max(len(body), int(self._headers.get("content-length", 0)))
        manager = StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=limit)
        try:
            async with manager.run():
                await manager.handle_request(scope, _replaying(body, receive), send)
        finally:
            for turn, task in self._running.items():
                if not task.done():
                    turn.cancel()
            await asyncio.gather(*self._running.values(), return_exceptions=True)

    def _key(self, call: object) -> tuple[str, ...]:
        caller = self._caller
        # Without a client's name, two clients of one user would have the same ids.
        return caller.kind, caller.id, caller.name, self._headers.get(_SESSION) or self._id, str(call)

    def _offered(self) -> dict[str, Endpoint]:
        endpoints = self._services.fleet.endpoints.items()
        return {name: e for name, e in endpoints if self._only in (None, name) and mcp_tools.is_tool(e)}

    async def _list_tools(self, context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        allowed = [e for _, e in sorted(self._offered().items()) if self._caller.can(Level.CAN_QUERY, e)]
        return types.ListToolsResult(tools=[types.Tool.model_validate(mcp_tools.tool_of(e)) for e in allowed])

    async def _call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if (endpoint := self._offered().get(params.name)) is None:
            self._services.turn_log.count_refusal("", self._caller.name, Code.RESOURCE_DOES_NOT_EXIST.value)
            raise MCPError(types.INVALID_PARAMS, f"There is no tool named {params.name[:80]!r} here.")
        arguments = params.arguments or {}
        try:
            self._caller.require(Level.CAN_QUERY, endpoint)
            turn = self._turn(endpoint, mcp_tools.request_of(arguments))
            await self._run(turn, context)
            result = mcp_tools.result_of(turn)
        except RoadsteadError as error:
            await self._log_refusal(endpoint, arguments, error)
            result = mcp_tools.failure_of(error, self._id)
        return types.CallToolResult.model_validate(result)

    def _turn(self, endpoint: Endpoint, body: Json) -> Turn:
        turn = Turn(
            heading=Heading(self._id, endpoint.name, int(time.time()), RESPONSES.decode(body)),
            format=RESPONSES,
            caller=self._caller,
            endpoint=endpoint,
            body=dumps(body),
            origin=ORIGIN,
        )
        if self._caller.kind in (Kind.SERVICE, Kind.DELEGATE):
            self._services.credentials.link(turn, self._headers.get("x-roadstead-parent", ""))
        return turn

    async def _run(self, turn: Turn, context: ServerRequestContext[Any]) -> None:
        progress, key = _Progress(), self._key(context.request_id)
        task = asyncio.create_task(self._services.invoker.invoke(turn, progress.note))
        task.add_done_callback(lambda _: progress.changed.set())
        self._running[turn], self._cancellable[key] = task, turn
        try:
            for count in itertools.count(1):
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(self._services.settings.keep_alive_seconds):
                        await progress.changed.wait()
                progress.changed.clear()
                if task.done():
                    return task.result()
                await context.session.report_progress(count, message=progress.message)
        finally:
            self._cancellable.pop(key, None)

    async def _log_refusal(self, endpoint: Endpoint, arguments: Json, error: RoadsteadError) -> None:
        log = self._services.turn_log
        if error.code is not Code.BAD_REQUEST:
            log.count_refusal(endpoint.id, self._caller.name, error.status)
            return
        await record_refusal(log, error, self._id, self._caller, endpoint, dumps(arguments))


class _Progress:
    """What the agent is doing. It never makes the agent wait, and holds none of the answer."""

    def __init__(self) -> None:
        self.message = "The agent is working."
        self.changed = asyncio.Event()

    async def note(self, events: list[Event]) -> None:
        before = self.message
        for event in events:
            match event:
                case {"item": {"type": "function_call", "name": str(name)}}:
                    self.message = f"The agent is calling {name:.100}."
                case {"type": "response.output_text.delta"}:
                    self.message = "The agent is writing."
        if self.message != before:
            self.changed.set()


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def _naming_the_client(send: Send) -> Send:
    """Before 2026 a client cancels in a second request. This id, which is not stored, ties the two together."""

    async def send_with_id(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message)[_SESSION] = new_id()
        await send(message)

    return send_with_id
