"""The one way into SQLite or PostgreSQL.

One thread does all of a process's writing, in the order asked. Reads run on other threads, over connections
that the database itself keeps read-only. A `Connection` never leaves the function that it is handed to.
The threads bound the number of connections, so the pools do not, and nothing waits for one.
"""

import asyncio
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Engine, QueuePool, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from roadstead.core.errors import Code, RoadsteadError, bad_request, needs_extra
from roadstead.store.migrations import upgrade

T = TypeVar("T")

READERS = 4
LOCK_WAIT_SECONDS = 30
STALL_SECONDS = 15
URL_FORMS = "Use sqlite:///PATH or postgresql://USER:PASSWORD@HOST/NAME."
# Without these, a host that vanishes would hold the writer for many minutes. The URL may override them.
POSTGRES_DEFAULTS = {
    "connect_timeout": "10",
    "tcp_user_timeout": "30000",
    "keepalives_idle": "15",
    "application_name": "roadstead",
}


class Database:
    def __init__(self, url: str):
        parsed = _parse(url)
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        # The query string is left out because it can hold a password too.
        self.label = parsed.set(drivername=parsed.get_backend_name(), query={}).render_as_string()
        make_engine = _sqlite_engine if self.is_sqlite else _postgres_engine
        self._writing = make_engine(parsed, read_only=False)
        self._reading = make_engine(parsed, read_only=True)
        self._writer = ThreadPoolExecutor(1, "database-writer")
        self._readers = ThreadPoolExecutor(READERS, "database-reader")

    def limit_stalls(self) -> None:
        """For a node, before its first write. Frozen or cut off, it would hold locks that all the others need."""
        if not self.is_sqlite:
            event.listen(self._writing, "connect", _end_stalled_transactions)

    def migrate(self) -> None:
        """Bring the schema up to date. Several processes may do so at once."""
        try:
            self._writer.submit(self._write, upgrade.to_head).result()
        except DBAPIError as error:
            message = f"The database {self.label} could not be set up: {first_line(error)}"
            raise RoadsteadError(Code.INTERNAL_ERROR, message) from error
        except RoadsteadError as error:
            # Whoever starts the server may see where the database is; a caller may not.
            raise RoadsteadError(error.code, f"{error.message} {error.detail or ''}".strip()) from error

    async def write(self, fn: Callable[[Connection], T]) -> T:
        """Run `fn` in one transaction, which is on disk when this returns and rolled back if `fn` raises."""
        return await asyncio.get_running_loop().run_in_executor(self._writer, self._write, fn)

    async def read(self, fn: Callable[[Connection], T]) -> T:
        """Run `fn` on one snapshot, which holds every write that has returned."""
        return await asyncio.get_running_loop().run_in_executor(self._readers, self._read, fn)

    async def rewrite_file(self) -> None:
        """For SQLite, whose `secure_delete` misses the copies left by rows that moved. Writes wait meanwhile."""
        await asyncio.get_running_loop().run_in_executor(self._writer, self._vacuum)

    async def empty_log(self) -> bool:
        """For SQLite, whose log holds pages as they were. False if a reader still needs them."""
        loop, deadline = asyncio.get_running_loop(), time.monotonic() + LOCK_WAIT_SECONDS
        while not await loop.run_in_executor(self._writer, self._checkpoint):
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(0.2)
        return True

    @contextmanager
    def disposable_reader(self) -> Iterator[Any]:
        """A read-only connection of the driver's own that is never reused, so it may be left in any state."""
        with self._connect(self._reading) as connection:
            try:
                yield connection.connection.driver_connection
            finally:
                connection.invalidate()

    def close(self) -> None:
        """Finish the work already asked for, then disconnect."""
        self._readers.shutdown()
        self._writer.shutdown()
        # The writer goes last: only it can fold SQLite's log back into the main file.
        self._reading.dispose()
        self._writing.dispose()

    def _write(self, fn: Callable[[Connection], T]) -> T:
        return self._transact(self._writing, "BEGIN IMMEDIATE", fn)

    def _read(self, fn: Callable[[Connection], T]) -> T:
        return self._transact(self._reading, "BEGIN", fn)

    def _vacuum(self) -> None:
        with self._connect(self._writing) as connection:
            connection.exec_driver_sql("VACUUM")

    def _checkpoint(self) -> bool:
        with self._connect(self._writing) as connection:
            # Turns wait behind this, so it gives way to a long read and is tried again.
            connection.exec_driver_sql("PRAGMA busy_timeout = 50").close()
            try:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {LOCK_WAIT_SECONDS * 1000}").close()

    def _transact(self, engine: Engine, sqlite_begin: str, fn: Callable[[Connection], T]) -> T:
        try:
            with self._connect(engine) as connection, connection.begin():
                if self.is_sqlite:
                    connection.exec_driver_sql(sqlite_begin)
                return fn(connection)
        except DBAPIError as error:
            if error.connection_invalidated or _is_busy(error.orig):
                raise self._unavailable(error) from error
            raise

    def _connect(self, engine: Engine) -> Connection:
        try:
            return engine.connect()
        except (DBAPIError, OSError) as error:
            raise self._unavailable(error) from error

    def _unavailable(self, error: Exception) -> RoadsteadError:
        detail = f"{self.label}: {first_line(error)}"
        return RoadsteadError(Code.TEMPORARILY_UNAVAILABLE, "The database cannot be reached.", detail=detail)


