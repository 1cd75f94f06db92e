import asyncio
import tempfile
from pathlib import Path

import pytest
from sqlalchemy import inspect, text

from roadstead.core.errors import Code, RoadsteadError
from roadstead.store.database import READERS, Database
from roadstead.store.sql import run_query
from tests.store.rows import fetch, store, turn

NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
ENDLESS = NUMBERS + "SELECT count(*) FROM n"
NOT_READS = [
    "DELETE FROM turns",
    "DELETE FROM turns RETURNING id",
    "WITH gone AS (DELETE FROM turns RETURNING id) SELECT * FROM gone",
    "UPDATE turns SET requester = 'other'",
    "UPDATE sqlite_master SET name = 'other'",
    "DROP TABLE turns",
    "CREATE TEMP TABLE copied AS SELECT * FROM turns",
    "SELECT * INTO copied FROM turns",
    "SELECT 1; DELETE FROM turns",
    "SELECT 1; COMMIT; BEGIN READ WRITE; DELETE FROM turns; COMMIT",
    "SELECT 1; SELECT 2",
    "COMMIT",
    "SET TRANSACTION READ WRITE",
    "SELECT set_config('transaction_read_only', 'off', true)",
    "SELECT nextval('turns_seq_seq')",
    "DO $$ BEGIN DELETE FROM turns; END $$",
    "EXPLAIN ANALYZE CREATE TABLE copied AS SELECT 1",
    "PRAGMA journal_mode = DELETE",
    "PRAGMA writable_schema = ON",
    "VACUUM",
    "VACUUM INTO '{file}'",
    "ATTACH '{file}' AS other",
    "COPY turns TO '{file}'",
    "SELECT lo_export(lo_from_bytea(0, 'x'), '{file}')",
    "SELECT pg_read_file('PG_VERSION')",
]


def query(database, text, **limits):
    return asyncio.run(run_query(database, text, **limits))


def refusal(database, text, **limits):
    with pytest.raises(RoadsteadError) as caught:
        query(database, text, **limits)
    assert caught.value.code is Code.BAD_REQUEST, text
    return caught.value.message


def test_the_text_reaches_the_database_as_typed(database):
    result = query(database, "-- note\nSELECT '100% :name %s ?;' AS \"a%\", 7 % 4 AS b, NULL AS b; -- end")
    assert (result.columns, result.rows) == (["a%", "b", "b"], [["100% :name %s ?;", 3, None]])


def test_an_empty_result_has_its_columns(database):
    result = query(database, "SELECT id, status_code FROM turns")
    assert (result.columns, result.rows) == (["id", "status_code"], [])


def test_values_are_safe_for_json(database):
    if database.is_sqlite:
        expected = {"x'00ff'": "00ff", "1e999": "inf", "(SELECT sum(value) FROM json_each('[1, 2]'))": 3}
        expected["(SELECT min(name) FROM pragma_table_info('refusals'))"] = "count"
    else:
        expected = {
            r"'\x00ff'::bytea": "00ff",
            "'NaN'::float": "nan",
            "'NaN'::numeric": "NaN",
            "1.5": 1.5,
            "sum(2::bigint)": 2,
            "1e30": str(10**30),
            "to_timestamp(0)": "1970-01-01T00:00:00+00:00",
            "ARRAY[date '2024-02-29']": ["2024-02-29"],
            "'{\"a\": [1]}'::jsonb": {"a": [1]},
            "interval '90 seconds'": "0:01:30",
        }
    assert query(database, f"SELECT {', '.join(expected)}").rows == [list(expected.values())]


def test_nothing_but_reading_is_possible(database):
    store(database, turn("a"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)  # PostgreSQL may run as another user, and must not fail for that reason.
        for statement in NOT_READS:
            assert refusal(database, statement.format(file=folder / "out"))
        assert list(folder.iterdir()) == []
    assert fetch(database, "SELECT id, requester FROM turns") == [("a", "analyst")]
    assert not asyncio.run(database.read(lambda connection: inspect(connection).has_table("copied")))
    assert "single SELECT" in refusal(database, "DELETE FROM turns")


def test_mistakes_get_a_short_message(database):
    message = refusal(database, "SELECT missing FROM turns")
    assert "missing" in message
    assert "\n" not in message
    assert "empty" in refusal(database, " \n")
    assert "SELECT" in refusal(database, "-- only a note")
    assert "NUL" in refusal(database, "SELECT 1\0 + 1")
    assert "Unicode" in refusal(database, "SELECT '\ud83d'")
    assert refusal(database, "SELECT :name, ?, $1")


def test_a_result_past_a_limit_is_an_error(database):
    assert len(query(database, NUMBERS + "SELECT i FROM n LIMIT 10", max_rows=10).rows) == 10
    assert "more than 10 rows" in refusal(database, NUMBERS + "SELECT i FROM n LIMIT 11", max_rows=10)
    assert "more than 10 rows" in refusal(database, NUMBERS + "SELECT i FROM n", max_rows=10)
    wide = NUMBERS + f"SELECT '{'x' * 1000}' FROM n"
    assert "larger than 50,000 bytes" in refusal(database, wide, max_bytes=50_000)


@pytest.mark.parametrize("seconds", [0, 0.2])
def test_an_endless_query_is_stopped(database, seconds):
    assert "time limit" in refusal(database, ENDLESS, seconds=seconds)
    assert query(database, "SELECT 1").rows == [[1]]


def test_long_queries_leave_the_server_free_and_end_with_their_callers(database):
    async def main():
        callers = [asyncio.create_task(run_query(database, ENDLESS, seconds=3600)) for _ in range(READERS)]
        await asyncio.sleep(0.1)
        assert await database.read(lambda connection: connection.scalar(text("SELECT 1"))) == 1
        assert await database.write(lambda connection: connection.scalar(text("SELECT 1"))) == 1
        for caller in callers:
            caller.cancel()
        await asyncio.wait(callers)
        assert all(caller.cancelled() for caller in callers)

    asyncio.run(main())  # This waits for the queries' threads, so it returns only if they were stopped.


def test_an_ordinary_postgres_role_works_and_leaves_no_setting_behind(postgres_server):
    import psycopg

    with psycopg.connect(postgres_server.url("postgres"), autocommit=True) as admin:
        admin.execute("CREATE ROLE ordinary LOGIN PASSWORD 'ordinary'")
        admin.execute("CREATE DATABASE ordinary OWNER ordinary")
    database = Database(f"postgresql://ordinary:ordinary@127.0.0.1:{postgres_server.port}/ordinary")
    database.migrate()
    assert query(database, "SELECT count(*) FROM turns").rows == [[0]]
    assert query(database, "SELECT set_config('search_path', '', false)").rows == [[""]]
    assert fetch(database, "SELECT count(*) FROM turns") == [(0,)]
    database.close()
