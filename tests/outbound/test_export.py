import json
import random
import subprocess
import time
from datetime import UTC, datetime

import duckdb
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from roadstead.client import Client
from roadstead.core.errors import RoadsteadError
from roadstead.outbound.delta import DeltaFolder
from roadstead.outbound.export import Export
from roadstead.outbound.parquet import ParquetFolder
from roadstead.store.erasure import erase_turns
from tests.store.rows import execute
from tests.support.server import wait_for

FORMATS = {"parquet": ParquetFolder, "delta": DeltaFolder}
each_format = pytest.mark.parametrize("format", FORMATS)


def export(server, name, folder, format="parquet", only=("payload",), token=None):
    client = Client(server.url, token or server.token)
    job = Export(client=client, endpoint=name, format=FORMATS[format], rows_per_file=1000, on_wait=print)
    return [done.rows for done in job.run(folder, only)]


def start_export(server, name, folder, format):
    options = ["--format", format, "--table", "payload", "--rows-per-file", "20", "--json"]
    command = [*server.program, "export", name, str(folder), *options]
    return subprocess.Popen(command, env=server.client_env, stdout=subprocess.PIPE)


def table_in(folder):
    if (folder / "_delta_log").exists():
        return DeltaTable(folder).to_pyarrow_table(engine="datafusion")
    with duckdb.connect() as duck:
        return duck.read_parquet(f"{folder}/*.parquet").to_arrow_table()


def ids_in(folder, name):
    return sorted(table_in(folder / f"{name}_payload")["databricks_request_id"].to_pylist())


@each_format
def test_the_files_hold_what_the_views_do(server, format, tmp_path):
    turn_id = server.ask('潮 "quoted"\n', context={"conversation_id": "c-1"})
    server.ask("fail")
    server.assess(turn_id, value="negative", comment="Wrong tide", reasons=["inaccurate"])
    server.assess(turn_id, name="score", value=0.5, position=0)
    done = json.loads(server.cli("export", "pilot", tmp_path, "--format", format, "--json").stdout)

    for one, view in zip(done, ("payload", "payload_request_logs", "payload_assessment_logs"), strict=True):
        rows = table_in(tmp_path / f"pilot_{view}").to_pylist()
        shown = server.sql(f"SELECT * FROM pilot_{view}")
        assert one["rows"] == len(rows) == len(shown) > 1
        assert set(shown[0]) - set(rows[0]) <= {"is_current"}
        for name in set(shown[0]) - {"is_current", "timestamp", "request_time", "logging_error_codes"}:
            assert sorted(plain(row[name]) for row in rows) == sorted(plain(row[name]) for row in shown), name
        moment = rows[0].get("timestamp") or rows[0]["request_time"]
        assert moment == datetime.fromtimestamp(rows[0]["timestamp_ms"] / 1000, UTC)


def plain(value):
    """The databases differ in how they show JSON and booleans."""
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except ValueError:
            return json.dumps(value)
    return json.dumps(int(value) if isinstance(value, bool) else value, sort_keys=True, default=str)


@each_format
def test_each_run_adds_only_what_is_new_even_after_the_newest_rows_were_erased(server, format, tmp_path):
    endpoint, other = server.new_endpoint(), server.new_endpoint()
    assert export(server, endpoint.name, tmp_path, format) == [0]
    server.fill(other, 3)
    first = server.fill(endpoint, 5)
    assert export(server, endpoint.name, tmp_path, format) == [5]
    assert export(server, endpoint.name, tmp_path, format) == [0]
    server.write(lambda connection: erase_turns(connection, first[2:]))
    second = server.fill(endpoint, 2)
    assert export(server, endpoint.name, tmp_path, format) == [2]
    assert ids_in(tmp_path, endpoint.name) == sorted(first + second)


def test_the_documented_query_finds_the_current_assessments(server, tmp_path):
    endpoint = server.new_endpoint()
    edited, withdrawn, commented = server.fill(endpoint, 3)
    server.assess(edited, value="negative")
    server.assess(withdrawn, value="positive")
    server.assess(commented, comment="Only words")
    export(server, endpoint.name, tmp_path, only=())
    server.assess(edited, value="positive")
    server.assess(withdrawn, value=None)
    assert export(server, endpoint.name, tmp_path, only=()) == [0, 0, 2]
    current = duckdb.sql(
        f"SELECT request_id, rating FROM '{tmp_path}/{endpoint.name}_payload_assessment_logs/*.parquet'"
        " QUALIFY sequence_number = max(sequence_number) OVER (PARTITION BY assessment_id) AND NOT is_withdrawal"
    )
    assert dict(current.fetchall()) == {edited: "positive", commented: None}


@each_format
def test_kills_and_two_exports_at_once_leave_each_row_once(on_sqlite, format, tmp_path):
    endpoint, chance = on_sqlite.new_endpoint(), random.Random(8)
    ids, folder = on_sqlite.fill(endpoint, 1500), tmp_path / f"{endpoint.name}_payload"
    for _ in range(3):
        before = len(list(folder.glob("*.parquet")))
        with start_export(on_sqlite, endpoint.name, tmp_path, format) as running:
            wait_for(lambda before=before: len(list(folder.glob("*.parquet"))) > before + 1)
            time.sleep(chance.uniform(0, 0.02))
            running.kill()
        so_far = ids_in(tmp_path, endpoint.name)
        assert so_far == sorted(ids[: len(so_far)])
    ids += on_sqlite.fill(endpoint, 500)
    both = [start_export(on_sqlite, endpoint.name, tmp_path, format) for _ in range(2)]
    added = [json.loads(running.communicate()[0])[0]["rows"] for running in both]
    assert sum(added) == len(ids) - len(so_far)
    assert ids_in(tmp_path, endpoint.name) == sorted(ids)


