"""The background work of sealing blocks. Every node may do it; a block is written once, in one transaction."""

import asyncio
import logging
from functools import partial

from sqlalchemy import Connection

from roadstead.store import blocks
from roadstead.store.database import Database, first_line

logger = logging.getLogger(__name__)

PAUSE_SECONDS = 2.0
WRITER_POLL_SECONDS = 0.1


async def keep_sealing(database: Database) -> None:
    while True:
        await asyncio.sleep(PAUSE_SECONDS)
        try:
            await seal_full_blocks(database)
        except Exception as error:
            logger.warning(
                "Turns could not be indexed, so lists and charts may be slow: %s", first_line(error)
            )
            await asyncio.sleep(15 * PAUSE_SECONDS)


async def seal_full_blocks(database: Database) -> None:
    full, writers = await database.read(_full_blocks)
    # On PostgreSQL a turn can commit after others with a higher `seq`. Its transaction is one of these.
    while writers:
        await asyncio.sleep(WRITER_POLL_SECONDS)
        writers &= await database.read(blocks.open_writers)
    for block in reversed(full):
        # NumPy is loaded only by a server that has this many turns.
        from roadstead.store import seals

        if seal := await database.read(partial(seals.make, block)):
            await database.write(partial(seals.save, seal))


def _full_blocks(connection: Connection) -> tuple[list[int], set[str]]:
    full = blocks.unsealed(connection)[:-1]
    return full, blocks.open_writers(connection) if full else set()
