import asyncio
import json
import random
import re
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
from sqlalchemy import inspect, text

from roadstead.store.database import Database
from roadstead.store.sql import run_query
from roadstead.store.views import create_views, drop_views, view_names
from tests.store.rows import add_endpoint, execute, fetch, store, turn

MANUAL = (Path(__file__).parents[2] / "docs" / "tables.md").read_text()


@pytest.fixture
def helper(database):
    assert add_endpoint(database, "Docs.Helper") == "docs_helper"
    execute(
        database,
        "INSERT INTO versions (id, endpoint_id, number, name, spec, state, message, creator, created_at)"
        " VALUES ('version-3', 'endpoint-1', 3, 'helper-3', '{}', 'READY', '', 'admin', 0)",
    )
    bodies = {
        "request": '{"input": "Why?"}',
        "response": '{"output": []}',
        "trace": '{"data": {"spans": []}}',
    }
    answered = turn("a", version_id="version-3", question="Why?", answer="Because.", **bodies)
    assert store(database, answered, turn("elsewhere", endpoint_id="endpoint-2")) == [None, None]
    return database


def only_row(database, view):
    query = text(f"SELECT * FROM {view}")
    return dict(asyncio.run(database.read(lambda connection: connection.execute(query).mappings().one())))


def test_payload_holds_the_bodies_of_its_own_endpoint(helper):
    row = only_row(helper, "docs_helper_payload")
    expected = {
        "databricks_request_id": "a",
        "request": '{"input": "Why?"}',
        "response": '{"output": []}',
        "status_code": 200,
        "timestamp_ms": 1_700_000_000_123,
        "execution_duration_ms": 25,
        "execution_time_ms": 25,
        "sampling_fraction": 1.0,
        "served_entity_id": "version-3",
        "version_name": "helper-3",
        "requester": "analyst",
    }
    assert {name: row[name] for name in expected} == expected
    metadata = json.loads(row["request_metadata"]) if helper.is_sqlite else row["request_metadata"]
    assert metadata == {"endpoint_name": "Docs.Helper", "model_name": "helper-3", "model_version": "3"}
    typed = (date(2023, 11, 14), datetime(2023, 11, 14, 22, 13, 20, 123_000, UTC), [])
    as_text = ("2023-11-14", "2023-11-14 22:13:20.123", "[]")
    found = (row["request_date"], row["request_time"], row["logging_error_codes"])
    assert found == (as_text if helper.is_sqlite else typed)


def test_request_logs_hold_the_words_and_the_trace(helper):
    query = "SELECT request, response, request_raw, response_raw, trace FROM docs_helper_payload_request_logs"
    assert fetch(helper, query) == [
        ("Why?", "Because.", '{"input": "Why?"}', '{"output": []}', '{"data": {"spans": []}}')
    ]


def test_a_bad_request_without_a_version_is_listed(helper):
    store(helper, turn("b", status_code=400, request="not JSON", error_code="BAD_REQUEST"))
    row = only_row(helper, "docs_helper_payload WHERE status_code = 400")
    assert (row["request"], row["error_code"], row["version_name"]) == ("not JSON", "BAD_REQUEST", None)


def test_views_can_be_replaced_under_an_analysts_own_view_and_dropped(helper):
    execute(helper, "CREATE VIEW report AS SELECT databricks_request_id FROM docs_helper_payload")
    asyncio.run(helper.write(lambda connection: create_views(connection, "endpoint-2", "docs_helper")))
    assert fetch(helper, "SELECT * FROM report") == [("elsewhere",)]
    execute(helper, "DROP VIEW report")
    for _ in range(2):
        asyncio.run(helper.write(lambda connection: drop_views(connection, "docs_helper")))
    assert asyncio.run(helper.read(lambda connection: inspect(connection).get_view_names())) == []
    assert fetch(helper, "SELECT count(*) FROM turns") == [(2,)]


def test_a_name_used_again_inherits_no_logs(helper):
    asyncio.run(helper.write(lambda connection: drop_views(connection, "docs_helper")))
    prefix = add_endpoint(helper, "Docs.Helper", id="endpoint-3")
    assert re.fullmatch("docs_helper_[0-9a-f]{8}", prefix)
    assert fetch(helper, f"SELECT * FROM {prefix}_payload") == []


def test_an_existing_table_keeps_its_name(database):
    execute(database, "CREATE TABLE Sales_Payload (amount integer)")
    assert add_endpoint(database, "sales") != "sales"
    assert fetch(database, "SELECT amount FROM sales_payload") == []


def test_any_names_give_distinct_views_that_need_no_quotes(database):
    chance = random.Random(2)
    pieces = ["a", "A", "-", ".", "_", "7", "pg", "sqlite", "_payload", "x" * 38, "日本", "'", "%", " "]
    names = ["a-b", "a.b", "A_B", "7up", "sqlite", "sqlite_x", "pg", "pg_x", "select", "x" * 39, "x" * 40, ""]
    names += ["".join(chance.choices(pieces, k=chance.randint(1, 4))) for _ in range(30)]
    ids = [f"it's 100% :id {n}" for n in range(len(names))]
    store(database, *(turn(str(n), endpoint_id=id) for n, id in enumerate(ids)))
    prefixes = [add_endpoint(database, name, id) for name, id in zip(names, ids, strict=True)]
    assert len(set(prefixes)) == len(names)
    for n, prefix in enumerate(prefixes):
        assert re.fullmatch("(?!pg_|sqlite_)[a-z_][a-z0-9_]{0,38}", prefix)
        found = [fetch(database, f"SELECT databricks_request_id FROM {view}") for view in view_names(prefix)]
        assert found == [[(str(n),)], [(str(n),)], []]


def test_the_manual_names_every_column(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/a.db")
    database.migrate()
    for view in view_names(add_endpoint(database, "helper")):
        columns = asyncio.run(run_query(database, f"SELECT * FROM {view}")).columns
        assert [column for column in columns if f"`{column}`" not in MANUAL] == []
    database.close()


def test_the_manuals_queries_run(helper):
    store(helper, turn("b", status_code=400, request="not JSON"))
    other = "-- PostgreSQL" if helper.is_sqlite else "-- SQLite"
    queries = [
        query for query in re.findall(r"```sql\n(.*?)```", MANUAL, re.S) if not query.startswith(other)
    ]
    assert len(queries) >= 4
    for query in queries:
        assert asyncio.run(run_query(helper, query)).columns
