"""The threads that turns run on: as many as are needed at once, and no future for anyone to wait on.

Only one thread runs Python at a time, and waking one costs as much as a quick turn. So only a few threads are
on their way to the jobs that wait. Each calls more as it arrives, and one that finishes first takes a job itself.
"""

import contextvars
import sys
import threading
from collections import deque
from collections.abc import Callable
from queue import Empty, SimpleQueue

_IDLE_SECONDS = 60
_JOBS_PER_CALLED_THREAD = 16
_USUAL_SWITCH_SECONDS = sys.getswitchinterval()
_SWITCH_SECONDS_PER_THREAD = 0.0002

Job = Callable[[], None]


class TurnThreads:
    """The server bounds how many turns a worker has, so this has no bound of its own."""

    def __init__(self) -> None:
        self._jobs: deque[Job] = deque()
        # The alarms of idle threads. The latest is used first, so the threads of a past burst can leave.
        self._idle: list[SimpleQueue[None]] = []
        self._all: set[SimpleQueue[None]] = set()
        self._on_their_way = 0
        self._counting = threading.Lock()

    @property
    def has_backlog(self) -> bool:
        return bool(self._jobs)

    def run(self, job: Job) -> None:
        self._jobs.append(job)
        self._call_a_thread()

    def _call_a_thread(self) -> None:
        with self._counting:
            if len(self._jobs) <= self._on_their_way * _JOBS_PER_CALLED_THREAD:
                return
            self._on_their_way += 1
        try:
            self._idle.pop().put(None)
        except IndexError:
            try:
                threading.Thread(target=self._work, name="turn", daemon=True).start()
            except RuntimeError:
                # The system allows no more threads, so the jobs wait for one that is free.
                self._count_arrival()

    def _count_arrival(self) -> None:
        with self._counting:
            self._on_their_way -= 1

    def _work(self) -> None:
        alarm: SimpleQueue[None] = SimpleQueue()
        self._all.add(alarm)
        while True:
            self._count_arrival()
            while job := self._next_job():
                contextvars.Context().run(job)
            if not self._is_called_again(alarm):
                self._all.remove(alarm)
                return

    def _next_job(self) -> Job | None:
        try:
            job = self._jobs.popleft()
        except IndexError:
            return None
        # Each thread that waits for the interpreter wakes once an interval. With hundreds, little else gets done.
        busy = len(self._all) - len(self._idle)
        sys.setswitchinterval(max(_USUAL_SWITCH_SECONDS, busy * _SWITCH_SECONDS_PER_THREAD))
        if self._jobs:
            self._call_a_thread()
        return job

    def _is_called_again(self, alarm: SimpleQueue[None]) -> bool:
        self._idle.append(alarm)
        try:
            alarm.get(timeout=_IDLE_SECONDS)
        except Empty:
            try:
                self._idle.remove(alarm)
                return False
            except ValueError:
                # It was taken in this very moment.
                alarm.get()
        return True
