"""How nodes stay in step with no messages between them.

A node trusts what it has read of the catalog, or of a token, for a short time. Whoever changes either waits that
long before answering. So once a change has been answered, it holds on every node.
"""

import asyncio

from roadstead.store.database import Database

TRUSTED_SECONDS = 0.2


async def reach_all_nodes(database: Database) -> None:
    if not database.is_sqlite:
        await asyncio.sleep(TRUSTED_SECONDS)
