"""Files that never change, addressed by the SHA-256 of their content."""

import asyncio
import os
import re
import shutil
import tempfile
from pathlib import Path

from roadstead.core.errors import bad_request, not_found


class Blobs:
    """Callers see only digests and local files, so a remote store can stand behind the same three methods."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def has(self, digest: str) -> bool:
        return await asyncio.to_thread(self._path(digest).is_file)

    async def put(self, digest: str, file: Path) -> None:
        """Takes over `file`, whose digest the caller has checked. Once this returns it survives a power cut."""
        await asyncio.to_thread(self._put, self._path(digest), file)

    async def fetch(self, digest: str) -> Path:
        """A local file, to be read only."""
        if not await self.has(digest):
            raise not_found(f"The server has no bundle {digest}. Deploy the agent again.")
        return self._path(digest)

    def _path(self, digest: str) -> Path:
        if not re.fullmatch(r"[0-9a-f]{64}", digest):
            raise bad_request("A bundle's digest is its SHA-256, as 64 lower-case hex digits.", "bundle")
        return self._folder / digest

    def _put(self, target: Path, file: Path) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        # From another file system a move is a copy, which must not be seen half done.
        with tempfile.TemporaryDirectory(prefix=".arriving-", dir=self._folder) as scratch:
            staged = Path(scratch) / target.name
            shutil.move(file, staged)
            _sync(staged)
            staged.replace(target)
        _sync(self._folder)
        _sync(self._folder.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
