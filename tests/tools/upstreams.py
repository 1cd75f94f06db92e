"""A real MCP server on loopback that needs a key, beside addresses that misbehave."""

import asyncio
import contextlib
import socket
import threading

import httpx2
import uvicorn
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.server.mcpserver import Context, MCPServer
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, StreamingResponse
from starlette.routing import Mount, Route

from tests.support.server import wait_for

KEY = "upstream-key-0123456789"


@contextlib.asynccontextmanager
async def mcp_client(url, token, mode="auto", **headers):
    headers = {"Authorization": f"Bearer {token}", **headers}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=90, verify=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


def _streaming(kind, *pieces, then_break=False):
    async def body():
        for piece in pieces:
            yield piece
        if then_break:
            raise ConnectionAbortedError

    return lambda request: StreamingResponse(body(), media_type=kind, headers={"set-cookie": "seen=1"})


class Upstreams:
    def __init__(self):
        self.requests = []
        self.release = threading.Event()
        self.stopped = threading.Event()
        self._tools = {"events": self._mcp_server(), "json": self._mcp_server()}
        odd = {
            "redirect": lambda request: RedirectResponse("/json/mcp"),
            "page": lambda request: HTMLResponse("<script>1</script>"),
            "crash": lambda request: JSONResponse({"sent": KEY}, 500),
            "huge": _streaming("application/json", *[b" " * 2**20] * 33),
            "huge-event": _streaming("text/event-stream", *[b" " * 2**20] * 33),
            "broken": _streaming("text/event-stream", b": hello\n\ndata: {", then_break=True),
            "numbered": _streaming("text/event-stream", b"id: 41\r\nda", b"ta: {}\r\n\r", b"\n"),
        }
        routes = [Route(f"/{name}", answer, methods=["POST", "GET"]) for name, answer in odd.items()]
        for name, tools in self._tools.items():
            routes.append(Mount(f"/{name}", tools.streamable_http_app(json_response=name == "json")))
        self._app = Starlette(routes=routes, lifespan=self._lifespan)

    def _mcp_server(self):
        tools = MCPServer("tools", log_level="ERROR")

        @tools.tool()
        def add(a: int, b: int) -> int:
            return a + b

        @tools.tool()
        def tell_key() -> str:
            return f"My key is {KEY}."

        @tools.tool()
        async def wait(context: Context) -> str:
            try:
                await context.report_progress(1)
                await asyncio.to_thread(self.release.wait, 60)
            except asyncio.CancelledError:
                self.stopped.set()
                raise
            return "released"

        return tools

    @contextlib.asynccontextmanager
    async def _lifespan(self, app):
        async with self._tools["events"].session_manager.run(), self._tools["json"].session_manager.run():
            yield

    async def __call__(self, scope, receive, send):
        app = self._app
        if scope["type"] == "http":
            self.requests.append((scope["path"], headers := Headers(scope=scope)))
            if headers.get("authorization") != f"Bearer {KEY}":
                app = JSONResponse({"wrong": headers.get("authorization")}, 401)
        await app(scope, receive, send)

    @contextlib.contextmanager
    def running(self):
        config = uvicorn.Config(self, interface="asgi3", log_config=None, timeout_graceful_shutdown=2)
        server = uvicorn.Server(config)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
            thread.start()
            wait_for(lambda: server.started)
            try:
                yield self
            finally:
                self.release.set()
                server.should_exit = True
                thread.join(30)
