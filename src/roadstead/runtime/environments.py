"""Picks the interpreter for an agent: the server's own if it will do, else a cached environment.

An environment is built in place by whoever holds its lock file, and counts only once it has its marker.
The marker's time is when it was last needed, and a note in it names each source that it was given to.
"""

import asyncio
import contextlib
import fcntl
import hashlib
import importlib.metadata
import json
import os
import platform
import shutil
import sys
import time
from collections.abc import AsyncIterator, Collection, Mapping
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from roadstead.bundles import barred, requirements
from roadstead.bundles.layout import digest_of, normal
from roadstead.bundles.requirements import Requirements
from roadstead.core.errors import bad_request
from roadstead.runtime.builder import SERVER_PYTHON, Builder
from roadstead.runtime.logs import Log

BUILD_SECONDS = 3600
_MARKER = "roadstead-ready"
_NOTE = "roadstead-used-by-"


async def python_for(source: Path, cache: Path, log: Log, variables: Mapping[str, str] | None = None) -> str:
    """`variables` fill in the `${NAME}`s of the requirements, such as an index's token."""
    wanted = await asyncio.to_thread(requirements.read, source)
    for need in wanted.needs:
        if need.name in barred.REPLACEMENTS:
            raise barred.refusal(need.name)
    lack = await asyncio.to_thread(_what_the_server_lacks, wanted)
    if lack is None:
        log.note("The server's own Python meets the agent's requirements.")
        await asyncio.to_thread(_note_use, source, cache, None)
        return sys.executable
    log.note(f"The agent needs its own environment, for {requirements.without_credentials(lack)}.")
    used = {name: value for name, value in (variables or {}).items() if name in wanted.variables}
    folder = normal(cache) / await asyncio.to_thread(_key, wanted, used)
    async with _locked(folder.with_suffix(".lock"), log) as lock:
        if (folder / _MARKER).exists() and (folder / "bin" / "python").exists():
            log.note("It was built before.")
        else:
            await _build(Builder(wanted, folder, log, used, lock), folder)
            log.note("The environment is ready.")
        await asyncio.to_thread(_note_use, source, cache, folder)
    return str(folder / "bin" / "python")


def collect(cache: Path, running: Collection[str], after_seconds: float) -> None:
    """Deletes the environments that no source on this machine, and no running interpreter, has needed lately."""
    for folder in normal(cache).glob("*/"):
        if not folder.with_suffix(".lock").exists():
            continue
        with folder.with_suffix(".lock").open("w") as lock:
            if not _try_lock(lock.fileno()):
                continue
            marker = folder / _MARKER
            sources = (Path(os.fsdecode(note.read_bytes())) for note in folder.glob(f"{_NOTE}*"))
            if str(folder / "bin" / "python") in running or any(map(Path.exists, sources)):
                with contextlib.suppress(FileNotFoundError):
                    os.utime(marker)
            elif (marker if marker.exists() else folder).stat().st_mtime < time.time() - after_seconds:
                # First, so that one which is only half deleted is built again.
                marker.unlink(missing_ok=True)
                shutil.rmtree(folder, ignore_errors=True)


def _note_use(source: Path, cache: Path, folder: Path | None) -> None:
    path = os.fsencode(source.absolute())
    name = _NOTE + hashlib.sha256(path).hexdigest()[:24]
    # A source that is served in place may have had other requirements before.
    for earlier in cache.glob(f"*/{name}"):
        earlier.unlink(missing_ok=True)
    if folder is not None:
        (folder / name).write_bytes(path)
        (folder / _MARKER).touch()


async def _build(builder: Builder, folder: Path) -> None:
    try:
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
        async with asyncio.timeout(BUILD_SECONDS):
            await builder.build()
        (folder / _MARKER).touch()
    except BaseException as error:
        # Not on a thread: the lock must not be let go before this is over, even if cancelled again.
        shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, TimeoutError):
            raise bad_request(f"The agent's environment was not built within {BUILD_SECONDS} s.") from None
        raise


@contextlib.asynccontextmanager
async def _locked(path: Path, log: Log) -> AsyncIterator[int]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        if not _try_lock(file.fileno()):
            log.note("Waiting for another build of the same environment.")
            while not _try_lock(file.fileno()):  # noqa: ASYNC110 (the holder may be another process)
                await asyncio.sleep(0.1)
        try:
            yield file.fileno()
        finally:
            # Explicitly, in case a process that the build started still has the file open.
            fcntl.flock(file, fcntl.LOCK_UN)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _key(wanted: Requirements, variables: Mapping[str, str]) -> str:
    parts = [
        [SERVER_PYTHON, str(wanted.python), wanted.saved_with, wanted.is_pickled, wanted.counts_on_roadstead],
        sorted(need.line for need in wanted.needs),
        sorted(need.line for need in wanted.constraints),
        wanted.options,
        sorted(variables.items()),
        sorted((str(file.relative_to(wanted.root)), digest_of(file)) for file in wanted.local_files),
    ]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


def _what_the_server_lacks(wanted: Requirements) -> str | None:
    if wanted.is_pickled and wanted.saved_with not in (None, SERVER_PYTHON):
        return f"Python {wanted.saved_with}"
    if not wanted.python.contains(platform.python_version(), prereleases=True):
        return f"Python {wanted.python}"
    for need in wanted.needs:
        if need.requirement is None or not _is_met(need.requirement, set()):
            return need.line.partition(" --")[0].strip()
    for need in wanted.constraints:
        if need.requirement and _installed(need.requirement) and not _is_met(need.requirement, set()):
            return need.line
    return None


def _is_met(requirement: Requirement, seen: set[str], extra: str = "") -> bool:
    if str(requirement) in seen or (requirement.marker and not requirement.marker.evaluate({"extra": extra})):
        return True
    seen.add(str(requirement))
    found = _installed(requirement)
    if requirement.url or not found or not requirement.specifier.contains(found.version, prereleases=True):
        return False
    # What an installed package always needs came with it; what its extras need may not have.
    return all(
        _is_met(Requirement(line), seen, wanted_extra)
        for wanted_extra in requirement.extras
        for line in found.requires or ()
    )


def _installed(requirement: Requirement) -> importlib.metadata.Distribution | None:
    names = [requirement.name]
    if canonicalize_name(requirement.name) == "mlflow":
        # MLflow pins itself in every model. The skinny package is the same code without the tracking
        # server's dependencies, and a model that uses one of those has it listed separately.
        names.append("mlflow-skinny")
    for name in names:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            return importlib.metadata.distribution(name)
    return None
