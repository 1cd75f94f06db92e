import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest

from tests.faults.rig import BOTH, has_ended, span_names
from tests.support.server import wait_for


@pytest.mark.parametrize(
    ("agent", "act", "cause"),
    [
        ("threaded", "raise", "ValueError: SECRET-CAUSE"),
        ("threaded", "raise-half-a-character", "ValueError: SECRET-CAUSE"),
        ("threaded", "raise-unprintable", "UnprintableError"),
        ("threaded", "quit", "SystemExit: SECRET-CAUSE"),
        ("awaiting", "raise", "ValueError: SECRET-CAUSE"),
        ("awaiting", "quit", "SystemExit: SECRET-CAUSE"),
    ],
)
def test_an_exception_goes_to_the_row_and_not_to_the_caller(rig, agent, act, cause):
    worker = rig.pid(agent)
    response = rig.ask(act, agent)
    assert (response.status_code, response.headers["x-should-retry"]) == (424, "false")
    assert response.json()["request_id"] == response.headers["x-request-id"]
    assert "SECRET" not in response.text
    row = rig.row_of(response, agent)
    assert row["status_code"] == 424
    assert cause in row["error"]
    assert span_names(row) == ["predict", "work"]
    assert json.loads(row["trace"])["info"]["state"] == "ERROR"
    assert rig.pid(agent) == worker


def test_a_reply_that_is_nonsense_is_424(rig):
    response = rig.ask("nonsense")
    assert response.status_code == rig.row_of(response)["status_code"] == 424


@pytest.mark.parametrize("agent", BOTH)
def test_a_failure_in_mid_stream_breaks_the_connection_and_keeps_the_text(rig, agent):
    question, received = f"raise {rig.gate()}", []
    body = {"input": question, "stream": True}
    with (
        rig.http.stream("POST", f"/serving-endpoints/{agent}/invocations", json=body) as response,
        pytest.raises(httpx.RemoteProtocolError),
    ):
        received.extend(response.iter_lines())
    assert "AGENT_FAILED" in "".join(received)
    assert "SECRET" not in "".join(received)
    [row] = rig.rows(question, agent)
    assert (row["status_code"], row["response"]) == (424, "begun ")


def test_a_failure_in_mid_stream_makes_the_openai_client_raise(rig):
    client = rig.openai()
    with pytest.raises(openai.APIError, match="The agent raised an error"):
        list(client.responses.create(model="threaded", input="raise", stream=True))
    messages = [{"role": "user", "content": "raise"}]
    with pytest.raises(openai.APIError, match="The agent raised an error"):
        list(client.chat.completions.create(model="threaded", messages=messages, stream=True))


@pytest.mark.parametrize("agent", BOTH)
def test_a_worker_that_exits_fails_each_of_its_turns_and_is_replaced(rig, agent):
    worker = rig.pid(agent)
    with ThreadPoolExecutor(3) as callers, rig.gate() as gate:
        waiting = [callers.submit(rig.ask, f"wait {gate}", agent) for _ in range(3)]
        gate.wait(times=3)
        responses = [rig.ask("exit", agent), *(call.result() for call in waiting)]
    for response in responses:
        row = rig.row_of(response, agent)
        assert response.status_code == row["status_code"] == 424
        assert "status 7" in row["error"]
        assert span_names(row) == ["predict"]
    assert rig.pid(agent) not in (worker, None)


def test_an_agent_that_no_longer_loads_is_503_until_it_does(rig):
    rig.ask("spawn").raise_for_status()
    [child] = [child for worker in rig.workers for child in worker.children()]
    broken = rig.gate("broken")
    broken.open()
    try:
        assert rig.ask("exit").status_code == 424
        response = rig.ask("hello")
    finally:
        broken.shut()
    assert (response.status_code, response.headers["retry-after"]) == (503, "2")
    assert "SECRET" not in response.text
    assert "SECRET-CAUSE at load" in rig.row_of(response)["error"]
    wait_for(lambda: has_ended(child.pid), what="the end of the dead worker's own child")
    wait_for(rig.pid, what="a worker that loads")
