"""Each endpoint's inference tables: SQL views with Databricks' column names, and ours after them."""

import hashlib
import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Connection, inspect, select

from roadstead.store.tables import endpoints

# PostgreSQL cuts names at 63 bytes, and `_payload_assessment_logs` takes 24.
LONGEST_PREFIX = 39
HASH_LENGTH = 8


@dataclass(frozen=True)
class Dialect:
    """The expressions that differ between the databases. `{}` stands for the arguments."""

    timestamp: str
    date: str
    json_object: str
    empty_list: str


DIALECTS = {
    "sqlite": Dialect(
        timestamp="strftime('%Y-%m-%d %H:%M:%f', {} / 1000.0, 'unixepoch')",
        date="date({} / 1000, 'unixepoch')",
        json_object="json_object({})",
        empty_list="'[]'",
    ),
    "postgresql": Dialect(
        timestamp="to_timestamp({} / 1000.0)",
        date="CAST(to_timestamp({} / 1000) AT TIME ZONE 'UTC' AS date)",
        json_object="jsonb_build_object({})",
        empty_list="CAST('{}' AS text[])",
    ),
}


def _payload(dialect: Dialect, endpoint: str) -> str:
    columns = {
        "databricks_request_id": "t.id",
        "request_date": dialect.date.format("t.started_at"),
        "client_request_id": "t.client_request_id",
        "request_time": dialect.timestamp.format("t.started_at"),
        "status_code": "t.status_code",
        "execution_duration_ms": "CAST(t.duration_ms AS bigint)",
        "request": "b.request",
        "response": "b.response",
        "logging_error_codes": dialect.empty_list,
    }
    return _select_turns(columns, dialect, endpoint)


def _request_logs(dialect: Dialect, endpoint: str) -> str:
    columns = {
        "databricks_request_id": "t.id",
        "client_request_id": "t.client_request_id",
        "timestamp": dialect.timestamp.format("t.started_at"),
        "status_code": "t.status_code",
        "request": "b.question",
        "response": "b.answer",
        "request_raw": "b.request",
        "response_raw": "b.response",
        "trace": "b.trace",
        "schema_version": "CAST('1' AS text)",
    }
    return _select_turns(columns, dialect, endpoint)


def _select_turns(own_columns: dict[str, str], dialect: Dialect, endpoint: str) -> str:
    metadata = "'endpoint_name', e.name, 'model_name', v.name, 'model_version', CAST(v.number AS text)"
    # Add columns at the end only: PostgreSQL replaces a view in place on no other terms.
    columns = own_columns | {
        "date": dialect.date.format("t.started_at"),
        "timestamp_ms": "t.started_at",
        "execution_time_ms": "CAST(t.duration_ms AS bigint)",
        "sampling_fraction": "CAST(1 AS double precision)",
        "request_metadata": dialect.json_object.format(metadata),
        "served_entity_id": "t.version_id",
        "requester": "t.requester",
        "version_name": "v.name",
        "conversation_id": "t.conversation_id",
        "user_id": "t.user_id",
        "origin": "t.origin",
        "format": "t.format",
        "streamed": "t.streamed",
        "first_token_ms": "t.first_token_ms",
        "input_tokens": "t.input_tokens",
        "output_tokens": "t.output_tokens",
        "error_code": "t.error_code",
        "error": "b.error",
        "flags": "t.flags",
        "parent_request_id": "t.parent_id",
    }
    listed = ",\n  ".join(f"{expression} AS {_quoted(name)}" for name, expression in columns.items())
    # Outer joins on keys, which a planner can skip when a query uses none of their columns.
    return (
        f"SELECT\n  {listed}\nFROM turns t\n"
        "LEFT JOIN turn_bodies b ON b.turn_id = t.id\n"
        "LEFT JOIN versions v ON v.id = t.version_id\n"
        "LEFT JOIN endpoints e ON e.id = t.endpoint_id\n"
        f"WHERE t.endpoint_id = {endpoint}"
    )


# A view's suffix, and its SELECT given the endpoint's id as a SQL literal. No suffix may end with another,
# so that different prefixes never give the same name.
VIEWS: dict[str, Callable[[Dialect, str], str]] = {
    "_payload": _payload,
    "_payload_request_logs": _request_logs,
}


def view_names(prefix: str) -> list[str]:
    return [prefix + suffix for suffix in VIEWS]


def choose_prefix(connection: Connection, endpoint_name: str) -> str:
    """A prefix that no endpoint has ever had, whose views need no quotes in either database."""
    plain = re.sub("[^a-z0-9_]", "_", endpoint_name.lower())
    if re.match(r"\d|(sqlite|pg)(_|$)|$", plain):
        plain = f"_{plain}"
    prefixes = set(connection.scalars(select(endpoints.c.table_prefix)))
    inspector = inspect(connection)
    names = {name.lower() for name in inspector.get_table_names() + inspector.get_view_names()}
    prefix, attempts = plain, itertools.count()
    while len(prefix) > LONGEST_PREFIX or prefix in prefixes or names.intersection(view_names(prefix)):
        digest = hashlib.sha256(f"{endpoint_name!a} {next(attempts)}".encode()).hexdigest()
        prefix = f"{plain[: LONGEST_PREFIX - HASH_LENGTH - 1]}_{digest[:HASH_LENGTH]}"
    return prefix


def create_views(connection: Connection, endpoint_id: str, prefix: str) -> None:
    dialect = DIALECTS[connection.dialect.name]
    # PostgreSQL replaces in place, which keeps the grants and the views that analysts have built on top.
    create = "CREATE OR REPLACE VIEW"
    if connection.dialect.name == "sqlite":
        create = "CREATE VIEW"
        drop_views(connection, prefix)
    endpoint = _quoted(endpoint_id, "'")
    for suffix, query in VIEWS.items():
        _run(connection, f"{create} {_quoted(prefix + suffix)} AS {query(dialect, endpoint)}")


def drop_views(connection: Connection, prefix: str) -> None:
    for name in view_names(prefix):
        _run(connection, f"DROP VIEW IF EXISTS {_quoted(name)}")


def _quoted(text: str, mark: str = '"') -> str:
    return mark + text.replace(mark, mark * 2) + mark


def _run(connection: Connection, statement: str) -> None:
    connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
