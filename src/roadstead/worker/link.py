"""The worker's end of the socket.

Any thread may post. Whoever holds the write lock sends everything that waits in one call, so batching is
free under load and adds no delay when idle.
"""

import asyncio
import os
import socket
import threading
from collections import defaultdict, deque
from collections.abc import Iterator
from queue import SimpleQueue

from roadstead.core.frames import EVENTS, HEADER, Kind, frame


class Link:
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._waiting: deque[tuple[int, Kind, bytes]] = deque()
        self._write_lock = threading.Lock()
        self._alarm: SimpleQueue[None] = SimpleQueue()
        self._alarm_is_set = False
        self._loop: asyncio.AbstractEventLoop | None = None
        threading.Thread(target=self._write_when_woken, name="roadstead-writer", daemon=True).start()

    def answer_pings_on(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop

    def frames(self) -> Iterator[tuple[int, int, bytes]]:
        """Ends when the server has gone."""
        reader = self._socket.makefile("rb", buffering=1 << 16)
        while len(header := reader.read(HEADER.size)) == HEADER.size:
            length, number, kind = HEADER.unpack(header)
            payload = reader.read(length)
            if kind != Kind.PING:
                yield number, kind, payload
            elif self._loop is not None:
                self._loop.call_soon_threadsafe(self.send, 0, Kind.PONG, b"")

    def post(self, number: int, kind: Kind, payload: bytes) -> None:
        self._waiting.append((number, kind, payload))
        if not self._alarm_is_set:
            self._alarm_is_set = True
            self._alarm.put(None)

    def hold(self, number: int, kind: Kind, payload: bytes) -> None:
        """Queue a frame that a `send` will follow at once."""
        self._waiting.append((number, kind, payload))

    def send(self, number: int, kind: Kind, payload: bytes) -> None:
        """Write from this thread, which saves waiting for the writer's turn at the interpreter."""
        self._waiting.append((number, kind, payload))
        if self._write_lock.acquire(blocking=False):
            try:
                self._write()
            finally:
                self._write_lock.release()
        else:
            self._alarm.put(None)

    def _write_when_woken(self) -> None:
        while True:
            self._alarm.get()
            self._alarm_is_set = False
            with self._write_lock:
                self._write()

    def _write(self) -> None:
        events: defaultdict[int, list[bytes]] = defaultdict(list)
        others = []
        for _ in range(len(self._waiting)):
            number, kind, payload = self._waiting.popleft()
            if kind is EVENTS:
                events[number].append(payload)
            else:
                others.append(frame(number, kind, payload))
        # Events go first, so that no turn's end overtakes them.
        frames = [frame(number, EVENTS, b",".join([*payloads, b""])) for number, payloads in events.items()]
        try:
            if frames or others:
                self._socket.sendall(b"".join(frames + others))
        except OSError:
            os._exit(0)
