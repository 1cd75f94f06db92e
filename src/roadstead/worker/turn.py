"""One turn inside the worker.

It starts on a thread of the pool, and moves to the event loop if the agent turns out to be async. The
thread that reads the socket only calls `credit`, `cancel` and `end`.
"""

import asyncio
import contextlib
import inspect
import json
import sys
import threading
import time
import traceback
from collections.abc import AsyncIterable, Callable, Iterable
from dataclasses import dataclass
from typing import Any

from roadstead.core.current import TurnContext, current_turn
from roadstead.core.errors import RoadsteadError
from roadstead.core.frames import EVENTS, MAX_ANSWER_BYTES, WINDOW_BYTES, Kind
from roadstead.core.items import Json
from roadstead.core.request import Request
from roadstead.worker.adapters.base import Adapter, Call
from roadstead.worker.encoding import to_json
from roadstead.worker.link import Link
from roadstead.worker.tracing import Trace, Tracer
from roadstead.worker.turn_threads import TurnThreads


@dataclass(frozen=True, slots=True)
class Stage:
    """What all the turns of a worker share."""

    adapter: Adapter
    link: Link
    tracer: Tracer
    loop: asyncio.AbstractEventLoop
    threads: TurnThreads
    turns: dict[int, "Turn"]

    def __post_init__(self) -> None:
        self.link.answer_pings_on(self.loop)


class AnswerTooLargeError(Exception):
    pass


class Turn:
    def __init__(self, number: int, stage: Stage) -> None:
        self._number = number
        self._stage = stage
        self._trace: Trace | None = None
        self._task: asyncio.Task[None] | None = None
        self._running: asyncio.Task[None] | None = None
        self._cancelled = False
        self._sent = 0
        # Past this many bytes the agent waits for its caller.
        self._allowed = WINDOW_BYTES
        self._wake: Callable[[], object] | None = None

    def credit(self, size: int) -> None:
        self._allowed += size
        if wake := self._wake:
            wake()

    def cancel(self) -> None:
        self._cancelled = True
        self.credit(0)
        if task := self._task:
            self._stage.loop.call_soon_threadsafe(task.cancel)

    def run(self, order: bytes) -> None:
        try:
            fields = json.loads(order)
            turn = TurnContext(**{**fields, "request": Request(**fields["request"])})
            current_turn.set(turn)
            try:
                call = self._stage.adapter.prepare(turn.request)
            except RoadsteadError as refused:
                self.end(refused=refused)
                return
            if self._stage.tracer.enabled:
                self._trace = Trace(turn.id, call.name, call.inputs)
            result = call.run()
            if inspect.isawaitable(result) or isinstance(result, AsyncIterable):
                self._stage.loop.call_soon_threadsafe(self._start_task, call, result)
                return
            if call.streams:
                self._stream(call, result)
            else:
                self._emit(call.translate(result), last=True)
        except BaseException as error:  # `sys.exit` in an agent ends its turn, not the worker
            self.end(error)
        else:
            self.end()

    def end(self, error: BaseException | None = None, refused: RoadsteadError | None = None) -> None:
        if self._stage.turns.pop(self._number, None) is None:
            return
        report: Json = {"cpu_seconds": time.process_time()}
        try:
            if refused is not None:
                report["refusal"] = {"message": refused.message, "param": refused.param}
            if error is not None:
                report["error"] = "".join(traceback.format_exception(error))
                # The agent may have closed or replaced the stream, which must not cost the spans.
                with contextlib.suppress(Exception):
                    sys.stderr.write(report["error"])
            if self._trace is not None:
                report["spans"] = self._trace.close(error)
        finally:
            self._deliver_soonest(self._number, Kind.END, to_json(report))

    @property
    def _deliver_soonest(self) -> Callable[[int, Kind, bytes], None]:
        """While other turns queue for the interpreter, what is posted leaves with their frames."""
        return self._stage.link.post if self._stage.threads.has_backlog else self._stage.link.send

    def _emit(self, events: Iterable[Any], last: bool = False) -> None:
        link = self._stage.link
        for event in events:
            payload = to_json(event)
            # The first event is the one that the caller is waiting for.
            deliver = link.hold if last else link.post if self._sent else self._deliver_soonest
            self._sent += len(payload) + 1
            if self._sent > MAX_ANSWER_BYTES:
                raise AnswerTooLargeError(f"The answer passed the limit of {MAX_ANSWER_BYTES >> 20} MiB.")
            deliver(self._number, EVENTS, payload)

    def _must_pause(self) -> bool:
        return self._sent > self._allowed and not self._cancelled

    def _stream(self, call: Call, chunks: Iterable[Any]) -> None:
        emit, translate = self._emit, call.translate
        try:
            for chunk in chunks:
                emit(translate(chunk))
                while self._must_pause():
                    woken = threading.Event()
                    self._wake = woken.set
                    if self._must_pause():
                        woken.wait()
                if self._cancelled:
                    return
            self._emit(call.finish(), last=True)
        finally:
            # A generator, or a client's stream that holds a connection.
            if close := getattr(chunks, "close", None):
                close()

    def _start_task(self, call: Call, result: Any) -> None:
        self._running = self._stage.loop.create_task(self._run_async(call, result))

    async def _run_async(self, call: Call, result: Any) -> None:
        # Only a task that has begun can be cancelled and still report its end.
        self._task = asyncio.current_task()
        if self._cancelled and self._task:
            self._task.cancel()
        try:
            if inspect.isawaitable(result):
                result = await result
            if not call.streams:
                self._emit(call.translate(result), last=True)
            elif isinstance(result, AsyncIterable):
                await self._stream_async(call, result)
            else:
                await asyncio.to_thread(self._stream, call, result)
        except BaseException as error:
            self.end(None if self._cancelled and isinstance(error, asyncio.CancelledError) else error)
        else:
            self.end()

    async def _stream_async(self, call: Call, chunks: AsyncIterable[Any]) -> None:
        async with contextlib.AsyncExitStack() as stack:
            if close := getattr(chunks, "aclose", None):
                stack.push_async_callback(close)
            woken = asyncio.Event()
            self._wake = lambda: self._stage.loop.call_soon_threadsafe(woken.set)
            async for chunk in chunks:
                self._emit(call.translate(chunk))
                while self._must_pause():
                    await woken.wait()
                    woken.clear()
                if self._cancelled:
                    return
            self._emit(call.finish(), last=True)
