"""Deletes files that nothing has needed for a while: bundles for all nodes, and the rest in this node's folder."""

import asyncio
import logging
import shutil
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, select

from roadstead.core.ids import now_ms
from roadstead.runtime import environments
from roadstead.serving.services import Services
from roadstead.store import bundle_uses
from roadstead.store.leases import Lease
from roadstead.store.storage import BUNDLES
from roadstead.store.tables import versions

logger = logging.getLogger(__name__)

# What a server that was killed leaves behind. No transfer lasts as long as this.
_SCRATCH = ("upload-*", "download-*", "versions/.unpacking-*")
_SCRATCH_SECONDS = 86_400


async def collect_bundles(services: Services, after_seconds: float, lease: Lease) -> None:
    database, blobs, since = services.database, services.blobs, now_ms() - int(after_seconds * 1000)
    for digest in await database.write(lambda connection: bundle_uses.condemn(connection, since)):
        await database.write(lease.confirm)
        await blobs.run(blobs.storage.delete, f"{BUNDLES}/{digest}")
        await database.write(partial(bundle_uses.forget, digest))
        logger.info("The unused bundle %s is deleted.", digest)


async def collect_own_files(services: Services, after_seconds: float) -> None:
    fleet, data = services.fleet, services.settings.data.absolute()
    removed = await services.database.read(partial(_removed_before, now_ms() - int(after_seconds * 1000)))
    pools = (fleet.running_pool(version) for one in fleet.endpoints.values() for version in one.versions)
    running = {worker.launch.python for pool in pools if pool for worker in pool.workers}
    await asyncio.to_thread(_remove_folders, data, removed)
    await asyncio.to_thread(environments.collect, data / "environments", running, after_seconds)


def _removed_before(moment: int, connection: Connection) -> set[str]:
    return set(connection.scalars(select(versions.c.id).where(versions.c.removed_at < moment)))


def _remove_folders(data: Path, version_ids: set[str]) -> None:
    unused = [
        path for part in ("versions", "logs") for path in data.glob(f"{part}/*") if path.name in version_ids
    ]
    for pattern in _SCRATCH:
        with suppress(FileNotFoundError):
            unused += [
                path for path in data.glob(pattern) if path.stat().st_mtime < time.time() - _SCRATCH_SECONDS
            ]
    for folder in unused:
        shutil.rmtree(folder, ignore_errors=True)
