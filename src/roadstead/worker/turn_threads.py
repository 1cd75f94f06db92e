"""The threads that turns run on: as many as are needed at once, and no future for anyone to wait on.

Only one thread runs Python at a time, and waking one costs as much as a quick turn. So while jobs wait, just one
thread is on its way to them. It calls the next as it arrives, and one that finishes first takes a job itself.
"""

import contextvars
import threading
from collections import deque
from collections.abc import Callable
from queue import Empty, SimpleQueue

_IDLE_SECONDS = 60

Job = Callable[[], None]


class TurnThreads:
    """The server bounds how many turns a worker has, so this has no bound of its own."""

    def __init__(self) -> None:
        self._jobs: deque[Job] = deque()
        # The alarms of idle threads. The latest is used first, so the threads of a past burst can leave.
        self._idle: list[SimpleQueue[None]] = []
        self._one_is_on_its_way = threading.Lock()

    def run(self, job: Job) -> None:
        self._jobs.append(job)
        self._call_a_thread()

    def _call_a_thread(self) -> None:
        if not self._one_is_on_its_way.acquire(blocking=False):
            return
        try:
            self._idle.pop().put(None)
        except IndexError:
            try:
                threading.Thread(target=self._work, name="turn", daemon=True).start()
            except RuntimeError:
                # The system allows no more threads, so the jobs wait for one that is free.
                self._one_is_on_its_way.release()

    def _work(self) -> None:
        alarm: SimpleQueue[None] = SimpleQueue()
        while True:
            self._one_is_on_its_way.release()
            while job := self._next_job():
                contextvars.Context().run(job)
            if not self._is_called_again(alarm):
                return

    def _next_job(self) -> Job | None:
        try:
            job = self._jobs.popleft()
        except IndexError:
            return None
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
