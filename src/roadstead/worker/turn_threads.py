"""The threads that turns run on: as many as are needed at once, and no future for anyone to wait on."""

import contextvars
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue

_IDLE_SECONDS = 60

Job = Callable[[], None]


class TurnThreads:
    """The server bounds how many turns a worker has, so this has no bound of its own."""

    def __init__(self) -> None:
        # The inboxes of idle threads. The latest is used first, so the threads of a past burst can leave.
        self._idle: list[SimpleQueue[Job]] = []

    def run(self, job: Job) -> None:
        try:
            self._idle.pop().put(job)
        except IndexError:
            inbox: SimpleQueue[Job] = SimpleQueue()
            inbox.put(job)
            threading.Thread(target=self._work, args=(inbox,), name="turn", daemon=True).start()

    def _work(self, inbox: SimpleQueue[Job]) -> None:
        while True:
            try:
                contextvars.Context().run(inbox.get(timeout=_IDLE_SECONDS))
            except Empty:
                try:
                    self._idle.remove(inbox)
                except ValueError:
                    # It was taken in this very moment, so a job is on its way.
                    continue
                return
            self._idle.append(inbox)
