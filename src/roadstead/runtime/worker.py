"""The server's handle on one worker process. Everything here runs on the event loop."""

import asyncio
import contextlib
import fcntl
import itertools
import os
import signal
import socket
import sys
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from roadstead.core.frames import HEADER, WINDOW_BYTES, Kind, frame
from roadstead.core.jsonio import loads
from roadstead.core.secrecy import Scrubber
from roadstead.core.traces import Spans
from roadstead.runtime.joined_writes import JoinedWrites
from roadstead.runtime.launch import Launch
from roadstead.runtime.logs import Log

_BOOT = Path(__file__).parent.parent / "worker" / "boot.py"
_STALL_SECONDS = 5
# How long an agent has to stop once its time is up, and then its worker to hand over the spans.
_GRACE_SECONDS = 1.0
_OUTPUT_BYTES = 1 << 16


class LoadError(Exception):
    """The agent could not be started. The text is for those who manage it."""


class Ready(msgspec.Struct):
    style: str
    capacity: int
    is_async: bool
    traces: bool
    # Its conversations live in this process, so another worker would not know them.
    remembers: bool
    example: dict[str, Any] | None = None


class End(msgspec.Struct):
    error: str | None = None
    refusal: dict[str, Any] | None = None
    spans: Spans | None = None
    cpu_seconds: float = 0.0
    # Set by the server, where the worker could not report.
    crash: str | None = None


_decode_end = msgspec.json.Decoder(End).decode


class Run:
    """One turn on a worker: its events as they come, then its end."""

    def __init__(self, worker: "Worker", number: int) -> None:
        self.worker = worker
        self.scrubber = worker.scrubber
        self.is_traced = worker.ready.traces
        self.end: End | None = None
        self._number = number
        self._batches: deque[bytes] = deque()
        self._waiter: asyncio.Future[None] | None = None
        self._uncredited = 0

    async def next_events(self) -> bytes | None:
        """All that has arrived, as a JSON array; None at the end. Asking lets the agent go on."""
        if self._uncredited >= WINDOW_BYTES // 2:
            self.worker.send(self._number, Kind.CREDIT, b"%d" % self._uncredited)
            self._uncredited = 0
        while not self._batches:
            if self.end is not None:
                return None
            self._waiter = asyncio.get_running_loop().create_future()
            await self._waiter
        events = b"".join(self._batches)
        self._batches.clear()
        self._uncredited += len(events)
        return b"[%b]" % self.scrubber.scrub(events[:-1])

    def cancel(self) -> None:
        if self.end is None:
            self.worker.send(self._number, Kind.CANCEL)

    async def stop(self) -> None:
        """Wait for a turn that was cancelled. If it will not end, take its spans and have the worker replaced."""
        if await self._ends_soon():
            return
        self.worker.send(self._number, Kind.ABANDON)
        self.worker.mark_stuck(answers=await self._ends_soon())
        self.worker.finish(self._number, End())

    async def _ends_soon(self) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_GRACE_SECONDS):
                while await self.next_events() is not None:
                    pass
        return self.end is not None

    def receive(self, batch: bytes | None, end: End | None = None) -> None:
        if batch is not None:
            self._batches.append(batch)
        self.end = end
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_result(None)


