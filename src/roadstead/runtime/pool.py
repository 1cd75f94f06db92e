"""The workers of one version: started when wanted, replaced when they die or hang, added under load.

One task, `_supervise`, starts and stops them all. Everything else changes a wish and wakes it.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from roadstead.core.errors import Code, RoadsteadError
from roadstead.runtime.launch import Launch
from roadstead.runtime.logs import Log
from roadstead.runtime.worker import LoadError, Worker

MAX_WAITING = 4096
_TICK_SECONDS = 1.0
_BUSY_TICKS_BEFORE_GROWING = 3
# A worker that lived this long did not die of the last one's cause.
_STEADY_SECONDS = 30

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class PoolLimits:
    max_workers: int
    load_seconds: float
    idle_seconds: float


class Pool:
    def __init__(self, prepare: Callable[[], Awaitable[Launch]], log: Log, limits: PoolLimits) -> None:
        self.workers: list[Worker] = []
        self.load_error: str | None = None
        self.has_loaded = False
        self._prepare = prepare
        self._log = log
        self._limits = limits
        self._floor = 0
        # How many the recent load has called for, and when it last did.
        self._demand = 0
        self._demanded_at = self._used_at = 0.0
        self._busy_ticks = 0
        self._measured = (time.monotonic(), 0.0)
        self._failures = 0
        self._next_start = 0.0
        self._is_closing = False
        self._waiters: set[asyncio.Future[None]] = set()
        self._changed = asyncio.Event()
        self._starting: asyncio.Task[None] | None = None
        self.supervisor = asyncio.create_task(self._supervise())

    @property
    def can_answer(self) -> bool:
        return any(worker.takes_turns for worker in self.workers)

    @property
    def is_warming_up(self) -> bool:
        return bool(self._floor) and not self.has_loaded and self.load_error is None

    def keep(self, floor: int) -> None:
        """Hold this many workers even when idle."""
        self._floor = floor
        self._changed.set()

    def rest(self) -> None:
        """Let every worker go as soon as its turns are over. A later turn wakes the pool again."""
        self._demand = 0
        self.keep(0)

    def close(self) -> None:
        """Like `rest`, for good. Turns that already wait are still served."""
        self._is_closing = True
        self.rest()

    async def acquire(self) -> Worker:
        """A worker with room. Start the turn on it before the next `await`."""
        self._used_at = time.monotonic()
        self._demand = self._demand or int(not self._is_closing)
        while True:
            # A turn does better to wait for a worker that is starting than behind one that may never go on.
            usable = [w for w in self.workers if w.takes_turns and not (w.is_stalled and self._starting)]
            if not usable:
                await self._wait_for_start()
                continue
            worker = min(usable, key=lambda candidate: (candidate.is_stalled, len(candidate.runs)))
            if len(worker.runs) >= worker.ready.capacity:
                raise _too_busy()
            return worker

    async def _wait_for_start(self) -> None:
        if self.supervisor.done() or (self.load_error and time.monotonic() < self._next_start):
            raise self._unavailable()
        if len(self._waiters) >= MAX_WAITING:
            raise _too_busy()
        waiter = asyncio.get_running_loop().create_future()
        self._waiters.add(waiter)
        self._changed.set()
        try:
            await waiter
        finally:
            self._waiters.discard(waiter)
            self._used_at = time.monotonic()

    def _unavailable(self) -> RoadsteadError:
        return RoadsteadError(
            Code.TEMPORARILY_UNAVAILABLE, "The agent could not be started.", detail=self.load_error
        )

    def _release_waiters(self, *, failed: bool) -> None:
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_exception(self._unavailable()) if failed else waiter.set_result(None)

    async def _supervise(self) -> None:
        try:
            while not (self._is_closing and not self.workers and not self._waiters):
                self._changed.clear()
                self._measure_load()
                await self._adjust()
                is_active = self.workers or self._waiters or self._floor or self._demand
                if is_active or not self._is_closing:
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._changed.wait(), _TICK_SECONDS if is_active else None)
        finally:
            if self._starting is not None:
                self._starting.cancel()
                await asyncio.wait([self._starting])
            self._release_waiters(failed=True)
            await asyncio.gather(*(worker.stop() for worker in self.workers))

    async def _adjust(self) -> None:
        now = time.monotonic()
        for dead in [worker for worker in self.workers if not worker.is_alive]:
            self.workers.remove(dead)
            self._back_off(longest=10, anew=now - dead.started_at > _STEADY_SECONDS)
        target = max(self._floor, self._demand, int(bool(self._waiters)))
        sound = [worker for worker in self.workers if worker.takes_turns and not worker.is_stuck]
        if len(sound) >= target:
            for worker in self.workers:
                worker.takes_turns &= worker in sound[:target]
        elif self._starting is None and now >= self._next_start:
            self._starting = asyncio.create_task(self._start_one())
        for drained in [w for w in self.workers if w.is_alive and not w.takes_turns and not w.runs]:
            self.workers.remove(drained)
            await drained.stop()

    def _back_off(self, *, longest: float, anew: bool = False) -> None:
        self._failures = 0 if anew else self._failures
        self._next_start = time.monotonic() + min(2.0 ** min(self._failures, 10) / 4 - 0.25, longest)
        self._failures += 1

    async def _start_one(self) -> None:
        try:
            worker = Worker(self._log, self._changed.set)
            await worker.start(await self._prepare(), self._limits.load_seconds)
        except Exception as error:
            if not isinstance(error, LoadError | RoadsteadError):
                logger.exception("A worker could not be started")
            self.load_error = str(error).strip()
            self._log.note(f"The agent could not be started:\n{self.load_error}")
            self._back_off(longest=60)
            self._release_waiters(failed=True)
        else:
            self.workers.append(worker)
            if worker.ready.remembers:
                self._log.note("The agent keeps conversations in its memory, so load will add no workers.")
            self.load_error, self.has_loaded = None, True
            self._release_waiters(failed=False)
        finally:
            self._starting = None
            self._changed.set()

    def _measure_load(self) -> None:
        now, (then, cpu_then) = time.monotonic(), self._measured
        if now - then < _TICK_SECONDS:
            return
        serving = [worker for worker in self.workers if worker.takes_turns]
        cpu = sum(worker.cpu_seconds for worker in serving)
        self._measured = (now, cpu)
        for worker in serving:
            worker.check_pulse(now)
        running = sum(len(worker.runs) for worker in serving)
        if running or self._waiters:
            self._used_at = now
        is_hot = running > len(serving) and (cpu - cpu_then) / (now - then) > 0.7 * len(serving)
        is_full = running > 0.75 * sum(worker.ready.capacity for worker in serving)
        may_grow = not self._is_closing and not any(worker.ready.remembers for worker in serving)
        self._busy_ticks = self._busy_ticks + 1 if (is_hot or is_full) and may_grow else 0
        if serving and all(worker.is_stalled for worker in serving) and may_grow:
            # One past the limit, or a single blocking call could hold up every caller until its time is up.
            self._demand, self._demanded_at = min(len(serving), self._limits.max_workers) + 1, now
        elif self._busy_ticks >= _BUSY_TICKS_BEFORE_GROWING:
            self._demand, self._demanded_at = min(len(serving) + 1, self._limits.max_workers), now
            self._busy_ticks = 0
        elif now - self._used_at > self._limits.idle_seconds:
            self._demand = 0
        elif self._demand > 1 and now - self._demanded_at > self._limits.idle_seconds:
            self._demand, self._demanded_at = self._demand - 1, now


def _too_busy() -> RoadsteadError:
    return RoadsteadError(
        Code.REQUEST_LIMIT_EXCEEDED, "The agent has as many turns under way as it can take."
    )
