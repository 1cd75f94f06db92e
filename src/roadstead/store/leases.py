"""Work that one node does at a time, and that another takes over when it dies.

    await run_when_held(database, "retention", work)    # waits for its turn, then runs `work(lease)`
    await run_if_free(database, f"job:{id}", work)      # False at once if another has it

Work is cancelled before its lease can run out. A process that was frozen cannot know that in time, so a
write that must never come from two holders calls `lease.confirm(connection)` first.
"""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict
from sqlalchemy import Connection, delete, text
from sqlalchemy.exc import DBAPIError

from roadstead.core.errors import RoadsteadError
from roadstead.core.ids import new_id
from roadstead.store.database import Database, first_line
from roadstead.store.lease_tables import leases

logger = logging.getLogger(__name__)

_NOW_MS = {
    "sqlite": "CAST((julianday('now') - 2440587.5) * 86400000 AS integer)",
    "postgresql": "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS bigint)",
}
_TAKE = (
    "INSERT INTO leases (name, holder, expires_at) VALUES (:name, :holder, {now} + :ms)"
    " ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at"
    " WHERE leases.expires_at <= {now} RETURNING name"
)
_RENEW = "UPDATE leases SET expires_at = {now} + :ms WHERE name = :name AND holder = :holder RETURNING name"
# Shares of a lease's length: between renewals, and for which a holder relies on the last one.
_RENEWAL_SHARE = 0.2
_TRUSTED_SHARE = 0.8
_DATABASE_FAULTS = (RoadsteadError, DBAPIError)


class LeaseSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ROADSTEAD_")

    lease_seconds: float = Field(default=15, ge=1, le=3600)


class LeaseLostError(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Lease:
    name: str
    seconds: float
    holder: str = field(default_factory=new_id)

    def take(self, connection: Connection) -> bool:
        return self._run(_TAKE, connection)

    def confirm(self, connection: Connection) -> None:
        """Renew it, or raise. Nobody can take it before this transaction ends."""
        if not self._run(_RENEW, connection):
            raise LeaseLostError(self.name)

    def release(self, connection: Connection) -> None:
        connection.execute(delete(leases).filter_by(name=self.name, holder=self.holder))

    def _run(self, statement: str, connection: Connection) -> bool:
        values = {"name": self.name, "holder": self.holder, "ms": int(self.seconds * 1000)}
        timed = text(statement.format(now=_NOW_MS[connection.dialect.name]))
        return bool(connection.execute(timed, values).all())


Work = Callable[[Lease], Coroutine[Any, Any, object]]


async def run_when_held(database: Database, name: str, work: Work, seconds: float | None = None) -> None:
    """Return once `work` has run to its end here. It starts afresh each time that the lease is won."""
    seconds = seconds or LeaseSettings().lease_seconds
    while True:
        if await run_if_free(database, name, work, seconds):
            return
        await asyncio.sleep(seconds * _RENEWAL_SHARE)


async def run_if_free(database: Database, name: str, work: Work, seconds: float | None = None) -> bool:
    """False if the lease could not be had, or was lost on the way. What `work` raises is raised here."""
    lease = Lease(name, seconds or LeaseSettings().lease_seconds)
    asked_at = asyncio.get_running_loop().time()
    try:
        if not await database.write(lease.take):
            return False
    except _DATABASE_FAULTS as error:
        logger.warning("The lease %s could not be asked for: %s", name, first_line(error))
        return False
    working = asyncio.create_task(work(lease))
    renewing = asyncio.create_task(_renew_until_lost(database, lease, asked_at))
    try:
        await asyncio.wait([working, renewing], return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        renewing.cancel()
        await asyncio.wait([working, renewing])
        # Without this it runs out by itself.
        with suppress(*_DATABASE_FAULTS):
            await database.write(lease.release)
    if working.cancelled() or isinstance(working.exception(), LeaseLostError):
        logger.warning("The lease %s was lost, so its work has stopped on this node.", name)
        return False
    working.result()
    return True


async def _renew_until_lost(database: Database, lease: Lease, taken_at: float) -> None:
    trusted = lease.seconds * _TRUSTED_SHARE
    with suppress(TimeoutError, LeaseLostError):
        async with asyncio.timeout_at(taken_at + trusted) as deadline:
            while True:
                await asyncio.sleep(lease.seconds * _RENEWAL_SHARE)
                asked_at = asyncio.get_running_loop().time()
                with suppress(*_DATABASE_FAULTS):
                    await database.write(lease.confirm)
                    deadline.reschedule(asked_at + trusted)
