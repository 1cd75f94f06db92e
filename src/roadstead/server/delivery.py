"""Carries one turn to its HTTP caller, as a single reply or as server-sent events."""

import asyncio
import contextlib

import msgspec

from roadstead.core.items import Event, Json
from roadstead.core.levels import Level
from roadstead.core.traces import outline
from roadstead.server.http import Exchange
from roadstead.serving.services import Services
from roadstead.serving.turn import Turn
from roadstead.wire.dialects import DONE, error_object

# How long the end of a stream waits for a caller that has stopped reading.
_LAST_WRITE_SECONDS = 30
STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


async def deliver(exchange: Exchange, turn: Turn, services: Services, *, is_detached: bool = False) -> None:
    """A detached turn goes on when its caller leaves."""
    stream = _Stream(exchange, turn) if turn.heading.request.stream else None
    if is_detached:
        if stream is not None and turn.heading.request.state.get("background"):
            # The caller needs the id at once, to come back with.
            await stream.send([])
        await services.invoker.invoke(turn, stream.send if stream else None)
    else:
        await _invoke_while_wanted(exchange, turn, stream, services)
    if stream is not None and (stream.has_begun or turn.error is None):
        with contextlib.suppress(TimeoutError):
            await stream.finish()
    elif turn.error is not None:
        await exchange.refuse(turn.error)
    else:
        await exchange.reply(200, {**turn.reply, **_receipt(exchange, turn)}, _version_header(turn))


async def _invoke_while_wanted(
    exchange: Exchange, turn: Turn, stream: "_Stream | None", services: Services
) -> None:
    def cancel(_: object) -> None:
        turn.cancel()

    exchange.connection_lost.add_done_callback(cancel)
    if stream is not None:
        stream.keep_alive_every(services.settings.keep_alive_seconds)
    try:
        await services.invoker.invoke(turn, stream.send if stream else None)
    finally:
        exchange.connection_lost.remove_done_callback(cancel)
        if stream is not None:
            stream.stop_keeping_alive()


def _version_header(turn: Turn) -> list[tuple[bytes, bytes]]:
    return [(b"served-model-name", turn.version.name.encode())] if turn.version else []


def _receipt(exchange: Exchange, turn: Turn) -> Json:
    trace: object = None
    if turn.heading.request.return_trace and turn.trace is not None:
        sees_all = turn.caller.can(Level.CAN_MANAGE, turn.endpoint)
        trace = msgspec.Raw(turn.trace) if sees_all else outline(turn.trace)
    return exchange.dialect.receipt(turn.heading.id, trace)


class _Stream:
    """The headers wait for the first event, so that a turn which fails at once gets a real status."""

    def __init__(self, exchange: Exchange, turn: Turn) -> None:
        self.has_begun = False
        self._exchange = exchange
        self._dialect = exchange.dialect
        self._turn = turn
        self._encoder = turn.format.stream(turn.heading)
        self._keeping_alive: asyncio.TimerHandle | asyncio.Task[None] | None = None

    async def send(self, events: list[Event]) -> None:
        opening = await self._begin()
        await self._write(self._dialect.frame(opening + self._encoder.encode(events)))

    def keep_alive_every(self, seconds: float) -> None:
        """Most streams end sooner, so until then there is only a timer, which costs less than a task."""

        def start() -> None:
            self._keeping_alive = asyncio.create_task(self._keep_alive(seconds))

        self._keeping_alive = asyncio.get_running_loop().call_later(seconds, start)

    def stop_keeping_alive(self) -> None:
        if self._keeping_alive is not None:
            self._keeping_alive.cancel()

    async def _keep_alive(self, seconds: float) -> None:
        while True:
            if self._turn.run is not None:
                await self._write(self._dialect.frame(await self._begin()) + self._dialect.keep_alive)
            await asyncio.sleep(seconds)

    async def finish(self) -> None:
        turn, encoder = self._turn, self._encoder
        chunks = await self._begin() + encoder.encode(turn.closing_events)
        receipt = _receipt(self._exchange, turn)
        if turn.error is None:
            chunks += encoder.finish(turn.answer, turn.reply)
        else:
            chunks += encoder.fail(turn.reply, error_object(turn.error, turn.heading.id))
            if "databricks_output" in receipt:
                failure = {"error_code": turn.error.code.name, "message": turn.error.message}
                receipt["databricks_output"]["error"] = failure
        chunks[-1].update(receipt)
        aborts = turn.error is not None and self._dialect.aborts_on_failure
        async with asyncio.timeout(_LAST_WRITE_SECONDS):
            # The server closes the connection under a response that is left unfinished.
            await self._write(self._dialect.frame(chunks) + (b"" if aborts else DONE), more=aborts)

    async def _begin(self) -> list[Json]:
        if self.has_begun:
            return []
        self.has_begun = True
        await self._exchange.start(200, [*STREAM_HEADERS, *_version_header(self._turn)])
        return self._encoder.start()

    async def _write(self, data: bytes, *, more: bool = True) -> None:
        if data:
            await self._exchange.send({"type": "http.response.body", "body": data, "more_body": more})
