import contextlib
import json
import resource
import sqlite3
from collections import Counter

import pytest

from tests.faults.rig import status_on
from tests.support.server import events_of, wait_for

PATH = "/serving-endpoints/threaded/invocations"
LIMIT = 32 << 20


@contextlib.contextmanager
def counted_without_a_row(rig, status, times=1):
    def count():
        query = f"SELECT coalesce(sum(count), 0) AS calls FROM refusals WHERE status_code = {status}"
        return rig.sql(query)[0]["calls"]

    before, rows = count(), rig.sql("SELECT count(*) FROM turn_bodies")
    yield
    assert rig.sql("SELECT count(*) FROM turn_bodies") == rows
    wait_for(lambda: count() == before + times, what="the count of refusals")


def test_no_token_or_a_wrong_one_is_401(rig):
    with counted_without_a_row(rig, 401, times=2):
        for token in (None, "wrong"):
            response = rig.ask("hello", http=rig.client(token))
            assert (response.status_code, response.json()["error_code"]) == (401, "UNAUTHENTICATED")
            assert response.json()["request_id"] == response.headers["x-request-id"]


def test_a_viewer_may_not_query(rig):
    viewer = rig.client(rig.user("viewer", threaded="CAN_VIEW"))
    with counted_without_a_row(rig, 403, times=2):
        assert rig.ask("hello", http=viewer).status_code == 403
        response = viewer.post("/v1/responses", json={"model": "threaded", "input": "hello"})
        assert (response.status_code, response.json()["error"]["type"]) == (403, "permission_error")


def test_an_unknown_endpoint_is_404(rig):
    with counted_without_a_row(rig, 404, times=2):
        assert rig.ask("hello", "absent").status_code == 404
        assert rig.http.post("/v1/responses", json={"model": "absent", "input": "hi"}).status_code == 404


def test_a_body_past_the_limit_is_413_with_or_without_a_length(rig):
    with counted_without_a_row(rig, 413, times=2):
        assert rig.http.post(PATH, content=b" " * (LIMIT + 1)).status_code == 413
        assert rig.http.post(PATH, content=(b" " * (1 << 20) for _ in range(33))).status_code == 413


def test_a_body_at_the_limit_is_answered(rig):
    assert rig.http.post(PATH, content=b'{"input": "hello"}'.ljust(LIMIT)).status_code == 200


@pytest.mark.parametrize(("depth", "status"), [(200, 200), (201, 400), (100_000, 400)])
def test_nesting_has_a_limit(rig, depth, status):
    nested = "[" * (depth - 2) + "]" * (depth - 2)
    response = rig.http.post(PATH, content=f'{{"input": "hello", "custom_inputs": {{"a": {nested}}}}}')
    row = rig.row_of(response)
    assert response.status_code == row["status_code"] == status
    assert status == 200 or "200 levels" in response.json()["message"]


@pytest.mark.parametrize("body", [b'{"input": 5}', b'{"input": "cut', b"\xff\x00"])
def test_a_bad_request_gets_a_row(rig, body):
    response = rig.http.post(PATH, content=body)
    row = rig.row_of(response)
    assert response.status_code == row["status_code"] == 400
    assert row["error"] == response.json()["message"]


def test_headers_have_a_limit(rig):
    assert rig.http.get("/health", headers={"x-long": "x" * 60_000}).status_code == 200
    connection = rig.connect()
    connection.sendall(b"GET /health HTTP/1.1\r\nx-long: " + b"x" * 70_000)
    assert status_on(connection) == 431


def test_a_full_worker_is_429(rig):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    with rig.gate() as gate:
        calls = [rig.call_without_reading(f"wait {gate}") for _ in range(1024)]
        gate.wait(times=1024)
        with counted_without_a_row(rig, 429, times=2):
            for stream in (False, True):
                response = rig.ask("hello", stream=stream)
                assert (response.status_code, response.headers["retry-after"]) == (429, "1")
    assert Counter(map(status_on, calls)) == {200: 1024}


@pytest.fixture
def refusing_database(rig):
    with contextlib.closing(sqlite3.connect(rig.data / "roadstead.db", timeout=60)) as database:
        database.execute(
            "CREATE TRIGGER refuse BEFORE INSERT ON turn_bodies BEGIN SELECT raise(ABORT, 'SECRET disk'); END"
        )
        yield
        database.execute("DROP TRIGGER refuse")


def test_a_turn_that_cannot_be_stored_is_507(rig, refusing_database):
    response = rig.ask("hello")
    assert (response.status_code, response.headers["x-should-retry"]) == (507, "false")
    assert "SECRET" not in response.text
    assert rig.row_of(response) is None


def test_a_stream_that_cannot_be_stored_does_not_end_as_a_success(rig, refusing_database):
    body = {"model": "threaded", "stream": True}
    responses = rig.http.post("/v1/responses", json={**body, "input": "hello"})
    assert "not_stored" in responses.text
    assert "response.completed" not in responses.text
    chat = rig.http.post(
        "/v1/chat/completions", json={**body, "messages": [{"role": "user", "content": "hi"}]}
    )
    *chunks, last = events_of(chat)
    assert last["error"]["code"] == "not_stored"
    assert {choice["finish_reason"] for chunk in chunks for choice in chunk["choices"]} == {None}


def test_a_worker_gets_neither_the_servers_settings_nor_databricks_credentials(rig):
    env = rig.ask("env").json()["custom_outputs"]["env"]
    assert env["SHELL_SETTING"] == "inherited"
    assert "ROADSTEAD_MAX_WORKERS" not in env
    for secret in (rig.token, "key-of-the-server", "token-of-a-workspace"):
        assert secret not in json.dumps(env)
    assert "does not inherit DATABRICKS_" in rig.output
