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
    # A JSON column, as a value inside `json_object`.
    json: str


DIALECTS = {
    "sqlite": Dialect(
        timestamp="strftime('%Y-%m-%d %H:%M:%f', {} / 1000.0, 'unixepoch')",
        date="date({} / 1000, 'unixepoch')",
        json_object="json_object({})",
        empty_list="'[]'",
        json="json({})",
    ),
    "postgresql": Dialect(
        timestamp="to_timestamp({} / 1000.0)",
        date="CAST(to_timestamp({} / 1000) AT TIME ZONE 'UTC' AS date)",
        json_object="jsonb_build_object({})",
        empty_list="CAST('{}' AS text[])",
        json="CAST({} AS jsonb)",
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
    # Outer joins on keys, which a planner can skip when a query uses none of their columns.
    return (
        f"{_select(columns)}\nFROM turns t\n"
        "LEFT JOIN turn_bodies b ON b.turn_id = t.id\n"
        "LEFT JOIN versions v ON v.id = t.version_id\n"
        "LEFT JOIN endpoints e ON e.id = t.endpoint_id\n"
        f"WHERE t.endpoint_id = {endpoint}"
    )


def _assessment_logs(dialect: Dialect, endpoint: str) -> str:
    make, value, reasons = dialect.json_object.format, *map(dialect.json.format, ("a.value", "a.reasons"))
    rating = make(f"'value', {value}, 'rationale', a.comment")
    shared = f"'ratings', {make(f'a.name, {rating}')}, 'free_text_comment', a.comment"
    on_text = make(f"{shared}, 'suggested_output', a.corrected_answer, 'reasons', {reasons}")
    on_source = make(f"{shared}, 'position', a.position, 'step_id', a.step_id")
    tags = make("'label', a.source_label")
    columns = {
        "request_id": "a.turn_id",
        "step_id": "a.step_id",
        "timestamp": dialect.timestamp.format("a.created_at"),
        "source": make(f"'id', a.source_id, 'type', a.source_type, 'tags', {tags}"),
        "text_assessment": f"CASE WHEN a.position IS NULL THEN {on_text} END",
        "retrieval_assessment": f"CASE WHEN a.position IS NOT NULL THEN {on_source} END",
        "databricks_request_id": "a.turn_id",
        "assessment_id": "a.id",
        "is_current": "a.is_current",
        "timestamp_ms": "a.created_at",
        "source_type": "a.source_type",
        "source_id": "a.source_id",
        "source_label": "a.source_label",
        "name": "a.name",
        "value": value,
        "rating": "a.rating",
        "comment": "a.comment",
        "corrected_answer": "a.corrected_answer",
        "position": "a.position",
        "queue_id": "a.queue_id",
        "error": "a.error",
        "served_entity_id": "a.version_id",
    }
    return f"{_select(columns)}\nFROM assessments a\nWHERE a.endpoint_id = {endpoint}"


def _select(columns: dict[str, str]) -> str:
    return "SELECT\n  " + ",\n  ".join(f"{value} AS {_quoted(name)}" for name, value in columns.items())


# A view's suffix, and its SELECT given the endpoint's id as a SQL literal. No suffix may end with another,
# so that different prefixes never give the same name.
VIEWS: dict[str, Callable[[Dialect, str], str]] = {
    "_payload": _payload,
    "_payload_request_logs": _request_logs,
    "_payload_assessment_logs": _assessment_logs,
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
