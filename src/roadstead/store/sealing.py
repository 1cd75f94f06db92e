"""The background work of sealing blocks. Every node may do it; a block is written once, in one transaction."""

import asyncio
import logging
from functools import partial

from roadstead.store import blocks, feeds
from roadstead.store.database import Database, first_line

logger = logging.getLogger(__name__)

PAUSE_SECONDS = 2.0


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
    if not (full := (await database.read(blocks.unsealed))[:-1]):
        return
    # On PostgreSQL a turn can commit after others with a higher `seq`.
    await feeds.all_settled(database, [feeds.TURNS])
    for block in reversed(full):
        # NumPy is loaded only by a server that has this many turns.
        from roadstead.store import seals

        if seal := await database.read(partial(seals.make, block)):
            await database.write(partial(seals.save, seal))
