"""Keeps verdicts and answers on disk as they arrive, so that an interrupted run resumes."""

import contextlib
import sqlite3
import time
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from roadstead.core.errors import bad_request
from roadstead.core.jsonio import dumps

# Long enough to resume and to iterate; short enough that a judge's name still means the same model.
_KEEP_SECONDS = 24 * 3600

T = TypeVar("T")


class Cache:
    """Used from one thread. With no folder it keeps nothing."""

    def __init__(self, folder: Path | None) -> None:
        self._db: sqlite3.Connection | None = None
        if folder is None:
            return
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (folder / "cache.sqlite").touch(mode=0o600)
            self._db = sqlite3.connect(folder / "cache.sqlite", 30, isolation_level=None)
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS entries (scope, key, value, made, PRIMARY KEY (scope, key))"
            )
            self._db.execute("DELETE FROM entries WHERE made < ?", (time.time() - _KEEP_SECONDS,))
        except (OSError, sqlite3.Error) as error:
            raise bad_request(
                f"The evaluation cache in {folder} cannot be used: {error}. "
                "Delete it, set ROADSTEAD_HOME to a folder that can be written, or turn the cache off."
            ) from error

    def get(self, scope: str, key: str, kind: type[T]) -> T | None:
        found = self._run("SELECT value FROM entries WHERE scope = ? AND key = ?", scope, key)
        return msgspec.json.decode(found[0], type=kind) if found else None

    def put(self, scope: str, key: str, value: object) -> None:
        self._run("REPLACE INTO entries VALUES (?, ?, ?, ?)", scope, key, dumps(value), time.time())

    def forget(self, scope: str) -> None:
        self._run("DELETE FROM entries WHERE scope = ?", scope)

    def close(self) -> None:
        if self._db is not None:
            self._db.close()

    def _run(self, statement: str, *values: object) -> Any:
        # A full disk costs the run its cache, not its results.
        with contextlib.suppress(sqlite3.OperationalError):
            return self._db and self._db.execute(statement, values).fetchone()
        return None
