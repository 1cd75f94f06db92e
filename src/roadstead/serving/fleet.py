"""Keeps this node's workers in line with what the database says should run."""

import asyncio
import functools
import logging
from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import Connection

from roadstead.core.errors import Code, RoadsteadError, not_found
from roadstead.runtime.launch import Launcher
from roadstead.runtime.pool import Pool, PoolLimits
from roadstead.serving import rollout
from roadstead.serving.settings import Settings
from roadstead.store import catalog
from roadstead.store.catalog import Endpoint, State, Version
from roadstead.store.database import Database

T = TypeVar("T")

logger = logging.getLogger(__name__)


class Fleet:
    def __init__(self, database: Database, launcher: Launcher, settings: Settings) -> None:
        self.endpoints: dict[str, Endpoint] = {}
        # The versions that this server's command line names. Others that run in place start only when called.
        self.named: set[str] = set()
        self._database = database
        self._launcher = launcher
        self._settings = settings
        self._pools: dict[str, Pool] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._trials: dict[str, asyncio.Task[None]] = {}
        self._had_traffic: set[str] = set()
        self._lock = asyncio.Lock()
        self._refreshed = asyncio.Event()

    def endpoint(self, name: str) -> Endpoint:
        if (endpoint := self.endpoints.get(name)) is None:
            raise not_found(f"There is no endpoint named {name[:80]!r}.")
        return endpoint

    def pool(self, version: Version) -> Pool:
        if (pool := self._pools.get(version.id)) is None:
            raise RoadsteadError(Code.TEMPORARILY_UNAVAILABLE, f"The version {version.name} is not running.")
        return pool

    def running_pool(self, version: Version) -> Pool | None:
        return self._pools.get(version.id)

    @property
    def is_ready(self) -> bool:
        versions = (version for endpoint in self.endpoints.values() for version in endpoint.versions)
        return all(version.state is State.READY for version in versions if version.id in self.named)

    async def change(self, change: Callable[[Connection], T]) -> T:
        """Write to the catalog. By the time this returns, new turns follow the change."""
        result = await self._database.write(change)
        await self.refresh()
        return result

    async def refresh(self) -> None:
        async with self._lock:
            endpoints = await self._database.read(catalog.load_endpoints)
            self.endpoints = {endpoint.name: endpoint for endpoint in endpoints}
            wanted = {v.id: (e, v) for e in endpoints for v in e.versions if v.state is not State.FAILED}
            for version_id in self._pools.keys() - wanted.keys():
                self._pools.pop(version_id).close()
                if trial := self._trials.get(version_id):
                    trial.cancel()
            for endpoint, version in wanted.values():
                self._reconcile(endpoint, version)
            self._had_traffic = {version_id for e in endpoints for version_id in e.settings.traffic}
            self._refreshed.set()
            self._refreshed = asyncio.Event()

    async def settled(self, endpoint_name: str, version_id: str) -> Version | None:
        """Waits until the version is ready or has failed. None means that it was removed."""
        while True:
            endpoint = self.endpoints.get(endpoint_name)
            version = next((v for v in (endpoint.versions if endpoint else ()) if v.id == version_id), None)
            if version is None or version.state is not State.PENDING:
                return version
            await self._refreshed.wait()

    async def close(self) -> None:
        tasks = [*self._trials.values(), *self._tasks]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _reconcile(self, endpoint: Endpoint, version: Version) -> None:
        spec = version.spec
        is_new_here = version.id not in self._pools
        if is_new_here:
            self._pools[version.id] = self._new_pool(version)
        pool = self._pools[version.id]
        is_dormant = spec.path is not None and version.id not in self.named
        if version.state is State.PENDING:
            if version.id not in self._trials and not is_dormant:
                self._trials[version.id] = asyncio.create_task(self._try(endpoint.name, version, pool))
        elif endpoint.share(version):
            pool.keep(0 if spec.scale_to_zero or is_dormant else spec.workers)
        elif version.id in self._had_traffic:
            pool.rest()

    def _new_pool(self, version: Version) -> Pool:
        settings, spec = self._settings, version.spec
        most = max(spec.workers, spec.max_workers or settings.max_workers)
        limits = PoolLimits(most, settings.load_seconds, settings.idle_seconds)
        pool = Pool(
            functools.partial(self._launcher.prepare, version), self._launcher.run_log(version), limits
        )
        self._tasks.add(pool.supervisor)
        pool.supervisor.add_done_callback(self._tasks.discard)
        return pool

    async def _try(self, endpoint_name: str, version: Version, pool: Pool) -> None:
        """A new version takes traffic only once one of its workers can answer."""
        try:
            try:
                style = (await pool.acquire()).ready.style
                verdict = functools.partial(rollout.accept, endpoint_name, version.id, style)
            except RoadsteadError as error:
                verdict = functools.partial(rollout.reject, version.id, error.detail or error.message)
            while True:
                try:
                    await self._database.write(verdict)
                    break
                except Exception:
                    logger.exception("The state of %s %s could not be stored", endpoint_name, version.name)
                    await asyncio.sleep(2)
        finally:
            del self._trials[version.id]
        # So that a version which was given no traffic lets its worker go.
        self._had_traffic.add(version.id)
        await self.refresh()
