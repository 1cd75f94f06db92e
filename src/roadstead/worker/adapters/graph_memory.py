"""Keeps an in-memory checkpointer from filling the worker: threads that lie idle wait in a temporary file.

Every stored response begins a thread, and most are never continued. Turns share one of these, under its lock.
"""

import contextlib
import pickle
import sqlite3
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from langgraph.checkpoint.memory import MemorySaver

_MOST_IDLE = 200


class IdleThreads:
    def __init__(self, saver: Any) -> None:
        # Each of the saver's tables is keyed by a thread's id, or by a tuple that begins with it.
        fields = vars(saver) if isinstance(saver, MemorySaver) else {}
        self._tables = {name: table for name, table in fields.items() if type(table) is defaultdict}
        self._lock = threading.Lock()
        self._busy: Counter[str] = Counter()
        self._idle: dict[str, None] = {}
        # SQLite gives a database without a name a file that nobody else can open, and that ends with the process.
        self._file = sqlite3.connect("", check_same_thread=False)
        self._file.execute("CREATE TABLE threads (id TEXT PRIMARY KEY, entries BLOB)")

    @contextlib.contextmanager
    def using(self, thread: str | None) -> Iterator[None]:
        if thread is None or not self._tables:
            yield
            return
        with self._lock:
            self._bring_back(thread)
            self._idle.pop(thread, None)
            self._busy[thread] += 1
        try:
            yield
        finally:
            with self._lock:
                self._busy -= Counter([thread])
                if thread not in self._busy:
                    self._idle[thread] = None
                if len(self._idle) > _MOST_IDLE:
                    self._put_away(list(self._idle)[: _MOST_IDLE // 2])

    def _bring_back(self, thread: str) -> None:
        for (entries,) in self._file.execute("SELECT entries FROM threads WHERE id = ?", [thread]).fetchall():
            for name, key, value in pickle.loads(entries):
                self._tables[name][key] = value
            with self._file:
                self._file.execute("DELETE FROM threads WHERE id = ?", [thread])

    def _put_away(self, threads: list[str]) -> None:
        found: dict[str, list[tuple[str, Any, Any]]] = {thread: [] for thread in threads}
        for name, table in self._tables.items():
            for key, value in table.copy().items():
                if (thread := key[0] if isinstance(key, tuple) else key) in found:
                    found[thread].append((name, key, value))
        with self._file:
            rows = ((thread, pickle.dumps(entries)) for thread, entries in found.items())
            self._file.executemany("INSERT INTO threads VALUES (?, ?)", rows)
        for thread, entries in found.items():
            del self._idle[thread]
            for name, key, _ in entries:
                del self._tables[name][key]
