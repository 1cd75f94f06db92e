"""Callers that are many, that leave, or that read slowly."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.faults.rig import BOTH, span_names, status_on
from tests.support.server import wait_for


@pytest.mark.parametrize("agent", BOTH)
def test_a_hundred_calls_wait_side_by_side_and_health_still_answers(rig, agent):
    with rig.gate() as gate:
        calls = [rig.call_without_reading(f"wait {gate}", agent) for _ in range(100)]
        gate.wait(times=100)
        assert rig.http.get("/health").status_code == 200
    assert {status_on(call) for call in calls} == {200}


def test_under_load_every_turn_keeps_its_own_spans(rig):
    with ThreadPoolExecutor(32) as callers:
        ids = set(callers.map(lambda _: rig.ask("spans load").headers["x-request-id"], range(400)))
    rows = rig.rows("spans load")
    assert {row["databricks_request_id"] for row in rows} == ids
    expected = ("predict", "work", *(f"step {number}" for number in range(19)))
    assert {tuple(span_names(row)) for row in rows} == {expected}


@pytest.mark.parametrize(("agent", "act"), [("threaded", "drip"), ("awaiting", "drip"), ("awaiting", "wait")])
def test_leaving_a_stream_closes_the_generator_and_leaves_a_partial_row(rig, agent, act):
    gate = rig.gate()
    body = {"input": f"{act} {gate}", "stream": True}
    with rig.http.stream("POST", f"/serving-endpoints/{agent}/invocations", json=body) as response:
        next(line for line in response.iter_lines() if "begun" in line)
    [row] = wait_for(lambda: rig.rows(body["input"], agent))
    assert gate.count("closed") == 1
    assert (row["status_code"], row["error_code"]) == (499, "CANCELLED")
    assert row["response"].startswith("begun ")
    assert span_names(row) == ["predict_stream", "work"]
    info = json.loads(row["trace"])["info"]
    assert (info["state"], info["tags"]["roadstead.cancelled"]) == ("ERROR", "true")


@pytest.mark.parametrize("padding", [0, 100_000])
def test_leaving_a_single_reply_cancels_an_async_agent(rig, padding):
    gate = rig.gate()
    with rig.call_without_reading(f"wait {gate}", "awaiting", custom_inputs={"padding": "x" * padding}):
        gate.wait()
    [row] = wait_for(lambda: rig.rows(f"wait {gate}", "awaiting"))
    assert (row["status_code"], span_names(row)) == (499, ["predict", "work"])


def test_a_sync_agent_whose_caller_left_finishes_and_its_answer_is_kept(rig):
    with rig.gate() as gate:
        with rig.call_without_reading(f"wait {gate}"):
            gate.wait()
        # A whole turn later, the server has seen the connection close.
        assert rig.pid()
    [row] = wait_for(lambda: rig.rows(f"wait {gate}"))
    assert (row["status_code"], row["response"]) == (499, "done")


def test_a_silent_stream_gets_keep_alives(rig):
    with rig.gate() as gate:
        body = {"model": "threaded", "input": f"wait {gate}", "stream": True}
        with rig.http.stream("POST", "/v1/responses", json=body) as response:
            lines = response.iter_lines()
            assert ": keep-alive" in lines
            gate.open()
            assert "event: response.completed" in lines


@pytest.mark.parametrize("agent", BOTH)
def test_a_caller_that_does_not_read_pauses_the_agent(rig, agent):
    gate, server = rig.gate(), psutil.Process(rig.process.pid)
    memory = server.memory_info().rss

    def sent_once_still():
        before = gate.count("sent")
        time.sleep(0.3)
        return before == gate.count("sent") and before

    with rig.call_without_reading(f"flood {gate}", agent, stream=True) as call:
        paused_at = wait_for(sent_once_still)
        assert rig.pid(agent)
        # Of 64 KiB each. The kernel's socket buffers hold most of them.
        assert gate.count("sent") < 400
        assert server.memory_info().rss - memory < 48 << 20
        while gate.count("sent") <= paused_at:
            assert call.recv(1 << 16)
    gate.wait("closed")
    query = f"SELECT status_code FROM {agent}_payload_request_logs WHERE request = 'flood {gate}'"
    assert wait_for(lambda: rig.sql(query)) == [{"status_code": 499}]


def test_an_agent_that_floods_is_stopped_at_the_limit(rig):
    gate, worker = rig.gate(), rig.pid()
    body = {"model": "threaded", "messages": [{"role": "user", "content": f"flood {gate}"}], "stream": True}
    with rig.http.stream("POST", "/v1/chat/completions", json=body) as response:
        assert any(line.startswith('data: {"error"') for line in response.iter_lines())
    [row] = rig.sql(f"SELECT error FROM threaded_payload_request_logs WHERE request = 'flood {gate}'")
    assert "limit of 64 MiB" in row["error"]
    assert (gate.count("closed"), rig.pid()) == (1, worker)
