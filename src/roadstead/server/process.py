"""Runs the application under uvicorn, and stops it without losing a turn."""

import asyncio
import contextlib
import logging
import signal
import socket
import sys
from collections.abc import Iterator
from typing import Any, cast

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from roadstead.runtime.joined_writes import JoinedWrites
from roadstead.server.app import App
from roadstead.server.http import BODY_HAS_ARRIVED, CONNECTION_LOST
from roadstead.serving.services import Services

# After the turns are interrupted: the time for their rows, and for connections that will not close.
_LAST_SECONDS = 10
# How long a stopping server waits for the first request on a connection that it has accepted.
_FIRST_REQUEST_SECONDS = 2
MAX_HEADER_BYTES = 64 * 1024
_HEADERS_TOO_LARGE = (
    b"HTTP/1.1 431 Request Header Fields Too Large\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
)


class _BoundedProtocol(HttpToolsProtocol):
    """Uvicorn keeps headers of any size, and waits for them for ever, before any token can be checked."""

    _header_bytes = 0
    _is_stopping = False

    def connection_made(self, transport: Any) -> None:
        super().connection_made(cast(asyncio.Transport, JoinedWrites(transport)))
        self.app_state = {CONNECTION_LOST: self.loop.create_future()}
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.app_state[CONNECTION_LOST].set_result(None)

    def data_received(self, data: bytes) -> None:
        # Only a request whose headers are complete stops the idle connection's timer; stray bytes do not.
        idle_timer, self.timeout_keep_alive_task = self.timeout_keep_alive_task, None
        self._header_bytes += len(data)
        super().data_received(data)
        if self.cycle is None or self.cycle.response_complete:
            self.timeout_keep_alive_task = idle_timer
        elif idle_timer is not None:
            idle_timer.cancel()
        if self._header_bytes > MAX_HEADER_BYTES and not self.transport.is_closing():
            self.transport.write(_HEADERS_TOO_LARGE)
            self.transport.close()

    def on_headers_complete(self) -> None:
        self._header_bytes = 0
        super().on_headers_complete()
        if self._is_stopping and self.cycle is not None:
            super().shutdown()

    def shutdown(self) -> None:
        self._is_stopping = True
        if self.cycle is None:
            # Its request is on the way, and a proxy will not send a POST that was cut off to another node.
            self.loop.call_later(_FIRST_REQUEST_SECONDS, super().shutdown)
        else:
            super().shutdown()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self.scope["state"][BODY_HAS_ARRIVED] = True
        super().on_message_complete()
        if not self.pipeline:
            # A large body pauses reading, and only a connection that is read is seen to close.
            self.flow.resume_reading()


class _Listener(uvicorn.Server):
    def drop_connections(self) -> None:
        self.force_exit = True
        for connection in list(self.server_state.connections):
            connection.transport.abort()

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


class HttpServer(_Listener):
    def __init__(self, services: Services) -> None:
        self._app = App(services)
        config = uvicorn.Config(
            self._app,
            interface="asgi3",
            http=_BoundedProtocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            backlog=4096,
            # Longer than proxies and clients keep an idle connection, so that they are the ones to close it.
            timeout_keep_alive=95,
        )
        super().__init__(config)
        self._services = services
        # For routes whose streams have no end of their own: no new turns are taken, and then none is left.
        self._app.api.state.stopping = self._stopping = asyncio.Event()
        self._app.api.state.drained = self._drained = asyncio.Event()
        # Leaving a response unfinished is how a failed stream is made to break.
        logging.getLogger("uvicorn.error").addFilter(
            lambda record: "without completing" not in str(record.msg)
        )

    async def serve_until_stopped(self, listener: socket.socket, agents_listener: socket.socket) -> None:
        """Agents have a listener of their own, which stays open while their last turns finish."""
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, self.stop)
        if sys.platform == "linux":
            # Closing a connection waits for its last bytes, which a caller that never reads would hold for ever.
            patience_ms = int(min(self._services.settings.turn_seconds + 60, 86_400) * 1000)
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, patience_ms)
        for_agents = _Listener(self.config)
        async with self._app.lifespan():
            serving_agents = asyncio.create_task(for_agents.serve([agents_listener]))
            try:
                await self.serve([listener])
            finally:
                self._services.invoker.interrupt_all()
                self._drained.set()
                for_agents.should_exit = True
                asyncio.get_running_loop().call_later(_LAST_SECONDS, for_agents.drop_connections)
                await serving_agents

    def stop(self) -> None:
        """Take no new turns and wait for those under way. Asked a second time, stop waiting."""
        if self.should_exit:
            self._interrupt()
            return
        self.should_exit = True
        self._stopping.set()
        asyncio.get_running_loop().call_later(self._services.settings.drain_seconds, self._interrupt)
        if self.server_state.tasks:
            print("Waiting for the turns under way. Press Ctrl-C again to end them.", file=sys.stderr)

    def _interrupt(self) -> None:
        loop = asyncio.get_running_loop()
        self._services.invoker.interrupt_all()
        # A request whose body was still arriving becomes a turn later, and needs its row too.
        for second in range(1, _LAST_SECONDS):
            loop.call_later(second, self._services.invoker.interrupt_all)
        loop.call_later(_LAST_SECONDS, self.drop_connections)
