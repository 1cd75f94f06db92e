"""One server process, from start to stop: where its parts are made and joined."""

import asyncio
import contextlib
import fcntl
import functools
import gc
import logging
import os
import resource
import secrets
import shutil
import socket
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path
from typing import Any

import pydantic
import uvloop

from roadstead import discovery
from roadstead.auth.directory import ADMIN, Directory, new_token
from roadstead.cli import sources
from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.core.items import without_nulls
from roadstead.core.specs import VersionSpec
from roadstead.runtime.launch import Launcher
from roadstead.serving import rollout
from roadstead.serving.fleet import Fleet
from roadstead.serving.invoke import Invoker
from roadstead.serving.services import Services
from roadstead.serving.settings import Settings
from roadstead.store.catalog import State
from roadstead.store.database import Database
from roadstead.store.secrets import Vault
from roadstead.store.turns import TurnLog


@contextlib.contextmanager
def _naming_the_setting() -> Iterator[None]:
    try:
        yield
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise bad_request(f"The setting `{first['loc'][0]}` is wrong: {first['msg']}.") from None


def load_settings(**given: Any) -> Settings:
    with _naming_the_setting():
        return Settings(**without_nulls(given))


def run(settings: Settings, named: Sequence[str], **options: Any) -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    _allow_many_connections()
    with _own_data_folder(settings.data), _listen(settings) as listener:
        specs: dict[str, VersionSpec] = {}
        for source in named:
            name, path = sources.locate(source, settings.data)
            if name in specs:
                raise bad_request(f"Two sources would both be the endpoint {name}. Rename one.")
            with _naming_the_setting():
                specs[name] = VersionSpec(path=str(path), fingerprint=sources.fingerprint(path), **options)
        uvloop.run(_serve(settings, listener, specs))


async def _serve(settings: Settings, listener: socket.socket, specs: dict[str, VersionSpec]) -> None:
    admin_token = settings.admin_token or _kept_secret(settings.data / "admin-token", new_token())
    url = _url(listener)
    async with _services(settings) as services:
        await services.directory.set_admin_token(admin_token)
        versions = {}
        for name, spec in specs.items():
            version = await services.database.write(
                functools.partial(rollout.serve_in_place, name, spec, ADMIN)
            )
            versions[name] = version.id
        services.fleet.named.update(versions.values())
        await services.fleet.refresh()
        # The workers load while the web framework is imported.
        http = await asyncio.to_thread(_http_server, services)
        gc.freeze()
        gc.set_threshold(20_000, 20, 20)
        with discovery.announce(url, admin_token):
            greeting = asyncio.create_task(_greet(services, url, versions))
            greeting.add_done_callback(
                lambda task: task.cancelled() or task.exception() is None or http.stop()
            )
            await http.serve_until_stopped(listener)
            if not greeting.cancel():
                greeting.result()


def _http_server(services: Services) -> Any:
    from roadstead.server.process import HttpServer

    return HttpServer(services)


@contextlib.asynccontextmanager
async def _services(settings: Settings) -> AsyncIterator[Services]:
    async with contextlib.AsyncExitStack() as stack:
        database = Database(settings.database_url)
        stack.callback(database.close)
        database.migrate()
        turn_log = TurnLog(database)
        stack.push_async_callback(turn_log.close)
        vault = Vault(
            settings.secret_key or _kept_secret(settings.data / "secret-key", secrets.token_urlsafe(32))
        )
        launcher = Launcher(settings.data.absolute(), vault)
        fleet = Fleet(database, launcher, settings)
        stack.push_async_callback(fleet.close)
        yield Services(
            settings=settings,
            database=database,
            vault=vault,
            directory=Directory(database),
            launcher=launcher,
            fleet=fleet,
            turn_log=turn_log,
            invoker=Invoker(fleet, turn_log, settings.turn_seconds),
        )


async def _greet(services: Services, url: str, versions: dict[str, str]) -> None:
    token_file = services.settings.data / "admin-token"
    print(f"Roadstead is listening on {url}", flush=True)
    print(
        f"The admin token is in {'ROADSTEAD_ADMIN_TOKEN' if services.settings.admin_token else token_file}",
        flush=True,
    )
    for name, version_id in versions.items():
        version = await services.fleet.settled(name, version_id)
        if version is not None and version.state is State.FAILED:
            raise RoadsteadError(Code.AGENT_FAILED, f"{name} could not be loaded; the cause is above.")
        print(f"\n{name} is ready at {url}/serving-endpoints/{name}/invocations")
        print(f"  Talk to it from another terminal: {_command()} chat {name}", flush=True)


def _command() -> str:
    """How to call this installation from another terminal, which may not have it on its PATH."""

    return (
        "roadstead"
        if shutil.which("roadstead") == sys.argv[0] or not sys.argv[0].endswith("roadstead")
        else sys.argv[0]
    )


@contextlib.contextmanager
def _own_data_folder(data: Path) -> Iterator[None]:
    try:
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (data / "lock").open("w")
    except OSError as error:
        raise bad_request(f"The data folder {data} cannot be used: {error.strerror}.") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise bad_request(
                f"Another server is using {data}. Stop it, or give this one its own --data."
            ) from None
        yield


def _kept_secret(path: Path, new: str) -> str:
    if not path.exists():
        draft = path.with_suffix(".new")
        with os.fdopen(os.open(draft, os.O_CREAT | os.O_TRUNC | os.O_WRONLY, 0o600), "w") as file:
            file.write(new + "\n")
            file.flush()
            os.fsync(file)
        draft.replace(path)
    return path.read_text().strip()


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=4096)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise bad_request(
            f"Cannot listen on {settings.host}:{settings.port}: {cause}. Try another --port."
        ) from None


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _allow_many_connections() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 65536 if hard < 0 else min(hard, 65536)), hard))
