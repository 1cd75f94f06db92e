from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest

from tests.conversations.waiting import WHOLE, Gate, ended, first_events, resumed
from tests.formats.reading import reduce_responses
from tests.support.server import events_of, wait_for


@pytest.fixture
def gate(server):
    made = Gate(server.folder)
    yield made
    made.open()


def test_a_background_response_is_polled(server, client, gate):
    started = client.responses.create(**gate.ask, background=True)
    assert (started.status, started.background) == ("in_progress", True)
    with pytest.raises(openai.BadRequestError, match="in progress"):
        client.responses.create(model="recorder", input="next", previous_response_id=started.id)
    gate.open()
    assert ended(client, started.id).output_text == server.row("recorder", started.id)["response"] == WHOLE
    assert client.responses.cancel(started.id).status == "completed"


def test_a_dropped_stream_resumes_with_no_gap_and_no_repeat(server, client, gate):
    seen = first_events(client, gate)
    response_id = seen[0]["response"]["id"]
    with client.responses.stream(response_id=response_id, starting_after=5) as stream:
        gate.open()
        assert next(iter(stream)).sequence_number == 6
        assert stream.get_final_response().output_text == WHOLE
    events = resumed(server, seen)
    assert reduce_responses(events)["status"] == "completed"
    for count in range(1, len(events) + 1):
        assert resumed(server, events[:count]) == events
    assert gate.runs() == 1


def test_cancel(server, client, gate):
    seen = first_events(client, gate)
    response_id = seen[0]["response"]["id"]
    assert [client.responses.cancel(response_id).status for _ in range(2)] == ["cancelled"] * 2
    assert resumed(server, seen)[-1]["response"]["status"] == "cancelled"
    assert client.responses.retrieve(response_id).status == "cancelled"
    assert server.row("recorder", response_id)["status_code"] == 499


def test_a_failure_is_kept(client):
    failed = ended(client, client.responses.create(model="recorder", input="raise", background=True).id)
    assert (failed.status, failed.error.message) == ("failed", "The agent raised an error.")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("route", ["/v1/responses", "/serving-endpoints/recorder/invocations"])
def test_a_repeated_key_gets_the_first_answer(server, gate, route, stream):
    def call(_=None, http=server.http, **more):
        return http.post(
            route, json={**gate.ask, "stream": stream, **more}, headers={"Idempotency-Key": gate.name}
        )

    with ThreadPoolExecutor(4) as pool:
        together = pool.map(call, range(4))
        wait_for(gate.runs)
        gate.open()
        replies = [*together, call()]
    assert len({(reply.status_code, reply.text, reply.headers["x-request-id"]) for reply in replies}) == 1
    assert WHOLE in replies[0].text
    assert (gate.runs(), sum("idempotent-replayed" in reply.headers for reply in replies)) == (1, 4)

    assert call(temperature=0).status_code == 400
    other = server.client(server.user("other", recorder="CAN_QUERY"))
    assert (call(http=other).status_code, gate.runs()) == (200, 2)


def test_a_keyed_call_outlives_its_caller_and_a_failure_is_not_run_again(server, gate):
    key = {"Idempotency-Key": gate.name}
    with server.http.stream("POST", "/v1/responses", json={**gate.ask, "stream": True}, headers=key):
        pass
    gate.open()
    again = server.http.post("/v1/responses", json={**gate.ask, "stream": True}, headers=key)
    assert (events_of(again)[-1]["type"], gate.runs()) == ("response.completed", 1)

    failing = {"json": {"input": f"raise {gate.name}"}, "headers": {"Idempotency-Key": f"{gate.name} fails"}}
    statuses = [
        server.http.post("/serving-endpoints/recorder/invocations", **failing).status_code for _ in range(2)
    ]
    assert (statuses, gate.runs()) == ([424, 424], 2)


def test_after_a_crash_nothing_stays_in_progress_or_runs_twice(server, gate):
    client, keyed = server.openai(), Gate(server.folder)
    seen, polled = first_events(client, gate), client.responses.create(**gate.ask, background=True)
    call = {"json": keyed.ask, "headers": {"Idempotency-Key": keyed.name}}
    with ThreadPoolExecutor(1) as pool:
        cut = pool.submit(server.http.post, "/v1/responses", **call)
        wait_for(lambda: (gate.runs(), keyed.runs()) == (2, 1))
        server.kill()
        assert isinstance(cut.exception(), httpx.TransportError)
    server.start()

    events = resumed(server, seen)
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert events[-1]["response"]["status"] == ended(server.openai(), polled.id).status == "failed"
    assert "was not run again" in server.row("recorder", polled.id)["error"]
    assert server.http.post("/v1/responses", **call).status_code == 424
    assert (gate.runs(), keyed.runs()) == (2, 1)


def test_a_server_that_stops_finishes_its_background_turns(server, gate):
    started = server.openai().responses.create(**gate.ask, background=True)
    server.process.terminate()
    wait_for(lambda: "Waiting for the turns under way" in server.output)
    gate.open()
    server.process.wait()
    assert server.start().openai().responses.retrieve(started.id).output_text == WHOLE
