"""Each change is made on one node and looked for on the other at once, with no waiting."""

import asyncio
import json
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from roadstead.core.errors import RoadsteadError
from roadstead.store import database
from roadstead.store.database import Database
from roadstead.store.freshness import write_alone
from tests.conversations.waiting import WHOLE, ended, first_events, resumed
from tests.formats.reading import reduce_responses
from tests.nodes.conftest import RECORDER
from tests.support.server import Server, events_of, wait_for

HELLO = {"input": "hello"}
ENDPOINT = "/api/v1/endpoints/recorder"


def version_on(node):
    return node.invoke("recorder", HELLO).raise_for_status().headers["served-model-name"]


def test_a_deploy_and_each_change_of_traffic_hold_on_both(cluster):
    assert [version_on(node) for node in cluster.nodes] == ["v1", "v1"]
    cluster.deploy()
    assert [version_on(node) for node in cluster.nodes] == ["v2", "v2"]
    cluster.one.http.post(f"{ENDPOINT}/rollback").raise_for_status()
    assert version_on(cluster.two) == "v1"
    cluster.two.http.put(f"{ENDPOINT}/traffic", json={"shares": {"v2": 100}}).raise_for_status()
    assert version_on(cluster.one) == "v2"
    cluster.one.http.delete(f"{ENDPOINT}/versions/v1").raise_for_status()
    gone = cluster.two.http.post("/serving-endpoints/recorder/served-models/v1/invocations", json=HELLO)
    assert gone.status_code == 404
    wait_for(lambda: [len(node.workers) for node in cluster.nodes] == [1, 1], what="v1's workers to end")


def test_a_token_and_a_grant_end_on_both(cluster):
    one, two = cluster.one, cluster.two
    as_ann = two.client(one.user("ann", recorder="CAN_QUERY"))
    assert two.invoke("recorder", HELLO, as_ann).status_code == 200
    one.http.delete(f"{ENDPOINT}/grants/ann").raise_for_status()
    assert two.invoke("recorder", HELLO, as_ann).status_code == 403
    [token] = as_ann.get("/api/v1/tokens").json()
    one.http.delete(f"/api/v1/tokens/{token['id']}").raise_for_status()
    assert two.invoke("recorder", HELLO, as_ann).status_code == 401


def test_a_rate_limit_is_counted_once(cluster):
    token = cluster.front.user("bo", recorder="CAN_QUERY")
    limits = {"rate_limits": [{"key": "user", "principal": "bo", "calls": 7}]}
    cluster.one.http.put(f"{ENDPOINT}/gateway", json=limits).raise_for_status()
    with ThreadPoolExecutor(20) as pool:
        replies = pool.map(
            lambda node: node.invoke("recorder", HELLO, node.client(token)), cluster.nodes * 10
        )
    assert sorted(reply.status_code for reply in replies) == [200] * 7 + [429] * 13


def test_a_history_goes_from_node_to_node(cluster):
    one, two = (node.openai() for node in cluster.nodes)
    first = one.responses.create(model="recorder", input="hello")
    second = two.responses.create(model="recorder", input="recall", previous_response_id=first.id)
    assert json.loads(second.output_text) == ["user: hello", "assistant: heard 1"]

    together = {"model": "recorder", "conversation": two.conversations.create().id}
    heard = [client.responses.create(**together, input="hello").output_text for client in (one, two, one)]
    assert heard == ["heard 1", "heard 3", "heard 5"]


@pytest.mark.parametrize("stream", [False, True])
def test_one_key_sent_to_both_at_once_runs_the_agent_once(cluster, gate, stream):
    call = {"json": {**gate.ask, "stream": stream}, "headers": {"Idempotency-Key": gate.name}}
    with ThreadPoolExecutor(6) as pool:
        replies = pool.map(lambda node: node.http.post("/v1/responses", **call), cluster.nodes * 3)
        wait_for(gate.runs)
        gate.open()
    [(status, text)] = {(reply.status_code, reply.text) for reply in replies}
    assert (status, WHOLE in text, gate.runs()) == (200, True, 1)


def test_a_stream_resumes_on_the_other(cluster, gate):
    seen = first_events(cluster.one.openai(), gate)
    response_id = seen[0]["response"]["id"]
    with cluster.two.openai().responses.stream(response_id=response_id, starting_after=5) as stream:
        gate.open()
        assert stream.get_final_response().output_text == WHOLE
    assert reduce_responses(resumed(cluster.front, seen))["status"] == "completed"


def test_a_turn_is_cancelled_from_the_other(cluster, gate):
    seen = first_events(cluster.one.openai(), gate)
    response_id = seen[0]["response"]["id"]
    assert cluster.two.openai().responses.cancel(response_id).status == "cancelled"
    assert resumed(cluster.two, seen)[-1]["response"]["status"] == "cancelled"
    assert cluster.two.row("recorder", response_id)["status_code"] == 499


def test_a_background_turn_outlasts_a_restart_of_the_database(cluster, gate, postgres_server):
    seen = first_events(cluster.one.openai(), gate)
    postgres_server.stop()
    try:
        assert cluster.two.http.get(f"/v1/responses/{seen[0]['response']['id']}").status_code == 503
        gate.open()
        wait_for(lambda: "is waiting for the database" in cluster.one.output, what="a write to fail")
    finally:
        postgres_server.start()
    response = reduce_responses(resumed(cluster.two, seen))
    assert (response["status"], response["output"][0]["content"][0]["text"]) == ("completed", WHOLE)


def test_an_answer_waits_for_the_database_to_return(cluster, gate, postgres_server):
    with cluster.two.http.stream("POST", "/v1/responses", json={**gate.ask, "stream": True}) as reply:
        turn_id = reply.headers["x-request-id"]
        postgres_server.stop("immediate")
        try:
            gate.open()
            wait_for(lambda: f"{turn_id} is waiting" in cluster.two.output, what="its row to fail")
        finally:
            postgres_server.start()
        reply.read()
    assert events_of(reply)[-1]["type"] == "response.completed"
    assert cluster.one.row("recorder", turn_id)["response"] == WHOLE


def test_a_node_that_stalls_in_a_transaction_loses_its_locks(postgres_server, monkeypatch):
    monkeypatch.setattr(database, "STALL_SECONDS", 1)
    url, has_lock, may_go_on = postgres_server.fresh_url(), threading.Event(), threading.Event()
    stalled, sound = Database(url), Database(url)
    stalled.limit_stalls()

    async def both():
        stalling = asyncio.create_task(write_alone(stalled, lambda _: (has_lock.set(), may_go_on.wait(90))))
        await asyncio.to_thread(has_lock.wait)
        await write_alone(sound, lambda _: may_go_on.set())
        await stalling

    with closing(stalled), closing(sound), pytest.raises(RoadsteadError, match="cannot be reached"):
        asyncio.run(both())


def test_the_other_ends_the_turns_of_a_node_that_is_killed(cluster, gate):
    seen = first_events(cluster.one.openai(), gate)
    response_id = seen[0]["response"]["id"]
    cluster.one.kill()
    try:
        events = resumed(cluster.front, seen)
        assert [event["sequence_number"] for event in events] == list(range(len(events)))
        assert events[-1]["response"]["status"] == "failed"
        assert ended(cluster.front.openai(), response_id).status == "failed"
        assert "was not run again" in cluster.front.row("recorder", response_id)["error"]
    finally:
        cluster.one.start()
    assert gate.runs() == 1


def test_a_frozen_node_cannot_undo_what_was_said_of_its_turn(cluster, gate):
    seen = first_events(cluster.one.openai(), gate)
    response_id = seen[0]["response"]["id"]
    cluster.one.process.send_signal(signal.SIGSTOP)
    try:
        events = resumed(cluster.two, seen)
    finally:
        gate.open()
        cluster.one.process.send_signal(signal.SIGCONT)
    wait_for(lambda: response_id in cluster.one.output, what="the node to find that it is too late")
    assert resumed(cluster.one, seen) == events
    assert events[-1]["response"]["status"] == ended(cluster.one.openai(), response_id).status == "failed"


def test_a_rolling_restart_fails_no_request(cluster):
    stop, http = threading.Event(), cluster.front.client(cluster.front.token)
    # When nginx reloads, it closes its own idle connections under any client.
    http.headers["Connection"] = "close"

    def keep_calling(stream):
        replies = []
        while not stop.wait(0.005):
            replies.append(cluster.front.invoke("recorder", {"input": "rolling", "stream": stream}, http))
        return replies

    with ThreadPoolExecutor(4) as pool:
        callers = pool.map(keep_calling, [False, True] * 2)
        try:
            for node in cluster.nodes:
                cluster.front.send_to([other for other in cluster.nodes if other is not node])
                node.stop()
                node.start()
                # A node that says it is ready has loaded what was deployed.
                assert node.http.get(ENDPOINT).json()["versions"][-1]["workers"] == 1
                cluster.front.send_to(cluster.nodes)
        finally:
            stop.set()
    replies = [reply for caller in callers for reply in caller]
    assert {(reply.status_code, "heard 1" in reply.text) for reply in replies} == {(200, True)}
    counted = "SELECT count(*) AS n FROM recorder_payload_request_logs WHERE request = 'rolling'"
    assert cluster.front.sql(counted) == [{"n": len(replies)}]


def test_a_stopping_node_answers_on_a_connection_that_it_has_accepted(tmp_path):
    with Server(tmp_path) as node, socket.create_connection(("127.0.0.1", node.port)) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\n")
        node.http.get("/health")
        node.process.terminate()
        wait_for(lambda: not is_listening(node), what="the port to close")
        connection.sendall(b"Host: test\r\n\r\n")
        assert connection.recv(1024).startswith(b"HTTP/1.1 200")


def is_listening(node):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", node.port)) == 0


def refusal(server):
    with pytest.raises(AssertionError, match="the server ended"), server:
        pass
    assert (server.process.returncode, "Traceback" in server.output) == (1, False)
    return " ".join(server.output.split())


def test_a_node_with_another_key_is_refused(cluster, tmp_path):
    stranger = Server(tmp_path, env={**cluster.env, "ROADSTEAD_SECRET_KEY": "another key altogether"})
    stranger.token = "another-admin-token"
    assert "Give every node the same ROADSTEAD_SECRET_KEY" in refusal(stranger)
    assert cluster.front.invoke("recorder", HELLO).status_code == 200


def test_nodes_that_start_together_agree_on_the_admin_token_and_the_version(postgres_server, tmp_path):
    env = {
        "ROADSTEAD_DATABASE": postgres_server.fresh_url(),
        "ROADSTEAD_SECRET_KEY": "the key of both",
        "ROADSTEAD_ADMIN_TOKEN": "",
        "GATES": str(tmp_path),
    }
    nodes = [Server(tmp_path / name, RECORDER, env=env) for name in ("one", "two")]
    # Together, so that both find the database empty.
    with ThreadPoolExecutor(2) as pool:
        starts = [pool.submit(node.start) for node in nodes]
    try:
        assert [start.exception() for start in starts] == [None, None]
        [token] = {(node.data / "admin-token").read_text().strip() for node in nodes}
        for node in nodes:
            [version] = node.client(token).get(ENDPOINT).json()["versions"]
            assert (version["name"], version["workers"]) == ("v1", 1)
    finally:
        for node in nodes:
            node.stop()


def test_a_second_server_on_one_sqlite_folder_or_file_is_refused(tmp_path):
    with Server(tmp_path / "first") as first:
        same_folder = Server(tmp_path / "second")
        same_folder.arguments[-1] = str(first.data)
        same_file = Server(tmp_path / "third", "--database", f"sqlite:///{first.data / 'roadstead.db'}")
        for second in (same_folder, same_file):
            assert "Another server is using" in (said := refusal(second))
            assert "Servers can share only PostgreSQL" in said
        assert first.http.get("/api/v1/me").status_code == 200
