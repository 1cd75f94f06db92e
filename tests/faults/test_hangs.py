import pytest

from tests.faults.rig import BOTH, Rig, has_ended, span_names, status_on
from tests.support.server import wait_for


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("hangs"), agents=BOTH, ROADSTEAD_TURN_SECONDS="2") as server:
        yield server


@pytest.mark.parametrize(
    ("agent", "act", "spans"),
    [
        ("threaded", "wait", ["predict", "work"]),
        ("awaiting", "block", ["predict", "work"]),
        ("threaded", "freeze", ["predict"]),
    ],
)
def test_a_hang_is_504_and_its_worker_is_replaced(strict, agent, act, spans):
    worker = wait_for(lambda: strict.pid(agent))
    response = strict.ask(f"{act} {strict.gate()}", agent)
    assert (response.status_code, response.headers["x-should-retry"]) == (504, "false")
    row = strict.row_of(response, agent)
    assert (row["error_code"], span_names(row)) == ("DEADLINE_EXCEEDED", spans)
    wait_for(lambda: strict.pid(agent) not in (worker, None), what="a new worker")
    wait_for(lambda: has_ended(worker), what="the end of the old worker")


def test_a_hang_that_can_be_cancelled_costs_no_worker(strict):
    worker = wait_for(lambda: strict.pid("awaiting"))
    assert strict.ask(f"wait {strict.gate()}", "awaiting").status_code == 504
    assert strict.pid("awaiting") == worker


def test_others_go_on_while_one_turn_blocks_the_event_loop(tmp_path):
    with Rig(tmp_path, agents=["awaiting"]) as server:
        worker = server.pid("awaiting")
        with server.gate() as gate:
            blocking = server.call_without_reading(f"block {gate}", "awaiting")
            wait_for(lambda: len(server.workers) == 2, what="a second worker")
            assert server.pid("awaiting") not in (worker, None)
        assert status_on(blocking) == 200
        # The first was only slow, and keeps whatever its agent holds in memory.
        wait_for(lambda: server.pid("awaiting") == worker, what="the first worker's return")


def test_a_stream_that_never_ends_is_cut_at_the_time_limit(strict):
    wait_for(strict.pid)
    gate = strict.gate()
    response = strict.http.post(
        "/v1/responses", json={"model": "threaded", "input": f"drip {gate}", "stream": True}
    )
    assert "deadline_exceeded" in response.text
    row = strict.row_of(response)
    assert (row["status_code"], row["response"][:7]) == (504, "begun .")
    gate.wait("closed")
