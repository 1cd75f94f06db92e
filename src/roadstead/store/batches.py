"""Group commit: one task commits whatever is waiting, and what arrives meanwhile is its next batch.

No caller owns that task, so a caller that is cancelled loses nothing. The event loop owns the queue, which is
as long as the number of turns in flight.
"""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, TypeVar

from sqlalchemy import Connection

from roadstead.core.errors import RoadsteadError
from roadstead.store.database import Database

Given = TypeVar("Given")
Result = TypeVar("Result")


class Batches(Generic[Given, Result]):
    def __init__(
        self, database: Database, write: Callable[[Sequence[Given], Connection], Sequence[Result]]
    ) -> None:
        self._database = database
        self._write = write
        self._waiting: list[tuple[Given, asyncio.Future[Result]]] = []
        self._committer: asyncio.Task[None] | None = None

    def submit(self, given: Given) -> asyncio.Future[Result]:
        """Done once it is on disk."""
        loop = asyncio.get_running_loop()
        written: asyncio.Future[Result] = loop.create_future()
        self._waiting.append((given, written))
        if self._committer is None or self._committer.done():
            self._committer = loop.create_task(self._commit_waiting())
        return written

    async def close(self) -> None:
        if self._committer is not None:
            await asyncio.wait([self._committer])
        await self._commit_waiting()

    async def _commit_waiting(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            await self._commit(batch)

    async def _commit(self, batch: list[tuple[Given, asyncio.Future[Result]]]) -> None:
        try:
            results = await self._database.write(partial(self._write, [given for given, _ in batch]))
        except Exception as error:
            # A RoadsteadError says that the database is away. Anything else may be one entry's fault.
            if len(batch) > 1 and not isinstance(error, RoadsteadError):
                await self._commit(batch[: len(batch) // 2])
                await self._commit(batch[len(batch) // 2 :])
                return
            for _, written in batch:
                if not written.done():
                    written.set_exception(error)
        else:
            for (_, written), result in zip(batch, results, strict=True):
                if not written.done():
                    written.set_result(result)
