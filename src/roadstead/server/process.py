"""Runs the application under uvicorn, and stops it without losing a turn."""

import asyncio
import contextlib
import logging
import signal
import socket
import sys
from collections.abc import Iterator

import uvicorn

from roadstead.server.app import App
from roadstead.serving.services import Services

# After the turns are interrupted: the time for their rows, and for connections that will not close.
_LAST_SECONDS = 10


class HttpServer(uvicorn.Server):
    def __init__(self, services: Services) -> None:
        config = uvicorn.Config(
            App(services),
            interface="asgi3",
            http="httptools",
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
        # Leaving a response unfinished is how a failed stream is made to break.
        logging.getLogger("uvicorn.error").addFilter(
            lambda record: "without completing" not in str(record.msg)
        )

    async def serve_until_stopped(self, listener: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, self.stop)
        await self.serve([listener])

    def stop(self) -> None:
        """Take no new turns and wait for those under way. Asked a second time, stop waiting."""
        if self.should_exit:
            self._interrupt()
            return
        self.should_exit = True
        asyncio.get_running_loop().call_later(self._services.settings.drain_seconds, self._interrupt)
        if self.server_state.tasks:
            print("Waiting for the turns under way. Press Ctrl-C again to end them.", file=sys.stderr)

    def _interrupt(self) -> None:
        self._services.invoker.interrupt_all()
        asyncio.get_running_loop().call_later(_LAST_SECONDS, self._drop_connections)

    def _drop_connections(self) -> None:
        self.force_exit = True
        for connection in list(self.server_state.connections):
            connection.transport.abort()

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield
