"""Run an admin's query. The text is never parsed here: the database decides what counts as reading.

A query gets a thread and a connection of its own, so it cannot hold up the server's reads or leave anything
behind. The event loop keeps the time, and interrupts that connection when it is up or the caller has gone.
"""

import asyncio
import math
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from threading import Thread
from typing import Any

from roadstead.core.errors import bad_request
from roadstead.core.jsonio import dumps
from roadstead.store.database import Database, first_line
from roadstead.store.turns import UNSTORABLE

MAX_BYTES = 128 * 2**20
ONLY_SELECT = "Only a single SELECT can be run."
SQLITE_READS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
SQLITE_SCHEMA_PRAGMAS = {"table_list", "table_info", "table_xinfo", "index_list", "index_info"}
# A superuser's functions can write files even in a read-only transaction, so that role is put aside.
# The search path is pinned first, because its "$user" follows the role.
POSTGRES_SETUP = (
    "SET LOCAL TIME ZONE 'UTC'",
    "SELECT set_config('search_path', string_agg(quote_ident(name), ','), true)"
    " FROM unnest(current_schemas(false)) AS name",
    "SELECT set_config('role', 'pg_read_all_data', true) WHERE current_setting('is_superuser') = 'on'",
)


@dataclass(frozen=True, slots=True)
class QueryResult:
    columns: list[str]
    rows: list[list[Any]]


async def run_query(
    database: Database, text: str, *, seconds: float = 30, max_rows: int = 100_000, max_bytes: int = MAX_BYTES
) -> QueryResult:
    if not text.strip():
        raise bad_request("The query is empty.")
    if UNSTORABLE.search(text):
        raise bad_request("The query holds a NUL or a character that is not valid Unicode.")
    query = _Query(text, seconds, max_rows, max_bytes)
    running = asyncio.get_running_loop().run_in_executor(None, query.run, database)
    try:
        await asyncio.wait([running], timeout=seconds)
        if running.done():
            return running.result()
        raise query.too_slow()
    finally:
        await _stop(query, running)


async def _stop(query: "_Query", running: asyncio.Future[QueryResult]) -> None:
    query.stopped = True
    running.add_done_callback(asyncio.Future.exception)
    # Repeated, because an interruption that lands just before the statement starts has no effect.
    while not running.done():
        query.interrupt()
        await asyncio.wait([running], timeout=0.05)


class _Query:
    def __init__(self, text: str, seconds: float, max_rows: int, max_bytes: int):
        self.text = text
        self.seconds = seconds
        self.max_rows = max_rows
        self.max_bytes = max_bytes
        self.stopped = False
        self.interrupt: Callable[[], object] = lambda: None

    def too_slow(self) -> Exception:
        return bad_request(f"The query was stopped at its time limit of {self.seconds:g} seconds.")

    def run(self, database: Database) -> QueryResult:
        with database.disposable_reader() as connection:
            return self._on_sqlite(connection) if database.is_sqlite else self._on_postgres(connection)

    def _on_sqlite(self, connection: sqlite3.Connection) -> QueryResult:
        def interrupt() -> None:
            with suppress(sqlite3.ProgrammingError):  # It has just been closed.
                connection.interrupt()

        self.interrupt = interrupt
        # The file is open read-only. The authorizer adds what that allows: other files, and settings.
        connection.set_authorizer(_authorize)
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 2 * MAX_BYTES)
        try:
            with closing(connection.execute(self.text)) as cursor:
                if cursor.description is None:
                    raise bad_request(ONLY_SELECT)
                return QueryResult([column[0] for column in cursor.description], self._collect(cursor))
        except sqlite3.Error as error:
            denied = getattr(error, "sqlite_errorname", "") in ("SQLITE_AUTH", "SQLITE_READONLY")
            raise bad_request(first_line(error) + (f". {ONLY_SELECT}" if denied else "")) from error

    def _on_postgres(self, connection: Any) -> QueryResult:
        import psycopg

        self.interrupt = _in_background(connection.cancel_safe, psycopg.Error)
        try:
            for statement in POSTGRES_SETUP:
                connection.execute(statement)
            # The database's own limit ends the query even if this process dies.
            connection.execute(f"SET LOCAL statement_timeout = {math.ceil(self.seconds * 1000) + 1000}")
            # Only one SELECT can be declared as a cursor, which rules out COPY, DO, SET and COMMIT. The rows
            # are then streamed, since a FETCH would gather them all before their size could be checked.
            with connection.cursor("query") as declared:
                columns = [column.name for column in declared.execute(self.text).description or ()]
            with closing(connection.cursor().stream(self.text)) as rows:
                return QueryResult(columns, self._collect(rows))
        except psycopg.Error as error:
            hint = f". {ONLY_SELECT}" if isinstance(error, psycopg.errors.SyntaxError) else ""
            raise bad_request(first_line(error) + hint) from error

    def _collect(self, source: Iterable[Sequence[object]]) -> list[list[Any]]:
        rows: list[list[Any]] = []
        size = 0
        for values in source:
            if self.stopped:
                raise self.too_slow()
            if len(rows) == self.max_rows:
                raise bad_request(f"The result has more than {self.max_rows:,} rows. Add a LIMIT or a WHERE.")
            try:
                rows.append([_json_safe(value) for value in values])
                size += len(dumps(rows[-1]))
            except (TypeError, ValueError, RecursionError) as error:
                raise bad_request(f"A value cannot be given as JSON ({error}). Cast it to text.") from error
            if size > self.max_bytes:
                raise bad_request(
                    f"The result is larger than {self.max_bytes:,} bytes. Select fewer rows or columns."
                )
        return rows


def _in_background(call: Callable[[], None], ignored: type[Exception]) -> Callable[[], None]:
    """PostgreSQL is interrupted over a new connection, which the event loop must not wait for."""

    def attempt() -> None:
        with suppress(ignored):
            call()

    return lambda: Thread(target=attempt, daemon=True).start()


def _authorize(action: int, subject: str | None, *_: str | None) -> int:
    allowed = (
        action in SQLITE_READS
        or (action == sqlite3.SQLITE_PRAGMA and (subject or "").lower() in SQLITE_SCHEMA_PRAGMAS)
        # SQLite asks this when a query first uses a table function such as json_each. Nothing is written.
        or (action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master")
    )
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _json_safe(value: object) -> Any:
    match value:
        case None | bool() | str():
            return value
        case int():
            return value if -(2**63) <= value < 2**63 else str(value)
        case float():
            return value if math.isfinite(value) else str(value)
        case Decimal() if value.is_finite() and value.adjusted() < 300:
            return _json_safe(int(value) if value == int(value) else float(value))
        case bytes():
            return value.hex()
        case date() | time():
            return value.isoformat()
        case list() | tuple():
            return [_json_safe(item) for item in value]
        case dict():
            return {key: _json_safe(item) for key, item in value.items()}
        case _:
            return str(value)
