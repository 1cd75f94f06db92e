"""Against a real `mlflow server`."""

from roadstead.core.ids import trace_id
from tests.operating.looking import erase
from tests.outbound.test_mlflow import said_about, tracking  # noqa: F401
from tests.store.rows import execute
from tests.support.postgres import free_port
from tests.support.server import wait_for


def test_copies_are_deleted_even_after_an_outage(server, tracking):  # noqa: F811
    def forward_to(url, experiment):
        server.forward("copies", kind="mlflow", url=url, endpoint="echo", experiment=experiment)

    def ask(label):
        return server.invoke("echo", {"input": "hello", "context": {"user_id": label}}).headers[
            "x-request-id"
        ]

    def traces():
        found = tracking.search_traces(locations=[tracking.get_experiment_by_name(first).experiment_id])
        return {trace.info.trace_id for trace in found}

    first = f"first-{server.port}"
    forward_to(tracking.tracking_uri, first)
    kai, lena, other = ask("kai"), ask("lena"), ask("other")
    server.assess(other, source_id="app", source_label="kai", value=False, corrected_answer="better")
    server.assess(other, source_id="omar", value=True)
    wait_for(lambda: server.status("copies")["assessments_sent"] == 2)
    assert traces() == set(map(trace_id, (kai, lena, other)))

    assert erase(server, user_id="kai")["mlflow"] == [
        {"forward": "copies", "found": 2, "waiting": 0, "error": None}
    ]
    assert traces() == set(map(trace_id, (lena, other)))
    assert [source for *_, source in said_about(tracking, other)] == ["omar"]

    forward_to(f"http://127.0.0.1:{free_port()}", first)
    [copies] = erase(server, user_id="lena")["mlflow"]
    assert (copies["waiting"], "No answer" in copies["error"]) == (1, True)
    forward_to(tracking.tracking_uri, "another experiment")
    wait_for(lambda: traces() == {trace_id(other)})

    # The second round finds nothing there, and that settles it.
    wait_for(lambda: not server.sql("SELECT 1 FROM recalls WHERE NOT is_repeat"))
    execute(server.database, "UPDATE recalls SET due_at = 0")
    wait_for(lambda: not server.sql("SELECT 1 FROM recalls"))
    server.http.delete("/api/v1/forwards/copies").raise_for_status()