class Worker(asyncio.Protocol):
    ready: Ready
    launch: Launch
    scrubber: Scrubber

    def __init__(self, log: Log, on_change: Callable[[], None]) -> None:
        self.runs: dict[int, Run] = {}
        self.is_alive = True
        # A stuck turn holds one of its threads, or its whole event loop, for good.
        self.is_stuck = False
        # Its event loop, or its whole interpreter, has been held up for a while. It may recover.
        self.is_stalled = False
        self.takes_turns = True
        self.started_at = time.monotonic()
        self.cpu_seconds = 0.0
        self._log = log
        self._on_change = on_change
        self._numbers = itertools.count(1)
        self._buffer = bytearray()
        self._loaded: asyncio.Future[Ready] = asyncio.get_running_loop().create_future()
        self._last_output = b""
        self._is_stopping = False
        self._pinged_at: float | None = None
        self._watcher: asyncio.Task[None] | None = None
        self._lifeline: socket.socket | None = None

    async def start(self, launch: Launch, load_seconds: float) -> None:
        """Returns once the agent can answer."""
        loop = asyncio.get_running_loop()
        self.launch, self.scrubber = launch, Scrubber.for_variables(launch.env)
        ours, theirs = socket.socketpair()
        transport, _ = await loop.create_unix_connection(lambda: self, sock=ours)
        self._transport = JoinedWrites(transport)
        try:
            with theirs, self._new_lifeline() as lifeline:
                self._process = await asyncio.create_subprocess_exec(
                    *(launch.python, str(_BOOT), str(theirs.fileno()), str(launch.source)),
                    cwd=launch.folder,
                    env=launch.variables(),
                    stdin=asyncio.subprocess.DEVNULL,
                    stdout=asyncio.subprocess.PIPE,
                    stderr=asyncio.subprocess.STDOUT,
                    pass_fds=[theirs.fileno(), lifeline.fileno()],
                    start_new_session=True,
                )
                self._watcher = asyncio.create_task(self._watch())
                _kill_group_when_cut(lifeline, self._process.pid)
            self.ready = await asyncio.wait_for(self._loaded, load_seconds)
        except BaseException as error:
            await self.stop()
            if isinstance(error, TimeoutError):
                raise LoadError(f"The agent did not finish loading within {load_seconds:g} s.") from None
            if isinstance(error, OSError):
                raise LoadError(f"The worker could not be started: {error}") from error
            raise

    def run(self, order: bytes) -> Run:
        number = next(self._numbers)
        self.runs[number] = run = Run(self, number)
        self.send(number, Kind.START, order)
        return run

    def send(self, number: int, kind: Kind, payload: bytes = b"") -> None:
        self._transport.write(frame(number, kind, payload))

    def finish(self, number: int, end: End) -> None:
        if run := self.runs.pop(number, None):
            run.receive(None, end)
            if not self.runs and not self.takes_turns:
                self._on_change()

    def check_pulse(self, now: float) -> None:
        if self._pinged_at is not None:
            self.is_stalled = now - self._pinged_at >= _STALL_SECONDS
        elif self.runs:
            self._pinged_at = now
            self.send(0, Kind.PING)

    def mark_stuck(self, *, answers: bool) -> None:
        """If it still answers, and has other threads, it serves until its replacement is ready."""
        self._log.note("A turn did not stop when told to. Its worker is being replaced.")
        self.is_stuck = True
        self.takes_turns &= answers and not self.ready.is_async
        self._on_change()

    async def stop(self) -> None:
        self._is_stopping, self.takes_turns = True, False
        self._disconnect()
        if self._watcher is not None:
            self._kill()
            await asyncio.shield(self._watcher)

    def data_received(self, data: bytes) -> None:
        buffer, start = self._buffer, 0
        buffer += data
        with memoryview(buffer) as view:
            while len(buffer) - start >= HEADER.size:
                length, number, kind = HEADER.unpack_from(buffer, start)
                end = start + HEADER.size + length
                if end > len(buffer):
                    break
                self._receive(number, kind, bytes(view[start + HEADER.size : end]))
                start = end
        del buffer[:start]

    def connection_lost(self, exc: Exception | None) -> None:
        self.takes_turns = False
        if self._watcher is not None:
            # An interpreter closes its files before it exits; give it the moment to leave its own status.
            asyncio.get_running_loop().call_later(1, self._kill)

    def _receive(self, number: int, kind: int, payload: bytes) -> None:
        if kind == Kind.EVENTS:
            if run := self.runs.get(number):
                run.receive(payload)
        elif kind == Kind.END:
            try:
                end = _decode_end(payload)
            except (ValueError, RecursionError) as error:
                end = End(error=f"The worker's report could not be read: {error}")
            self.cpu_seconds = max(self.cpu_seconds, end.cpu_seconds)
            self.finish(number, end)
        elif kind == Kind.PONG:
            self._pinged_at, self.is_stalled = None, False
        elif not self._loaded.done():
            if kind == Kind.READY:
                self._loaded.set_result(msgspec.json.decode(payload, type=Ready))
            else:
                self._loaded.set_exception(LoadError(loads(self.scrubber.scrub(payload))))

    def _new_lifeline(self) -> socket.socket:
        """Nothing is ever sent on it. The server holds one end until it has done with the worker, or dies."""
        self._lifeline, theirs = socket.socketpair()
        return theirs

    def _disconnect(self) -> None:
        self._transport.abort()
        if self.launch.lease is not None:
            self.launch.lease.end()
        if self._lifeline is not None:
            self._lifeline.close()

    def _kill(self) -> None:
        if self.is_alive:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    async def _copy_output(self) -> None:
        assert self._process.stdout is not None
        held = b""
        while data := await self._process.stdout.read(_OUTPUT_BYTES):
            # A word that is still being written waits, or a secret could pass in two halves.
            data = held + data
            cut = max(map(data.rfind, b"\n\r ")) + 1
            cut = cut if len(data) - cut < _OUTPUT_BYTES else len(data)
            held = data[cut:]
            self._keep_output(data[:cut])
        self._keep_output(held)

    def _keep_output(self, data: bytes) -> None:
        if data := self.scrubber.scrub(data):
            self._last_output = (self._last_output + data)[-2000:]
            self._log.write(data)

    async def _renew_tokens(self) -> None:
        while lease := self.launch.lease:
            await asyncio.sleep(lease.seconds / 3)
            self.send(0, Kind.TOKEN, lease.issue().encode())

    async def _watch(self) -> None:
        copying = asyncio.create_task(self._copy_output())
        renewing = asyncio.create_task(self._renew_tokens())
        status = await self._process.wait()
        renewing.cancel()
        self.takes_turns = False
        self._kill()
        await asyncio.wait([copying], timeout=1)
        copying.cancel()
        self.is_alive = False
        self._disconnect()
        cause = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        death = "The worker was stopped." if self._is_stopping else f"The worker {cause}."
        if not self._is_stopping:
            self._log.note(death)
        if not self._loaded.done():
            self._loaded.set_exception(
                LoadError(f"{death}\n{self._last_output.decode(errors='replace')}".strip())
            )
        for number in list(self.runs):
            self.finish(number, End(crash=death))
        self._on_change()


def _kill_group_when_cut(lifeline: socket.socket, group: int) -> None:
    """A worker leaves when the server goes, unless native code holds its interpreter. Linux can end even that one."""
    if sys.platform == "linux":
        # The worker may have gone already.
        with contextlib.suppress(ProcessLookupError):
            fcntl.fcntl(lifeline, fcntl.F_SETOWN, -group)
            fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
