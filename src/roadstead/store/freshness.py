"""How nodes stay in step with no messages between them.

A node trusts what it has read of the catalog, or of a token, for a short time. Whoever changes either waits that
long before answering. So once a change has been answered, it holds on every node.
"""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import Connection, func, select

from roadstead.store.database import Database

T = TypeVar("T")

TRUSTED_SECONDS = 0.2
_CHANGES_LOCK = int.from_bytes(b"rstdchg")


async def write_alone(database: Database, change: Callable[[Connection], T]) -> T:
    """One at a time over all nodes, as on SQLite. Else two could each find a name free, and both take it."""

    def locked(connection: Connection) -> T:
        if not database.is_sqlite:
            connection.execute(select(func.pg_advisory_xact_lock(_CHANGES_LOCK)))
        return change(connection)

    return await database.write(locked)


async def reach_all_nodes(database: Database) -> None:
    if not database.is_sqlite:
        await asyncio.sleep(TRUSTED_SECONDS)
