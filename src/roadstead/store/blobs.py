"""Bundles: files that never change, addressed by the SHA-256 of their content."""

import asyncio
import hashlib
import logging
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from roadstead.core.errors import Code, RoadsteadError, bad_request, not_found
from roadstead.store.storage import BUNDLES
from roadstead.store.storage_settings import StorageSettings

T = TypeVar("T")

logger = logging.getLogger(__name__)


class Blobs:
    def __init__(self, default_folder: Path) -> None:
        """The folder is used unless ROADSTEAD_STORAGE names another place."""
        self.storage = StorageSettings().open(default_folder)
        # Storage that hangs must not take the threads that running agents need.
        self._threads = ThreadPoolExecutor(8, "storage")

    async def has(self, digest: str) -> bool:
        return await self.run(self.storage.has, _key(digest))

    async def put(self, digest: str, file: Path) -> None:
        """The caller has checked the file's digest. Once this returns it survives a power cut."""
        await self.run(self._put, _key(digest), file)

    async def fetch(self, digest: str, target: Path) -> None:
        if not await self.has(digest):
            raise not_found(
                f"The server's storage has no bundle {digest}. Give every node the same ROADSTEAD_STORAGE, "
                "or deploy the agent again."
            )
        await self.run(self._fetch, digest, target)

    async def run(self, step: Callable[..., T], *arguments: Any) -> T:
        """Does something that waits for the storage."""
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, step, *arguments)
        except RoadsteadError as error:
            logger.warning("%s %s", error.message, error.detail or "")
            raise

    def _put(self, key: str, file: Path) -> None:
        with file.open("rb") as source:
            self.storage.write(key, source)

    def _fetch(self, digest: str, target: Path) -> None:
        received = hashlib.sha256()
        with target.open("wb") as file:
            for piece in self.storage.read(_key(digest)):
                received.update(piece)
                file.write(piece)
        if received.hexdigest() != digest:
            raise RoadsteadError(
                Code.INTERNAL_ERROR,
                f"The stored file {_key(digest)} is damaged. Remove it from the storage, and deploy again.",
            )


def _key(digest: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{64}", digest):
        raise bad_request("A bundle's digest is its SHA-256, as 64 lower-case hex digits.", "bundle")
    return f"{BUNDLES}/{digest}"
