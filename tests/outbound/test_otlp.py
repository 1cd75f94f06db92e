import json
import threading

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tests.outbound.collector import Collector, attributes
from tests.outbound.harbour import Harbour
from tests.support.server import wait_for

KEY = "collector-key-0123456789"


@pytest.fixture
def collector():
    with Collector() as running:
        yield running
        running.shutdown()


@pytest.fixture(autouse=True)
def remove_forwards(request):
    names = {"server", "on_sqlite", "on_postgresql"}.intersection(request.fixturenames)
    servers = list(map(request.getfixturevalue, names))
    yield
    for server in servers:
        server.http.delete("/api/v1/forwards/out")


def plain(*turn_ids):
    return [turn_id.replace("-", "") for turn_id in turn_ids]


def test_new_traces_arrive_with_the_credentials_which_are_kept_secret(on_sqlite, collector):
    server = on_sqlite
    server.ask("before the forward")
    options = ["--otlp", collector.url, "--key-env", "KEY", "--header", "X-Team=TEAM"]
    server.cli("forward", "add", "out", *options, env={"KEY": KEY, "TEAM": "pilots"})
    ids = server.ask("tide?", context={"conversation_id": "c-1", "user_id": "u-1"}), server.ask("fail")
    wait_for(lambda: server.status("out")["traces_sent"] == 2)

    assert collector.trace_ids == plain(*ids)
    path, headers = collector.calls[0]
    assert (path, headers["authorization"], headers["x-team"]) == ("/v1/traces", f"Bearer {KEY}", "pilots")
    assert attributes(collector.taken[0].resource) == {"service.name": "pilot"}
    root, *_, child = collector.taken[0].scope_spans[0].spans
    assert attributes(root).items() >= {"session.id": "c-1", "user.id": "u-1"}.items()
    assert (child.name, child.parent_span_id) == ("look up", root.span_id)
    expected = {"count": 3, "huge": str(2**70), "digits": "42", "yes": True, "mlflow.spanType": "RETRIEVER"}
    assert attributes(child).items() >= expected.items()
    assert json.loads(attributes(child)["mlflow.spanOutputs"]) == [{"page_content": "高潮 at noon"}]
    assert attributes(child.events[0]) == {"documents": 1}
    failed = collector.taken[1].scope_spans[0].spans[0].status
    assert failed.code == failed.STATUS_CODE_ERROR

    listed = server.cli("forward", "list").stdout
    assert collector.url in listed
    assert (
        KEY not in f"{listed} {server.sql('SELECT * FROM forwards')} {server.sql('SELECT * FROM audit_log')}"
    )
    server.cli("forward", "remove", "out")
    assert (
        server.sql("SELECT name FROM forwards UNION SELECT name FROM leases WHERE name LIKE 'forward%'") == []
    )


def test_an_outage_shows_in_the_status_and_loses_nothing(server, collector):
    collector.answer = lambda body: (401, f"{KEY} has expired".encode())
    server.forward("out", kind="otlp", url=f"{collector.url}/own/path", key=KEY)
    ids = [server.ask("one"), server.ask("two")]
    assert wait_for(lambda: server.status("out")["last_error"]) == "Status 401: [secret] has expired"
    status = server.status("out")
    assert (status["waiting"], status["rejected"], status["lag_seconds"] > 0) == (2, 0, True)
    assert KEY not in server.output

    collector.answer = lambda body: (200, b"")
    server.forward("out", kind="otlp", url=f"{collector.url}/own/path", key="a-new-key")
    wait_for(lambda: server.status("out")["waiting"] == 0)
    assert set(collector.trace_ids) == set(plain(*ids))
    assert (collector.calls[-1][0], collector.calls[-1][1]["authorization"]) == (
        "/own/path",
        "Bearer a-new-key",
    )


def test_callers_are_answered_while_the_collector_hangs(on_sqlite, collector):
    go = threading.Event()
    collector.answer = lambda body: go.wait(60) and (200, b"")
    on_sqlite.forward("out", kind="otlp", url=collector.url)
    ids = [on_sqlite.ask("one")]
    wait_for(lambda: collector.calls)
    ids += [on_sqlite.ask("more") for _ in range(5)]
    assert not collector.taken
    go.set()
    wait_for(lambda: collector.trace_ids == plain(*ids))


def test_a_rejected_trace_waits_aside_and_is_tried_again(server, collector):
    endpoint = server.new_endpoint()
    traces = [server.row("pilot", server.ask(question))["trace"] for question in ("fine", "poison")]
    for count, trace in ((3, traces[0]), (1, traces[1]), (1, '{"data": 1}'), (1, None), (3, traces[0])):
        server.fill(endpoint, count, trace=trace)
    collector.answer = lambda body: (400, b"not this one") if b"poison" in body else (200, b"")
    server.forward("out", kind="otlp", url=collector.url, endpoint=endpoint.name, history=True)
    wait_for(lambda: server.status("out")["waiting"] == 0)
    assert (len(collector.taken), server.status("out")["rejected"]) == (6, 2)

    collector.answer = lambda body: (200, b"")
    wait_for(lambda: server.status("out")["rejected"] == 1)
    assert len(collector.taken) == server.status("out")["traces_sent"] == 7
    assert "cannot be written as OTLP" in server.status("out")["last_error"]


def test_spans_that_the_collector_drops_are_reported(on_sqlite, collector):
    partial = ExportTraceServiceResponse(partial_success={"rejected_spans": 1, "error_message": "too old"})
    collector.answer = lambda body: (200, partial.SerializeToString())
    on_sqlite.forward("out", kind="otlp", url=collector.url)
    on_sqlite.ask("one")
    assert wait_for(lambda: on_sqlite.status("out")["last_error"]) == "The collector dropped 1 spans: too old"


def test_one_node_forwards_and_another_takes_over(postgres_server, collector, tmp_path):
    url, trace = postgres_server.fresh_url(), '{"info": {}, "data": {"spans": []}}'
    with Harbour(tmp_path / "first", url) as first:
        endpoint = first.new_endpoint()
        first.forward("out", kind="otlp", url=collector.url)
        wait_for(lambda: first.sql("SELECT * FROM leases WHERE name LIKE 'forward%'"))
        with Harbour(tmp_path / "second", url) as second:
            (like,) = first.fill(endpoint, 1, trace=trace)
            with first.slow_commit(like):
                first.fill(endpoint, 148, trace=trace)
            wait_for(lambda: second.status("out")["traces_sent"] == 150)
            assert len(collector.taken) == 150

            first.kill()
            second.fill(endpoint, 5, trace=trace)
            wait_for(lambda: second.status("out")["traces_sent"] == 155)
            assert len(collector.taken) == 155


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"url": "collector:4318"}, "http or https"),
        ({"experiment": "x"}, "Only an MLflow server"),
        ({"endpoint": "absent"}, "absent"),
        ({"kind": "mlflow"}, "Remove it first"),
        ({"headers": {"x-team": "two\nlines"}}, "one line"),
    ],
)
def test_a_bad_forward_is_refused(on_sqlite, collector, change, words):
    body = {"kind": "otlp", "url": collector.url}
    on_sqlite.forward("out", **body)
    reply = on_sqlite.http.put("/api/v1/forwards/out", json=body | change)
    assert reply.is_client_error
    assert words in reply.json()["message"]


def test_managing_an_endpoint_is_not_enough(on_sqlite, collector):
    http = on_sqlite.client(on_sqlite.user("forwarder", pilot="CAN_MANAGE"))
    body = {"kind": "otlp", "url": collector.url, "endpoint": "pilot"}
    assert http.put("/api/v1/forwards/out", json=body).status_code == 403