def first_line(error: BaseException) -> str:
    """The database's own words, without the statement or the values that follow them."""
    cause = error.orig if isinstance(error, DBAPIError) else error
    return str(cause).partition("\n")[0][:500] or type(cause).__name__


def _parse(text: str) -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise bad_request(f"The database URL cannot be read. {URL_FORMS}") from None
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        if "@" in f"{url.host}{url.database}":
            # The rest of the password has been taken for the host, which errors would print.
            raise bad_request("Write an @ in the database's password as %40.")
        query = {**POSTGRES_DEFAULTS, **url.query, "client_encoding": "utf8"}
        return url.set(drivername="postgresql+psycopg", query=query)
    if url.drivername not in ("sqlite", "sqlite+pysqlite"):
        raise bad_request(f"Roadstead cannot use a {url.drivername} database. {URL_FORMS}")
    if url.database in (None, "", ":memory:"):
        raise bad_request(f"A SQLite database must be a file, or turns would be lost. {URL_FORMS}")
    return url


def _postgres_engine(url: URL, *, read_only: bool) -> Engine:
    options = {"postgresql_readonly": True, "isolation_level": "REPEATABLE READ"} if read_only else {}
    try:
        engine = create_engine(
            url, pool_pre_ping=True, max_overflow=-1, hide_parameters=True, execution_options=options
        )
    except ImportError as error:
        raise needs_extra("PostgreSQL", "postgres") from error
    if not read_only:
        event.listen(engine, "connect", _insist_on_durable_commits)
    return engine


def _insist_on_durable_commits(connection: Any, _record: object) -> None:
    connection.execute(
        "SELECT set_config('synchronous_commit', 'on', false)"
        " WHERE current_setting('synchronous_commit') = 'off'"
    )
    connection.commit()


def _end_stalled_transactions(connection: Any, _record: object) -> None:
    connection.execute(f"SET idle_in_transaction_session_timeout = '{STALL_SECONDS}s'")
    connection.commit()


def _sqlite_engine(url: URL, *, read_only: bool) -> Engine:
    path = Path(url.database or "").absolute()
    return create_engine(
        "sqlite://",
        creator=lambda: _open_sqlite(path, "ro") if read_only else _open_sqlite_writer(path),
        poolclass=QueuePool,
        max_overflow=-1,
        hide_parameters=True,
    )


def _open_sqlite(path: Path, mode: str) -> sqlite3.Connection:
    return sqlite3.connect(
        f"{path.as_uri()}?mode={mode}",
        uri=True,
        timeout=LOCK_WAIT_SECONDS,
        isolation_level=None,
        check_same_thread=False,
        cached_statements=256,
    )


def _open_sqlite_writer(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # SQLite gives its side files the mode of this one. An existing file must not be opened here: closing it
    # would release the locks that this process's other connections hold.
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    connection = _open_sqlite(path, "rw")
    try:
        _switch_to_wal(connection)
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA fullfsync = ON")  # On macOS a plain fsync stops at the drive's cache.
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute(f"PRAGMA journal_size_limit = {64 * 2**20}")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    # When two processes switch a new file at once, SQLite fails one of them instead of making it wait.
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not _is_busy(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _is_busy(error: BaseException | None) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
