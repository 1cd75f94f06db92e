"""One server process, from start to stop: where its parts are made and joined."""

import asyncio
import contextlib
import functools
import hmac
import os
import resource
import secrets
import socket
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path
from typing import Any

import pydantic
import uvloop

from roadstead import discovery
from roadstead.auth.directory import Directory, new_token
from roadstead.cli import memory
from roadstead.cli.locks import sole_use
from roadstead.cli.named import NamedAgents
from roadstead.core.errors import bad_request
from roadstead.core.items import without_nulls
from roadstead.core.specs import invalid_field
from roadstead.resources.models.calls import Models
from roadstead.runtime.launch import Launcher
from roadstead.serving.credentials import Credentials
from roadstead.serving.fleet import Fleet
from roadstead.serving.invoke import Invoker
from roadstead.serving.rehearsal import rehearse
from roadstead.serving.runs import Runs
from roadstead.serving.services import Services
from roadstead.serving.settings import Settings
from roadstead.store import same_key
from roadstead.store.blobs import Blobs
from roadstead.store.counters import Counters
from roadstead.store.database import Database
from roadstead.store.secrets import Vault
from roadstead.store.turns import TurnLog
from roadstead.upkeep.logs import configure_logs


def load_settings(**given: Any) -> Settings:
    try:
        return Settings(**without_nulls(given))
    except pydantic.ValidationError as error:
        raise invalid_field(error) from None


def run(settings: Settings, sources: Sequence[str], **options: Any) -> None:
    configure_logs()
    _allow_many_connections()
    with _alone_with(settings), _listen(settings) as listener:
        try:
            agents = NamedAgents(sources, settings.data, **options)
        except pydantic.ValidationError as error:
            raise invalid_field(error) from None
        uvloop.run(_serve(settings, listener, agents))


async def _serve(settings: Settings, listener: socket.socket, agents: NamedAgents) -> None:
    token_file = settings.data / "admin-token"
    admin_token = settings.admin_token or _admin_token(settings, token_file)
    url = _url(listener)
    agents_listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    async with _services(settings, _url(agents_listener)) as services:
        await services.directory.set_admin_token(admin_token)
        await agents.start(services)
        # The workers load while the web framework is imported.
        http = await asyncio.to_thread(_http_server, services)
        memory.after_loading()
        with discovery.announce(url, admin_token):
            print(f"Roadstead is listening on {url}")
            print(
                f"The admin token is in {'ROADSTEAD_ADMIN_TOKEN' if settings.admin_token else token_file}",
                flush=True,
            )
            attending = asyncio.create_task(agents.attend(services, url, admin_token))
            attending.add_done_callback(
                lambda task: task.cancelled() or task.exception() is None or http.stop()
            )
            await http.serve_until_stopped(listener, agents_listener)
            if not attending.cancel():
                attending.result()


def _http_server(services: Services) -> Any:
    from roadstead.server.process import HttpServer

    return HttpServer(services)


@contextlib.asynccontextmanager
async def _services(settings: Settings, url_for_agents: str) -> AsyncIterator[Services]:
    async with contextlib.AsyncExitStack() as stack:
        database = Database(settings.database_url)
        stack.callback(database.close)
        database.limit_stalls()
        database.migrate()
        turn_log = TurnLog(database)
        stack.push_async_callback(turn_log.close)
        key = settings.secret_key or _kept_secret(settings.data / "secret-key", secrets.token_urlsafe(32))
        await stack.enter_async_context(same_key.checked(database, key))
        vault = Vault(key)
        blobs = Blobs(settings.data.absolute() / "storage")
        launcher = Launcher(settings.data.absolute(), vault, blobs)
        directory = Directory(database)
        credentials = Credentials(directory, url_for_agents, settings.credential_seconds)
        fleet = Fleet(database, launcher, credentials, settings)
        stack.push_async_callback(fleet.close)
        counters, models = Counters(database), Models(vault)
        stack.push_async_callback(models.close)
        invoker = Invoker(fleet, credentials, turn_log, counters, models.call, settings.turn_seconds)
        runs = await stack.enter_async_context(Runs(database))
        fleet.examiners.append(functools.partial(rehearse, invoker))
        yield Services(
            settings=settings,
            database=database,
            vault=vault,
            blobs=blobs,
            directory=directory,
            credentials=credentials,
            launcher=launcher,
            fleet=fleet,
            turn_log=turn_log,
            counters=counters,
            invoker=invoker,
            runs=runs,
        )


@contextlib.contextmanager
def _alone_with(settings: Settings) -> Iterator[None]:
    data, file = settings.data, settings.sqlite_file
    advice = "Stop it, or give this one its own --data. Servers can share only PostgreSQL."
    with contextlib.ExitStack() as stack:
        stack.enter_context(sole_use(data, data / "lock", advice))
        if file is not None:
            stack.enter_context(sole_use(file, file.with_name(f"{file.name}.lock"), advice))
        yield


def _admin_token(settings: Settings, file: Path) -> str:
    if settings.secret_key is None or settings.sqlite_file is not None:
        return _kept_secret(file, new_token())
    # Each node that starts sets the admin's token, so all must come to the same one.
    file.unlink(missing_ok=True)
    return _kept_secret(
        file, "rst_" + hmac.new(settings.secret_key.encode(), b"admin token", "sha256").hexdigest()
    )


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
