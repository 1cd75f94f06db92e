"""The agents that `serve` names: started in place, announced, and reloaded."""

import asyncio
import functools
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from roadstead.auth.directory import ADMIN
from roadstead.cli import sources, web_links
from roadstead.cli.reload import follow_edits
from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.core.specs import VersionSpec
from roadstead.serving import rollout
from roadstead.serving.services import Services
from roadstead.store.catalog import State
from roadstead.store.freshness import write_alone

# Given the server's URL and admin token, makes what the agents need. It runs on a thread.
SetUp = Callable[[str, str], None]


class NamedAgents:
    def __init__(
        self,
        named: Sequence[str],
        data: Path,
        *,
        reload: bool,
        set_up: SetUp | None = None,
        is_demo: bool = False,
        opens_browser: bool = False,
        **options: Any,
    ) -> None:
        self._is_demo = is_demo
        self._opens_browser = opens_browser
        self._set_up = set_up
        self._is_set_up = asyncio.Event()
        self._reload = reload
        self._specs: dict[str, VersionSpec] = {}
        self._versions: dict[str, str] = {}
        for source in named:
            name, path = sources.locate(source, data)
            if name in self._specs:
                raise bad_request(f"Two sources would both be the endpoint {name}. Rename one.")
            self._specs[name] = VersionSpec(path=str(path), fingerprint=sources.fingerprint(path), **options)

    async def start(self, services: Services) -> None:
        if self._set_up:
            services.fleet.examiners.insert(0, self._wait_for_set_up)
        for name in self._specs:
            # On PostgreSQL other nodes may be serving it, and must go on while this one loads.
            await self._register(services, name, is_tried_again=services.database.is_sqlite)
        await services.fleet.refresh()

    async def attend(self, services: Services, url: str, admin_token: str) -> None:
        """Raises if an agent cannot be loaded, unless an edit may yet mend it."""
        if not self._is_demo:
            await web_links.print_console(services, url, admin_token, _command())
        if self._set_up:
            await asyncio.to_thread(self._set_up, url, admin_token)
            self._is_set_up.set()
        await asyncio.gather(*(self._attend(services, url, admin_token, name) for name in self._specs))

    async def _wait_for_set_up(self, *_: object) -> None:
        """The workers load meanwhile, but no version is ready before its resources are."""
        await self._is_set_up.wait()

    async def _attend(self, services: Services, url: str, admin_token: str, name: str) -> None:
        if await self._has_loaded(services, name):
            print(f"\n{name} is ready at {url}/serving-endpoints/{name}/invocations")
            print(f"  Talk to it from another terminal: {_command()} chat {name}", flush=True)
            if self._is_demo:
                await web_links.print_console(services, url, admin_token, _command())
                await web_links.print_agent(services, url, name, _command())
            if self._opens_browser:
                await web_links.open_playground(services, url, admin_token, name)
        elif not self._reload:
            raise RoadsteadError(Code.AGENT_FAILED, f"{name} could not be loaded; the cause is above.")
        if self._reload:
            async with asyncio.TaskGroup() as reports:
                on_edit = functools.partial(self._on_edit, services, name, reports)
                await follow_edits(Path(self._specs[name].path or ""), on_edit)

    async def _on_edit(self, services: Services, name: str, reports: asyncio.TaskGroup) -> None:
        spec = self._specs[name]
        fingerprint = await asyncio.to_thread(sources.fingerprint, Path(spec.path or ""))
        if fingerprint != spec.fingerprint:
            self._specs[name] = spec.model_copy(update={"fingerprint": fingerprint})
            await self._register(services, name, is_tried_again=False)
            await services.fleet.refresh()
            # Not awaited, so that the next edit can mend one that hangs at load.
            reports.create_task(self._report(services, name, self._versions[name]))

    async def _report(self, services: Services, name: str, version_id: str) -> None:
        if version := await services.fleet.settled(name, version_id):
            is_ready = version.state is State.READY
            print(
                f"{name} is reloaded." if is_ready else f"{name} keeps serving what it did before.",
                flush=True,
            )

    async def _register(self, services: Services, name: str, *, is_tried_again: bool) -> None:
        spec = self._specs[name]
        version = await write_alone(
            services.database,
            lambda connection: rollout.serve_in_place(
                connection, name, spec, ADMIN, is_tried_again=is_tried_again
            ),
        )
        self._versions[name] = version.id
        services.fleet.named.add(version.id)

    async def _has_loaded(self, services: Services, name: str) -> bool:
        version = await services.fleet.settled(name, self._versions[name])
        if version is None or version.state is not State.READY:
            return version is None
        try:
            await services.fleet.pool(version).acquire()
        except RoadsteadError as error:
            return error.code is Code.REQUEST_LIMIT_EXCEEDED
        return True


def _command() -> str:
    """How to call this installation from another terminal, which may not have it on its PATH."""
    program = sys.argv[0]
    return program if program.endswith("roadstead") and shutil.which("roadstead") != program else "roadstead"
