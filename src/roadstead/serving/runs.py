"""This node's turns that outlive their connection: it vouches for its own, and ends those of a node that died."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Iterator, Sequence
from functools import partial
from typing import Self

from sqlalchemy.exc import DBAPIError, IntegrityError

from roadstead.core.errors import Code, RoadsteadError, not_found
from roadstead.core.ids import now_ms
from roadstead.serving import lost_runs
from roadstead.serving.turn import Turn
from roadstead.store import runs
from roadstead.store.batches import Batches
from roadstead.store.conversation_tables import runs as table
from roadstead.store.database import Database, first_line
from roadstead.store.leases import LeaseSettings
from roadstead.store.patience import patiently
from roadstead.store.runs import Piece, State, StoredRun

_BEAT_SECONDS = 0.5
# How often a run on another node is looked at.
_POLL_SECONDS = 0.05

logger = logging.getLogger(__name__)


class Runs:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._claims = Batches(database, runs.add_runs)
        self._pieces = Batches(database, runs.add_pieces)
        self._own: dict[str, Turn] = {}
        self._news: dict[str, asyncio.Event] = {}
        self._silence_ms = int(LeaseSettings().lease_seconds * 1000)

    async def __aenter__(self) -> Self:
        if self._database.is_sqlite:
            # It has one server, so whatever is open at its start was lost.
            await self._tend(now_ms() + 1)
        self._attending = asyncio.create_task(self._attend())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._attending.cancel()
        await asyncio.wait([self._attending])

    async def of_turn(self, turn_id: str) -> StoredRun | None:
        return await self._database.read(lambda connection: runs.find(connection, table.c.turn_id == turn_id))

    async def of_key(self, key: str) -> StoredRun | None:
        return await self._database.read(lambda connection: runs.find(connection, table.c.key == key))

    async def claim(self, run: StoredRun) -> bool:
        """False if another has its key."""
        try:
            await self._claims.submit(run)
        except IntegrityError:
            return False
        return True

    @contextlib.contextmanager
    def vouching_for(self, turn: Turn) -> Iterator[None]:
        turn_id = turn.heading.id
        self._own[turn_id], self._news[turn_id] = turn, asyncio.Event()
        try:
            yield
        finally:
            del self._own[turn_id]
            self._news.pop(turn_id).set()

    async def write(self, piece: Piece) -> None:
        try:
            is_taken = await patiently(piece.turn_id, partial(self._pieces.submit, piece))
        except IntegrityError:
            # An attempt whose connection broke had been committed.
            is_taken = True
        except DBAPIError as error:
            message = "The agent ran, but its answer could not be stored."
            raise RoadsteadError(Code.NOT_STORED, message, detail=first_line(error)) from error
        if not is_taken:
            raise RoadsteadError(Code.NOT_STORED, "The turn was given up while its server was out of reach.")
        if news := self._news.get(piece.turn_id):
            self._news[piece.turn_id] = asyncio.Event()
            news.set()

    async def follow(self, turn_id: str, patience: float) -> AsyncIterator[tuple[StoredRun, Sequence[str]]]:
        """All of its pieces, as they come. While it is silent, none, at least once in `patience` seconds."""
        first = 0
        while True:
            news = self._news.get(turn_id)
            read = partial(runs.with_pieces, turn_id=turn_id, first=first)
            run, pieces = await patiently(turn_id, partial(self._database.read, read))
            if run is None:
                raise not_found("The answer is no longer kept.")
            yield run, pieces
            first += len(pieces)
            if pieces:
                continue
            if run.state == State.CLOSED:
                return
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(news.wait(), patience) if news else await asyncio.sleep(_POLL_SECONDS)

    async def cancel(self, turn_id: str) -> None:
        """Returns once the turn's node has cancelled it, or it has ended."""
        await self._database.write(lambda db: runs.move(db, turn_id, State.RUNNING, State.CANCEL_ASKED))
        await self._obey(turn_id)
        while (run := await self.of_turn(turn_id)) and run.state == State.CANCEL_ASKED:  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)

    async def _obey(self, turn_id: str) -> None:
        if turn := self._own.get(turn_id):
            turn.cancel("The response was cancelled.")
            if turn.error is not None and turn.error.code is Code.CANCELLED:
                await self._database.write(
                    lambda db: runs.move(db, turn_id, State.CANCEL_ASKED, State.CANCELLED)
                )

    async def _attend(self) -> None:
        # After an outage of the database, the other nodes need as long again to show that they are alive.
        # A node that has just started cannot know whether there was one.
        reachable_since = now_ms()
        while True:
            await asyncio.sleep(_BEAT_SECONDS)
            since = now_ms() - self._silence_ms
            try:
                await self._tend(since if since > reachable_since else 0)
            except Exception as error:
                reachable_since = now_ms()
                logger.debug("Background turns could not be tended: %s", first_line(error))

    async def _tend(self, silent_since: int) -> None:
        database = self._database
        if own := list(self._own):
            states = await database.write(partial(runs.sign_of_life, turn_ids=own))
            for turn_id in (key for key, state in states.items() if state == State.CANCEL_ASKED):
                await self._obey(turn_id)
        lost, old = await database.read(lambda db: (runs.silent(db, silent_since), runs.expired(db)))
        for turn_id in set(lost) - self._own.keys():
            await database.write(partial(lost_runs.close_if_silent, turn_id=turn_id, since=silent_since))
        if old:
            await database.write(partial(runs.remove, turn_ids=old))
