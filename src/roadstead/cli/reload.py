"""`serve --reload`: each edit becomes a new version, which replaces the old one only if it loads."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from roadstead.cli import sources
from roadstead.core.errors import RoadsteadError

_POLL_SECONDS = 0.3


async def follow_edits(path: Path, on_edit: Callable[[], Awaitable[None]]) -> None:
    """An agent has a handful of files, so looking at them is cheap, and works on any file system."""
    files, seen = [path], None
    while True:
        if (stamps := _stamps(files)) != seen:
            try:
                files = await asyncio.to_thread(sources.watched_files, path)
                stamps = _stamps(files)
                await on_edit()
            except (RoadsteadError, OSError) as error:
                print(f"{path.name} could not be reloaded: {error}", flush=True)
            seen = stamps
        await asyncio.sleep(_POLL_SECONDS)


def _stamps(files: list[Path]) -> dict[Path, tuple[int, int] | None]:
    # With the folders, so that a module which the agent already imports is noticed when it is created.
    return {path: _stamp(path) for file in files for path in (file, file.parent)}


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
