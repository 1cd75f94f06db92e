"""Servers that are stopped, killed and started again."""

import contextlib
import json
import sqlite3
import stat
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faults.rig import Rig, has_ended, span_names, status_on
from tests.support.server import events_of, wait_for


def stored(server):
    with contextlib.closing(sqlite3.connect(server.data / "roadstead.db")) as database:
        database.row_factory = sqlite3.Row
        return database.execute("SELECT * FROM threaded_payload_request_logs").fetchall()


def refuses_connections(server):
    with contextlib.suppress(ConnectionError), server.connect():
        return False
    return True


def test_kill_9_loses_no_answered_turn_and_leaves_no_process(tmp_path):
    with Rig(tmp_path) as server, ThreadPoolExecutor(16) as callers:
        server.ask("spawn").raise_for_status()
        [worker] = server.workers
        processes = [worker, *worker.children()]
        responses = list(callers.map(lambda n: server.ask("spans", stream=n % 2 == 0), range(300)))
        server.kill()
    rows = [row for row in stored(server) if row["request"] == "spans"]
    assert {row["databricks_request_id"] for row in rows} == {r.headers["x-request-id"] for r in responses}
    assert {(row["status_code"], len(span_names(row))) for row in rows} == {(200, 21)}
    assert len(processes) == 2
    wait_for(lambda: all(has_ended(process.pid) for process in processes), 30, "the workers' end")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can end such a worker without the server")
def test_kill_9_ends_a_worker_that_is_stuck_in_native_code(tmp_path):
    with Rig(tmp_path) as server:
        [worker], gate = server.workers, server.gate()
        with server.call_without_reading(f"freeze {gate}"):
            gate.wait()
            assert server.http.get("/health").status_code == 200
            server.kill()
    try:
        wait_for(lambda: has_ended(worker.pid), 30, "the worker's end")
    finally:
        if not has_ended(worker.pid):
            worker.kill()


def test_sigterm_drains_and_a_second_one_ends_what_is_left(tmp_path):
    with Rig(tmp_path) as server:
        [worker], finishing, hanging = server.workers, server.gate(), server.gate()
        calls = [server.call_without_reading(f"wait {gate}") for gate in (finishing, hanging)]
        finishing.wait()
        hanging.wait()
        server.process.terminate()
        wait_for(lambda: refuses_connections(server))
        finishing.open()
        assert status_on(calls[0]) == 200
        server.process.terminate()
        assert status_on(calls[1]) == 504
        assert server.process.wait(60) == 0
    outcomes = [(row["status_code"], span_names(row)) for row in stored(server)]
    assert sorted(outcomes) == [(200, ["predict", "work"]), (504, ["predict", "work"])]
    assert has_ended(worker.pid)
    assert "Traceback" not in server.output


def test_local_clients_find_the_server_and_its_private_token(tmp_path):
    unset = {"ROADSTEAD_URL": "", "ROADSTEAD_TOKEN": ""}
    query = ("sql", "SELECT 1 AS one", "--json")
    with Rig(tmp_path, agents=(), ROADSTEAD_ADMIN_TOKEN="") as server:
        secrets = [server.data / "admin-token", server.data / "secret-key", *tmp_path.glob("home/servers/*")]
        assert [stat.S_IMODE(path.stat().st_mode) for path in secrets] == [0o600] * 3
        assert json.loads(server.cli(*query, env=unset).stdout) == [{"one": 1}]
        in_a_worker = server.cli(*query, env={**unset, "ROADSTEAD_WORKER": "1"}, check=False)
        assert in_a_worker.returncode != 0
        server.kill()
    assert "No server is running" in server.cli(*query, env=unset, check=False).stderr


def test_a_journey_on_postgresql(tmp_path, postgres_server):
    settings = {"ROADSTEAD_DRAIN_SECONDS": "0.2"}
    with Rig(tmp_path, "--database", postgres_server.fresh_url(), **settings) as server:
        analyst = server.client(server.user("analyst", threaded="CAN_QUERY"))
        answered = server.ask("spans \0", http=analyst, context={"conversation_id": "c\0"})
        assert events_of(server.ask("hello", stream=True))[-1]["type"] == "response.completed"
        failed = server.ask("raise-half-a-character")
        gate = server.gate()
        with server.call_without_reading(f"wait {gate}") as call:
            gate.wait()
            server.stop()
            assert status_on(call) == 504
        server.start()
        row = server.row_of(answered)
        assert (row["requester"], row["response"], len(span_names(row))) == ("analyst", "done", 21)
        assert "SECRET-CAUSE" in server.row_of(failed)["error"]
        assert [row["status_code"] for row in server.rows(f"wait {gate}")] == [504]
        assert server.ask("hello", http=analyst).status_code == 200
        assert not (server.data / "roadstead.db").exists()
