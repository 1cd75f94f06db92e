"""Keeps this node's workers in line with what the database says should run."""

import asyncio
import functools
import logging
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from sqlalchemy import Connection

from roadstead.core.errors import Code, RoadsteadError, not_found
from roadstead.core.items import Json
from roadstead.runtime.launch import Launch, Launcher
from roadstead.runtime.pool import Pool, PoolLimits
from roadstead.serving import rollout
from roadstead.serving.contract import Contract
from roadstead.serving.credentials import Credentials
from roadstead.serving.settings import Settings
from roadstead.store import catalog
from roadstead.store.catalog import Endpoint, State, Version
from roadstead.store.database import Database
from roadstead.store.freshness import TRUSTED_SECONDS, reach_all_nodes, write_alone

T = TypeVar("T")
# Given a new version and its model's own example request, this raises if the version is to be refused.
Examiner = Callable[[Endpoint, Version, Json | None], Awaitable[None]]

_FOLLOW_SECONDS = 0.5

logger = logging.getLogger(__name__)


class Fleet:
    def __init__(
        self, database: Database, launcher: Launcher, credentials: Credentials, settings: Settings
    ) -> None:
        self.endpoints: dict[str, Endpoint] = {}
        # The versions that this server's command line names. Others that run in place start only when called.
        self.named: set[str] = set()
        self.examiners: list[Examiner] = []
        self._contracts: dict[str, Contract] = {}
        self._database = database
        self._launcher = launcher
        self._credentials = credentials
        self._settings = settings
        self._pools: dict[str, Pool] = {}
        self._versions: dict[str, Version] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._trials: dict[str, asyncio.Task[None]] = {}
        # Versions that had a reason to run at the last refresh. One that loses it lets its workers go at once.
        self._needed: set[str] = set()
        self._lock = asyncio.Lock()
        self._refreshed = asyncio.Event()
        self._stamp: object = None
        self._trusted_until = math.inf if database.is_sqlite else 0.0
        self._checking = asyncio.Lock()
        self._has_been_ready = False
        self._own(asyncio.create_task(self._follow_changes()))

    async def catch_up(self) -> None:
        """Once this returns, `endpoints` has every change that any node had answered when it was called."""
        if (asked_at := time.monotonic()) < self._trusted_until:
            return
        async with self._checking:
            if asked_at >= self._trusted_until:
                read_at = time.monotonic()
                await self._refresh_if_changed()
                self._trusted_until = read_at + TRUSTED_SECONDS

    async def _refresh_if_changed(self) -> None:
        if await self._database.read(catalog.stamp) != self._stamp:
            await self.refresh()

    async def _follow_changes(self) -> None:
        """Those of other nodes, or of a restore. A node with no callers must start and stop its workers too."""
        while True:
            await asyncio.sleep(_FOLLOW_SECONDS)
            try:
                await self._refresh_if_changed()
            except Exception as error:
                logger.debug("The catalog could not be read: %r", error)

    def endpoint(self, name: str) -> Endpoint:
        if (endpoint := self.endpoints.get(name)) is None:
            raise not_found(f"There is no endpoint named {name[:80]!r}.")
        return endpoint

    def pool(self, version: Version) -> Pool:
        if (pool := self._pools.get(version.id)) is None:
            raise RoadsteadError(Code.TEMPORARILY_UNAVAILABLE, f"The version {version.name} is not running.")
        return pool

    def contract(self, version: Version) -> Contract:
        if (contract := self._contracts.get(version.id)) is None:
            self._contracts[version.id] = contract = Contract.of(version.spec)
        return contract

    def running_pool(self, version: Version) -> Pool | None:
        return self._pools.get(version.id)

    @property
    def is_ready(self) -> bool:
        """Another node may have made a version ready, so it must also have loaded on this one."""
        by_endpoint = ([v for v in e.versions if v.id in self.named] for e in self.endpoints.values())
        # A new node should get no traffic while it builds environments. One broken agent must not bar the rest.
        self._has_been_ready |= not any(pool.is_warming_up for pool in self._pools.values())
        return self._has_been_ready and all(
            any(v.state is State.READY and self._pools[v.id].has_loaded for v in named)
            for named in by_endpoint
            if named
        )

    async def change(self, change: Callable[[Connection], T]) -> T:
        """Write to the catalog. By the time this returns, new turns follow the change."""
        result = await write_alone(self._database, change)
        await self.refresh()
        await reach_all_nodes(self._database)
        return result

    async def refresh(self, after_trial: str | None = None) -> None:
        async with self._lock:
            self._stamp, endpoints = await self._database.read(
                lambda connection: (catalog.stamp(connection), catalog.load_endpoints(connection))
            )
            if after_trial is not None:
                del self._trials[after_trial]
                self._needed.add(after_trial)
            self.endpoints = {endpoint.name: endpoint for endpoint in endpoints}
            agents = (endpoint for endpoint in endpoints if not endpoint.is_model)
            wanted = {v.id: (e, v) for e in agents for v in e.versions if v.state is not State.FAILED}
            for version_id in self._pools.keys() - wanted.keys():
                self._own(
                    asyncio.create_task(
                        self._dismiss(self._pools.pop(version_id), self._versions[version_id])
                    )
                )
                self._contracts.pop(version_id, None)
                if trial := self._trials.get(version_id):
                    trial.cancel()
            for endpoint, version in wanted.values():
                self._reconcile(endpoint, version)
            self._versions = {version_id: version for version_id, (_, version) in wanted.items()}
            self._needed = {key for e in endpoints for key in (*e.settings.traffic, *(e.settings.plan or ()))}
            self._refreshed.set()
            self._refreshed = asyncio.Event()

    async def settled(self, endpoint_name: str, version_id: str) -> Version | None:
        """Waits until the version is ready or has failed. None means that it was removed."""
        while True:
            endpoint = self.endpoints.get(endpoint_name)
            version = next((v for v in (endpoint.versions if endpoint else ()) if v.id == version_id), None)
            if version is None or version.state is not State.PENDING:
                await reach_all_nodes(self._database)
                return version
            await self._refreshed.wait()

    async def close(self) -> None:
        tasks = [*self._trials.values(), *self._tasks]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _reconcile(self, endpoint: Endpoint, version: Version) -> None:
        spec = version.spec
        if version.id not in self._pools:
            self._pools[version.id] = self._new_pool(endpoint.name, version)
        pool = self._pools[version.id]
        is_dormant = spec.path is not None and version.id not in self.named
        if version.state is State.PENDING:
            if version.id not in self._trials and not is_dormant:
                self._trials[version.id] = asyncio.create_task(self._try(endpoint, version, pool))
        elif endpoint.share(version):
            pool.keep(0 if spec.scale_to_zero or is_dormant else spec.workers)
        elif version.id in self._needed and version.id not in (endpoint.settings.plan or ()):
            pool.rest()

    def _new_pool(self, endpoint_name: str, version: Version) -> Pool:
        async def prepare() -> Launch:
            launch = await self._launcher.prepare(version)
            return replace(launch, lease=self._credentials.lease(endpoint_name, version, launch.access))

        settings, spec = self._settings, version.spec
        most = max(spec.workers, spec.max_workers or settings.max_workers)
        limits = PoolLimits(most, settings.load_seconds, settings.idle_seconds)
        pool = Pool(prepare, self._launcher.run_log(version), limits)
        self._own(pool.supervisor)
        return pool

    def _own(self, task: asyncio.Task[None]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _dismiss(self, pool: Pool, version: Version) -> None:
        pool.close()
        await pool.supervisor
        await self._launcher.discard(version)

    async def _try(self, endpoint: Endpoint, version: Version, pool: Pool) -> None:
        """A new version takes traffic only once one of its workers can answer, and no examiner objects."""
        try:
            try:
                worker = await pool.acquire()
                for examine in self.examiners:
                    await examine(endpoint, version, worker.ready.example)
                verdict = functools.partial(
                    rollout.accept, style=worker.ready.style, access=worker.launch.access
                )
            except RoadsteadError as error:
                verdict = functools.partial(rollout.reject, message=error.detail or error.message)
            except Exception as error:
                logger.exception("%s %s could not be tried", endpoint.name, version.name)
                verdict = functools.partial(
                    rollout.reject, message=f"Roadstead failed while trying it: {error!r}"
                )
            while True:
                try:
                    await self._database.write(
                        lambda connection: verdict(connection, endpoint.name, version.id)
                    )
                    await self.refresh(after_trial=version.id)
                    return
                except Exception:
                    logger.exception("The state of %s %s could not be stored", endpoint.name, version.name)
                    await asyncio.sleep(2)
        finally:
            self._trials.pop(version.id, None)
