"""Every node stands ready for every forward, and the one that holds a forward's lease sends."""

import asyncio
import importlib
import logging
from functools import partial

from roadstead.store.database import Database, first_line
from roadstead.store.forwards import Forward, list_forwards
from roadstead.store.leases import Lease, run_when_held
from roadstead.store.secrets import Vault
from roadstead.store.upstream import Upstream

logger = logging.getLogger(__name__)

POLL_SECONDS = 2.0


class Supervisor:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault
        # By id and sealed address, which differs after every change to a forward.
        self._tasks: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._changing = asyncio.Lock()

    async def run(self) -> None:
        try:
            while True:
                try:
                    await self.follow_database()
                except Exception as error:
                    logger.warning("The forwards could not be read: %s", first_line(error))
                await asyncio.sleep(POLL_SECONDS)
        finally:
            await self._stop(set(self._tasks))

    async def follow_database(self) -> None:
        async with self._changing:
            wanted = {
                (one.id, one.address["sealed"]): one for one in await self._database.read(list_forwards)
            }
            await self._stop({key for key, task in self._tasks.items() if key not in wanted or task.done()})
            for key in wanted.keys() - self._tasks.keys():
                work = partial(self._send, wanted[key])
                self._tasks[key] = asyncio.create_task(
                    run_when_held(self._database, f"forward:{key[0]}", work)
                )

    async def _send(self, forward: Forward, lease: Lease) -> None:
        # Only a server that forwards loads protobuf, and not on the loop that answers callers.
        await asyncio.to_thread(importlib.import_module, "roadstead.outbound.forwarder")
        from roadstead.outbound.forwarder import LONGEST_PAUSE_SECONDS, Forwarder, report

        try:
            address = Upstream.unsealed(forward.address, self._vault)
            forwarder = await asyncio.to_thread(Forwarder, self._database, forward, address, lease)
        except Exception as error:
            await report(self._database, forward, error)
            await asyncio.sleep(LONGEST_PAUSE_SECONDS)
        else:
            await forwarder.run()

    async def _stop(self, keys: set[tuple[str, str]]) -> None:
        tasks = [self._tasks.pop(key) for key in keys]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
