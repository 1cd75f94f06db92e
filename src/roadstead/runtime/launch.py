"""Works out how a version's workers are started."""

import asyncio
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import yaml

from roadstead.bundles.unpack import source_in, unpack
from roadstead.core.access import Access
from roadstead.core.errors import Code, RoadsteadError, bad_request, not_found
from roadstead.runtime.builder import WITHHELD
from roadstead.runtime.environments import python_for
from roadstead.runtime.logs import Log
from roadstead.store.blobs import Blobs
from roadstead.store.catalog import Version
from roadstead.store.secrets import Vault

# What any program needs from its machine.
_BASICS = (
    *("PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR", "LD_LIBRARY_PATH"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "ENABLE_MLFLOW_TRACING"),
)
_FIXED = {
    "ROADSTEAD_WORKER": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "PYTHONUNBUFFERED": "1",
    # Or Databricks' clients would find the credentials of whoever runs the server.
    "DATABRICKS_CONFIG_FILE": os.devnull,
}


class Lease(Protocol):
    """One worker's credentials as its version's service principal."""

    # How long a token lives.
    seconds: float
    variables: dict[str, str]

    def issue(self) -> str: ...
    def end(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Launch:
    python: str
    # A Python file or a saved model's folder.
    source: Path
    env: Mapping[str, str]
    access: Access = field(default_factory=Access)
    lease: Lease | None = None

    def variables(self) -> dict[str, str]:
        if self.lease is None:
            return dict(self.env)
        return with_server(self.env, {**self.lease.variables, "ROADSTEAD_TOKEN": self.lease.issue()})

    @property
    def folder(self) -> Path:
        return self.source if self.source.is_dir() else self.source.parent


def with_server(env: Mapping[str, str], ours: Mapping[str, str]) -> dict[str, str]:
    """Adds ROADSTEAD_URL, ROADSTEAD_TOKEN and the rest of `ours`, and points Databricks' clients there too."""
    variables = {**env, **ours}
    # An agent that was deployed with a workspace's address talks to that, and our token must not go there.
    if "DATABRICKS_HOST" not in env:
        variables.update(DATABRICKS_HOST=ours["ROADSTEAD_URL"], DATABRICKS_TOKEN=ours["ROADSTEAD_TOKEN"])
    return variables


class Launcher:
    def __init__(self, data: Path, vault: Vault, blobs: Blobs) -> None:
        self._data = data
        self._vault = vault
        self._blobs = blobs
        self._pythons: dict[str, str] = {}

    def run_log(self, version: Version) -> Log:
        return Log(self._data / "logs" / version.id / "run.log", echo=version.spec.path is not None)

    def build_log(self, version: Version) -> Log:
        return Log(self._data / "logs" / version.id / "build.log", echo=version.spec.path is not None)

    async def prepare(self, version: Version) -> Launch:
        """Unpacks the bundle and builds the environment, unless that was done before."""
        given = {name: self._vault.unseal(value) for name, value in version.spec.env.items()}
        log = self.build_log(version)
        try:
            source = await self._source(version)
            access = await asyncio.to_thread(_declared, source, version)
            python = self._pythons.get(version.id)
            for notice in access.notices() if python is None else ():
                log.note(notice)
            if python is None or not await asyncio.to_thread(os.path.exists, python):
                python = await python_for(source, self._data / "environments", log, given)
        except RoadsteadError as error:
            # What follows the first line is uv's output, which the log has already.
            log.note(error.message.partition("\n")[0])
            raise
        except OSError as error:
            log.note(message := f"The server could not prepare the agent's files: {error}")
            raise RoadsteadError(Code.INTERNAL_ERROR, message) from error
        self._pythons[version.id] = python
        env = {**self._inherited(version), **given, **_FIXED}
        # So that the agent finds the commands that its requirements installed.
        env["PATH"] = os.pathsep.join([str(Path(python).parent), env.get("PATH", os.defpath)])
        if any(name.lower() in ("http_proxy", "all_proxy") for name in env):
            # Calls to Roadstead carry tokens, and a proxy could not reach this machine's loopback anyway.
            direct = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1"]))
            env.update(no_proxy=direct, NO_PROXY=direct)
        if python != sys.executable and "PYTHONPATH" not in given:
            env.pop("PYTHONPATH", None)
        return Launch(python, source, env, access)

    async def discard(self, version: Version) -> None:
        """Removes a deleted version's unpacked files, once its workers have stopped. Its logs stay."""
        self._pythons.pop(version.id, None)
        await asyncio.to_thread(shutil.rmtree, self._folder(version), ignore_errors=True)

    def erase_logs(self, version_id: str) -> None:
        shutil.rmtree(self._data / "logs" / version_id, ignore_errors=True)

    def _folder(self, version: Version) -> Path:
        # Not shared by versions with one bundle, because agents write into their working directory.
        return self._data / "versions" / version.id

    async def _source(self, version: Version) -> Path:
        spec, folder = version.spec, self._folder(version)
        if spec.bundle is None:
            if spec.path is None or not await asyncio.to_thread(os.path.exists, spec.path):
                raise not_found(f"There is no file or folder {spec.path} any more.")
            return Path(spec.path)
        if folder.exists():
            return source_in(folder)
        with tempfile.TemporaryDirectory(dir=self._data, prefix="download-") as scratch:
            await self._blobs.fetch(spec.bundle, archive := Path(scratch) / "bundle")
            return await asyncio.to_thread(unpack, archive, folder)

    def _inherited(self, version: Version) -> dict[str, str]:
        if version.spec.path is None:
            return {name: os.environ[name] for name in _BASICS if name in os.environ}
        if dropped := sorted(name for name in os.environ if name.startswith("DATABRICKS_")):
            self.run_log(version).note(f"The agent does not inherit {', '.join(dropped)}.")
        return {name: value for name, value in os.environ.items() if not name.upper().startswith(WITHHELD)}


def _declared(source: Path, version: Version) -> Access:
    try:
        mlmodel = yaml.safe_load((source / "MLmodel").read_bytes()) if source.is_dir() else {}
        return Access.declared(mlmodel, version.spec.resources, version.spec.on_behalf_of)
    except (AttributeError, KeyError, TypeError, ValueError, yaml.YAMLError) as error:
        raise bad_request(f"The `resources` or `auth_policy` in MLmodel cannot be read: {error!r}") from error