def test_a_delta_file_that_missed_its_commit_is_written_again(on_sqlite, tmp_path):
    endpoint = on_sqlite.new_endpoint()
    ids = on_sqlite.fill(endpoint, 3)
    export(on_sqlite, endpoint.name, tmp_path, "delta")
    max(tmp_path.glob("*/_delta_log/*.json")).unlink()
    ids += on_sqlite.fill(endpoint, 2)
    assert export(on_sqlite, endpoint.name, tmp_path, "delta") == [5]
    assert ids_in(tmp_path, endpoint.name) == sorted(ids)


def test_the_position_outlives_the_upkeep_of_a_delta_table(on_sqlite, tmp_path):
    endpoint, ids = on_sqlite.new_endpoint(), []
    for _ in range(2):
        ids += on_sqlite.fill(endpoint, 2)
        export(on_sqlite, endpoint.name, tmp_path, "delta")
    table = DeltaTable(tmp_path / f"{endpoint.name}_payload")
    table.optimize.compact()
    table.delete(f"databricks_request_id = '{ids.pop()}'")
    table.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
    table.create_checkpoint()
    ids += on_sqlite.fill(endpoint, 1)
    assert export(on_sqlite, endpoint.name, tmp_path, "delta") == [1]
    assert ids_in(tmp_path, endpoint.name) == sorted(ids)


def test_a_row_that_commits_late_is_waited_for(on_postgresql, tmp_path):
    server, endpoint = on_postgresql, on_postgresql.new_endpoint()
    ids = server.fill(endpoint, 1)
    with server.slow_commit(like=ids[0]) as late:
        ids += [late, *server.fill(endpoint, 1)]
        running = start_export(server, endpoint.name, tmp_path, "parquet")
        with pytest.raises(subprocess.TimeoutExpired):
            running.wait(3)
    running.communicate()
    assert ids_in(tmp_path, endpoint.name) == sorted(ids)


@each_format
def test_a_database_that_went_back_in_time_is_noticed(on_sqlite, format, tmp_path):
    endpoint = on_sqlite.new_endpoint()
    ids = on_sqlite.fill(endpoint, 2)
    export(on_sqlite, endpoint.name, tmp_path, format)
    on_sqlite.write(lambda connection: erase_turns(connection, ids[1:]))
    execute(on_sqlite.database, "UPDATE sqlite_sequence SET seq = seq - 1 WHERE name = 'turns'")
    for _ in range(2):
        with pytest.raises(RoadsteadError, match="restored from a backup"):
            export(on_sqlite, endpoint.name, tmp_path, format)
        on_sqlite.fill(endpoint, 2)


@each_format
def test_a_folder_with_other_data_is_refused(on_sqlite, format, tmp_path):
    one, other = on_sqlite.new_endpoint(), on_sqlite.new_endpoint()
    on_sqlite.fill(one, 1)
    export(on_sqlite, one.name, tmp_path, format)
    with pytest.raises(RoadsteadError, match="another folder"):
        export(on_sqlite, one.name, tmp_path, "delta" if format == "parquet" else "parquet")
    (tmp_path / f"{one.name}_payload").rename(tmp_path / f"{other.name}_payload")
    with pytest.raises(RoadsteadError, match="other data"):
        export(on_sqlite, other.name, tmp_path, format)


def test_a_damaged_last_file_is_named_and_can_be_made_again(on_sqlite, tmp_path):
    endpoint = on_sqlite.new_endpoint()
    on_sqlite.fill(endpoint, 2)
    export(on_sqlite, endpoint.name, tmp_path)
    (file,) = tmp_path.glob("*/*.parquet")
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(RoadsteadError, match=f"{file.name} is damaged"):
        export(on_sqlite, endpoint.name, tmp_path)
    file.unlink()
    export(on_sqlite, endpoint.name, tmp_path)
    assert pq.read_table(file.parent).num_rows == 2


def test_only_a_manager_may_export_and_it_is_audited(on_sqlite, tmp_path):
    on_sqlite.ask("hello")
    with pytest.raises(RoadsteadError, match="CAN_MANAGE"):
        export(on_sqlite, "pilot", tmp_path, token=on_sqlite.user("reviewer", pilot="CAN_REVIEW"))
    assert not list(tmp_path.iterdir())
    assert export(on_sqlite, "pilot", tmp_path, token=on_sqlite.user("manager", pilot="CAN_MANAGE")) != [0]
    assert on_sqlite.sql("SELECT action, target FROM audit_log WHERE actor = 'manager'") == [
        {"action": "export", "target": "pilot"}
    ]


def test_a_place_that_cannot_be_written_is_explained(on_sqlite, tmp_path):
    (tmp_path / "file").touch()
    assert "cannot be written" in on_sqlite.cli("export", "pilot", tmp_path / "file", check=False).stderr
    assert "on this machine" in on_sqlite.cli("export", "pilot", "s3://bucket/x", check=False).stderr
