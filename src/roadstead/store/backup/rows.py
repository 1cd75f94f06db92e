"""A table's rows, out of either database and into either, one at a time.

The drivers are used directly: they stream, and they leave a JSON column's text as it is, so that
SQL's NULL and JSON's `null` stay apart.
"""

import base64
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Connection,
    LargeBinary,
    Table,
    Text,
    cast,
    func,
    inspect,
    select,
    sql,
)

Row = list[Any]
_SQLITE_SEQUENCE = sql.table("sqlite_sequence", sql.column("name"), sql.column("seq"))
_NOT_A_NUMBER = re.compile("NaN|Infinity")


def read_rows(connection: Connection, table: Table) -> Iterator[Row]:
    cursor: Any = connection.connection.cursor()
    if connection.dialect.name == "sqlite":
        rows = cursor.execute(str(select(table).compile(connection)))
    else:
        texts = (cast(column, Text) if isinstance(column.type, JSON) else column for column in table.c)
        # In key order, so that the copy lies on disk as rows that were added one by one do.
        query = select(*texts).order_by(*_counters(table))
        rows = cursor.stream(str(query.compile(connection)))
    # SQLite has no booleans, and keeps a JSON number as a number.
    yield from _converted(rows, table.c, {Boolean: bool, JSON: str})


def write_rows(
    connection: Connection, table: Table, names: list[str], rows: Iterable[Row], cleaned: Counter[str]
) -> None:
    """Counts in `cleaned` the values that SQLite held and PostgreSQL would refuse."""

    def without_nul(text: str) -> str:
        if "\0" not in text:
            return text
        cleaned[table.name] += 1
        return text.replace("\0", "\ufffd")

    def without_nan(text: str) -> str:
        found: list[str] = []
        value = json.loads(text, parse_constant=found.append) if _NOT_A_NUMBER.search(text) else None
        if not found:
            return text
        cleaned[table.name] += 1
        return json.dumps(value)

    quote = connection.dialect.identifier_preparer.quote
    target = f"{quote(table.name)} ({', '.join(map(quote, names))})"
    columns = [table.c[name] for name in names]
    cursor: Any = connection.connection.cursor()
    if connection.dialect.name == "sqlite":
        statement = f"INSERT INTO {target} VALUES ({', '.join('?' * len(names))})"
        cursor.executemany(statement, _converted(rows, columns, {LargeBinary: base64.b64decode}))
        return
    changes: Any = {LargeBinary: base64.b64decode, JSON: without_nan, Text: without_nul}
    with cursor.copy(f"COPY {target} FROM STDIN") as copy:
        for row in _converted(rows, columns, changes):
            copy.write_row(row)


def count_rows(connection: Connection, table: Table) -> int:
    return connection.scalar(select(func.count()).select_from(table)) or 0


def read_sequences(connection: Connection, table: Table) -> dict[str, int]:
    """The highest numbers ever given out. Exports and forwards rely on none being given twice."""
    if connection.dialect.name == "sqlite" and inspect(connection).has_table(_SQLITE_SEQUENCE.name):
        last = connection.scalar(select(_SQLITE_SEQUENCE.c.seq).filter_by(name=table.name))
        return {column.name: last for column in _counters(table) if last}
    return {
        column.name: connection.scalar(select(func.pg_sequence_last_value(sequence))) or 0
        for column, sequence in _sequences(connection, table)
    }


def advance_sequences(connection: Connection, table: Table, given_out: dict[str, int]) -> None:
    """Never backwards: that would outlast a rollback."""
    here = read_sequences(connection, table)
    if connection.dialect.name == "sqlite" and (last := max([*here.values(), *given_out.values(), 0])):
        connection.execute(_SQLITE_SEQUENCE.delete().filter_by(name=table.name))
        connection.execute(_SQLITE_SEQUENCE.insert().values(name=table.name, seq=last))
    for column, sequence in _sequences(connection, table):
        highest = connection.scalar(select(func.max(column))) or 0
        if last := max(highest, here[column.name], given_out.get(column.name, 0)):
            connection.execute(select(func.setval(sequence, last)))


def _counters(table: Table) -> list[Column[Any]]:
    return [] if table.autoincrement_column is None else [table.autoincrement_column]


def _sequences(connection: Connection, table: Table) -> Iterator[tuple[Column[Any], Any]]:
    for column in _counters(table) if connection.dialect.name == "postgresql" else ():
        sequence = func.pg_get_serial_sequence(table.name, column.name)
        if connection.scalar(select(sequence)):
            yield column, sequence


def _converted(
    rows: Iterable[Sequence[Any]], columns: Iterable[Column[Any]], changes: dict[type, Callable[[Any], Any]]
) -> Iterator[Row]:
    steps = [
        (place, change)
        for place, column in enumerate(columns)
        for kind, change in changes.items()
        if isinstance(column.type, kind)
    ]
    for row in map(list, rows):
        for place, change in steps:
            if row[place] is not None:
                row[place] = change(row[place])
        yield row
