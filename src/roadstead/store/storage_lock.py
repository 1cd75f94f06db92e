"""Keeps two writers off one index, and every writer off the storage while it is backed up or restored.

On PostgreSQL these are advisory locks, and beside SQLite they are locks on files. Both end with their holder.
"""

import asyncio
import fcntl
import hashlib
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from roadstead.core.errors import Code, RoadsteadError
from roadstead.store.database import Database, first_line

WAIT_SECONDS = 240
_POLL_SECONDS = 0.1
_WHOLE = "storage"


class StorageLock:
    """On one part of the storage, or on all of it."""

    def __init__(self, database: Database, part: str | None = None) -> None:
        self._database = database
        # Each name, and whether others may hold it too.
        self._wanted = [(_WHOLE, True), (part, False)] if part else [(_WHOLE, False)]
        self._held = ExitStack()
        self._connection: Any = None
        self._deadline = time.monotonic() + WAIT_SECONDS

    def take(self) -> None:
        while not self.try_to_take():
            time.sleep(_POLL_SECONDS)

    def try_to_take(self) -> bool:
        with _database_errors():
            if self._connection is None:
                self._connection = self._held.enter_context(self._database.disposable_reader())
            take = self._lock_file if self._database.is_sqlite else self._lock_advisory
            while self._wanted and take(*self._wanted[0]):
                del self._wanted[0]
        if self._wanted and time.monotonic() > self._deadline:
            message = "A sync, backup or restore is writing or copying the indexes. Try again when it ends."
            raise RoadsteadError(Code.TEMPORARILY_UNAVAILABLE, message)
        return not self._wanted

    def confirm(self) -> None:
        """Raises if the lock was lost, as when PostgreSQL restarts."""
        with _database_errors():
            self._connection.execute("SELECT 1")

    def close(self) -> None:
        self._held.close()

    def _lock_advisory(self, name: str, is_shared: bool) -> bool:
        function = "pg_try_advisory_xact_lock" + ("_shared" if is_shared else "")
        return bool(self._connection.execute(f"SELECT {function}(%s)", [_number(name)]).fetchone()[0])

    def _lock_file(self, name: str, is_shared: bool) -> bool:
        folder = Path(self._connection.execute("PRAGMA database_list").fetchone()[2] + "-locks")
        folder.mkdir(mode=0o700, exist_ok=True)
        with ExitStack() as attempt, suppress(BlockingIOError):
            file = attempt.enter_context((folder / str(_number(name))).open("a"))
            fcntl.flock(file, (fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            self._held.enter_context(attempt.pop_all())
            return True
        return False


@asynccontextmanager
async def writing(database: Database, part: str) -> AsyncIterator[None]:
    """If the lock is lost, the body is cancelled."""
    with closing(StorageLock(database, part)) as lock:
        while not await _finished(lock.try_to_take):  # noqa: ASYNC110  The holder is another process.
            await asyncio.sleep(_POLL_SECONDS)
        try:
            async with asyncio.timeout(None) as limit:
                watching = asyncio.create_task(_watch(lock, limit))
                try:
                    yield
                finally:
                    watching.cancel()
                    await asyncio.wait([watching])
        except TimeoutError:
            if limit.expired():
                raise _lost(None) from None
            raise RoadsteadError(Code.DEADLINE_EXCEEDED, "Writing to the storage took too long.") from None


async def _watch(lock: StorageLock, limit: asyncio.Timeout) -> None:
    try:
        while True:
            await asyncio.sleep(5 * _POLL_SECONDS)
            await _finished(lock.confirm)
    except RoadsteadError:
        limit.reschedule(0)


async def _finished(step: Any) -> Any:
    """Even when cancelled this waits for the thread, so that its connection is not closed under it."""
    running = asyncio.ensure_future(asyncio.to_thread(step))
    try:
        return await asyncio.shield(running)
    finally:
        await asyncio.gather(running, return_exceptions=True)


@contextmanager
def _database_errors() -> Iterator[None]:
    try:
        yield
    except RoadsteadError:
        raise
    except Exception as error:  # Each driver has its own classes.
        raise _lost(first_line(error)) from error


def _lost(detail: str | None) -> RoadsteadError:
    message = "The database could not keep the lock on the storage. Try again."
    return RoadsteadError(Code.TEMPORARILY_UNAVAILABLE, message, detail=detail)


def _number(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])
