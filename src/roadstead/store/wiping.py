"""Clears deleted rows' last bytes out of SQLite's files, a slice at a time, while turns go on.

`secure_delete` zeroes a deleted row, but not the copy that it left when its page was rearranged earlier. That
copy lies in the page's unallocated region, between the cell pointers and the cells, which SQLite never reads
(sqlite.org/fileformat.html, "B-tree Pages"). No statement reaches it except VACUUM, which stops all writing
until the whole file is rewritten. So the region is zeroed in the file itself.

That is done only while the write lock is held and the whole log has been copied into the file. Then nothing
else can change the file. A page means the same before and after, so a reader or a crash may come at any point.
"""

import asyncio
import logging
import os
import sqlite3
import struct
import time
from collections.abc import Iterable
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from sqlalchemy import Connection

from roadstead.store.database import LOCK_WAIT_SECONDS, Database, first_line

logger = logging.getLogger(__name__)

POSTGRESQL_KEEPS = (
    "PostgreSQL's own files, log and replicas, which hold deleted rows until it reuses their space."
)
SLICE_BYTES = 8 * 2**20
# By a b-tree page's first byte. Every other page begins with a page's number, or is zeros.
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
# From here a page's number could begin with one of those bytes.
_MOST_PAGES = 2**25
_LOG_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24
_READERS_SECONDS = 0.05
_one_at_a_time: WeakKeyDictionary[Database, asyncio.Lock] = WeakKeyDictionary()


async def wipe(database: Database) -> str | None:
    """Says where deleted bytes may be left, if anywhere."""
    if not database.is_sqlite:
        return POSTGRESQL_KEEPS
    try:
        async with _one_at_a_time.setdefault(database, asyncio.Lock()):
            if await _wipe_pages(database) and await database.empty_log():
                return None
        return "SQLite's files, which a long read or a backup is using. Erase again when that has ended."
    except Exception as error:
        logger.warning("SQLite's files could not be wiped: %s", first_line(error))
        return f"SQLite's files, which could not be wiped ({first_line(error)}). Erase again."


async def _wipe_pages(database: Database) -> bool:
    file = await database.write(_File)
    if not file.has_plain_pages:
        await database.rewrite_file()
        return True
    # A live write can give a page that is still to be wiped the number of one that has been. The log names
    # such pages, so it must not start afresh between two slices.
    await database.write(partial(_pragma, "wal_autocheckpoint = 0"))
    try:
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while not file.is_wiped and time.monotonic() < deadline:
            await asyncio.to_thread(file.read_ahead)
            started = time.monotonic()
            if await database.write(file.wipe_slice):
                deadline = time.monotonic() + LOCK_WAIT_SECONDS
            # Live turns get the writer at least half of the time.
            await asyncio.sleep(time.monotonic() - started)
    finally:
        await asyncio.shield(
            database.write(partial(_pragma, f"wal_autocheckpoint = {file.usual_checkpoint}"))
        )
    await asyncio.to_thread(os.fsync, file.handle)
    return file.is_wiped


class _File:
    def __init__(self, connection: Connection) -> None:
        self._path = Path(connection.exec_driver_sql("PRAGMA database_list").all()[0].file)
        self._page_bytes = _pragma("page_size", connection)
        # The first page holds only the schema.
        self._next_page = 2
        self.handle = _handle(self._path, self._path.stat().st_ino)
        self.usual_checkpoint = _pragma("wal_autocheckpoint", connection)
        self.has_plain_pages = _has_plain_pages(connection)
        self.is_wiped = False

    def read_ahead(self) -> None:
        """So that no turn waits for the disk."""
        os.pread(self.handle, SLICE_BYTES, (self._next_page - 1) * self._page_bytes)

    def wipe_slice(self, connection: Connection) -> bool:
        """False if a reader kept part of the log out of the file."""
        if not _has_plain_pages(connection) or (frames := self._checkpoint()) is None:
            return False
        last = _pragma("page_count", connection)
        end = min(self._next_page + SLICE_BYTES // self._page_bytes, last + 1)
        self._wipe(number for number in self._logged_pages(frames) if 1 < number < self._next_page)
        self._wipe(range(self._next_page, end))
        # No connection may write a page back as it remembers it. The others forget theirs after any change.
        _pragma("shrink_memory", connection)
        _pragma(f"user_version = {_pragma('user_version', connection)}", connection)
        self._next_page, self.is_wiped = end, end > last
        return True

    def _checkpoint(self) -> int | None:
        """How many frames the log has, once all are in the file. The lock's own holder may not ask for that."""
        deadline = time.monotonic() + _READERS_SECONDS
        with closing(sqlite3.connect(self._path)) as other:
            other.execute("PRAGMA synchronous = FULL")
            other.execute("PRAGMA fullfsync = ON")
            while True:
                is_busy, frames, copied = other.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
                if not is_busy and frames == copied >= 0:
                    return int(frames)
                if time.monotonic() > deadline:
                    return None
                time.sleep(0.002)

    def _logged_pages(self, frames: int) -> set[int]:
        step = _FRAME_HEADER_BYTES + self._page_bytes
        with Path(f"{self._path}-wal").open("rb") as log:
            places = range(_LOG_HEADER_BYTES, _LOG_HEADER_BYTES + frames * step, step)
            return {int.from_bytes(os.pread(log.fileno(), 4, place)) for place in places}

    def _wipe(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            place = (number - 1) * self._page_bytes
            page = os.pread(self.handle, self._page_bytes, place)
            if page and (header_bytes := _HEADER_BYTES.get(page[0])):
                cells, cells_start = struct.unpack_from(">HH", page, 3)
                start = header_bytes + 2 * cells
                unused = page[start : cells_start or 2**16]
                if unused != (zeros := bytes(len(unused))):
                    os.pwrite(self.handle, zeros, place + start)


def _has_plain_pages(connection: Connection) -> bool:
    """Whether a page's first byte tells its kind. Auto-vacuum adds a kind of page for which it does not."""
    return bool(_pragma("page_count", connection) < _MOST_PAGES and not _pragma("auto_vacuum", connection))


@cache
def _handle(path: Path, _inode: int) -> int:
    """Never closed, since that would release every lock that this process's connections hold on the file."""
    return os.open(path, os.O_RDWR)


def _pragma(words: str, connection: Connection) -> Any:
    result = connection.exec_driver_sql(f"PRAGMA {words}")
    return result.scalar() if result.returns_rows else None
