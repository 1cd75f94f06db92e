"""The work that a server repeats in the background."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial

from sqlalchemy import Connection

from roadstead.serving.services import Services
from roadstead.store import recalls, retention, whereabouts
from roadstead.store.database import Database, first_line
from roadstead.store.leases import Lease, run_if_free
from roadstead.upkeep import collecting
from roadstead.upkeep.erasing import Recaller, erase_late_turns
from roadstead.upkeep.settings import UpkeepSettings

logger = logging.getLogger(__name__)

_COLLECTIONS_WHILE_A_FILE_WAITS = 24


async def keep_up(services: Services, settings: UpkeepSettings, recall: Recaller) -> None:
    database, pause, wait = services.database, settings.sweep_seconds, settings.collect_after_seconds
    longer = max(pause, wait / _COLLECTIONS_WHILE_A_FILE_WAITS)
    bundles = partial(run_if_free, database, "bundles", partial(collecting.collect_bundles, services, wait))
    own_files = partial(collecting.collect_own_files, services, wait)
    late_turns = partial(erase_late_turns, database, services.settings.turn_seconds)
    await asyncio.gather(
        _repeat("Erasing turns that were under way", late_turns, pause, pause),
        _repeat("Retention", partial(_apply_retention, database), pause, pause),
        _repeat("Deleting erased turns from MLflow", partial(_recall, database, recall), pause, pause),
        _repeat("Collecting bundles", bundles, pause, longer),
        _repeat("Collecting this node's files", own_files, pause, longer),
    )


async def _repeat(name: str, chore: Callable[[], Awaitable[object]], first: float, then: float) -> None:
    pause = first
    while True:
        await asyncio.sleep(pause)
        try:
            await chore()
            pause = then
        except Exception as error:
            logger.warning("%s failed, and will be tried again: %s", name, first_line(error))
            pause = first


async def _apply_retention(database: Database) -> None:
    if endpoint_ids := list(await database.read(retention.days_by_endpoint)):
        # Loaded here, so that the writer does not wait for an import.
        await asyncio.to_thread(whereabouts.all_tables)
        await run_if_free(database, "retention", partial(_sweep, database, endpoint_ids))


async def _sweep(database: Database, endpoint_ids: list[str], lease: Lease) -> None:
    def one_batch(endpoint_id: str, connection: Connection) -> int:
        lease.confirm(connection)
        return retention.erase_some_expired(connection, endpoint_id)

    total = 0
    # By turns, so that one endpoint's backlog does not hold up the others.
    while endpoint_ids:
        endpoint_id, started = endpoint_ids.pop(0), time.monotonic()
        if erased := await database.write(partial(one_batch, endpoint_id)):
            total += erased
            endpoint_ids.append(endpoint_id)
            # Live turns get the writer at least half of the time.
            await asyncio.sleep(time.monotonic() - started)
    if total:
        logger.info("Retention deleted %d turns.", total)


async def _recall(database: Database, recall: Recaller) -> None:
    if await database.read(recalls.forwards_with_some_due):
        await run_if_free(database, "recalls", lambda _: recall())
