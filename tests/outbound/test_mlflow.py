"""Against a real `mlflow server`, read back with MLflow's own client."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import httpx
import pytest
from mlflow import MlflowClient
from mlflow.entities import Trace

from roadstead.core.ids import trace_id
from tests.store.rows import execute
from tests.support.postgres import free_port
from tests.support.server import wait_for


@pytest.fixture(scope="module")
def tracking(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("mlflow"), free_port()
    url = f"http://127.0.0.1:{port}"
    options = ["--backend-store-uri", "sqlite:///mlflow.db", "--host", "127.0.0.1", "--port", str(port)]
    with (folder / "output").open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", "mlflow", "server", *options, "--workers", "1"],
            cwd=folder,
            env={**os.environ, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_MODEL_CATALOG_URI": ""},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )

    def is_up():
        assert process.poll() is None, (folder / "output").read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health", trust_env=False, verify=False).is_success

    try:
        wait_for(is_up, 150, "MLflow")
        yield MlflowClient(url)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def forwarded(server, tracking):
    server.forward("tracking", kind="mlflow", url=tracking.tracking_uri, endpoint="pilot")
    yield server
    server.http.delete("/api/v1/forwards/tracking").raise_for_status()


def caught_up(server):
    wait_for(lambda: server.status("tracking")["waiting"] == 0 or server.status("tracking")["last_error"])
    assert server.status("tracking")["last_error"] is None


def said_about(tracking, turn_id):
    found = tracking.get_trace(trace_id(turn_id), display=False).info.assessments
    return sorted((one.name, one.value, one.rationale, one.source.source_id) for one in found)


def spans_of(trace):
    return {
        span.span_id: (
            *(span.name, span.parent_id, span.start_time_ns, span.end_time_ns, span.status),
            [(event.name, event.attributes) for event in span.events],
        )
        for span in trace.data.spans
    }


def attributes_of(trace):
    # OTLP has no integer beyond 64 bits, so one arrives as text.
    return {
        (span.span_id, key): str(value) if key == "huge" else value
        for span in trace.data.spans
        for key, value in span.attributes.items()
    }


def test_traces_arrive_as_they_are_stored_even_if_sent_twice(forwarded, tracking):
    ids = [
        forwarded.ask("tide?", context={"conversation_id": "c-1", "user_id": "u-1"}),
        forwarded.ask("fail"),
    ]
    forwarded.assess(ids[0], value="positive")
    caught_up(forwarded)
    # As if the node had died before it could save its position.
    again = "UPDATE forwards SET turns_after = begins_after, assessments_after = assessments_after - 1"
    execute(forwarded.database, again)
    caught_up(forwarded)
    assert forwarded.status("tracking")["traces_sent"] == 4

    for turn_id in ids:
        here = Trace.from_json(forwarded.row("pilot", turn_id)["trace"])
        there = tracking.get_trace(trace_id(turn_id), display=False)
        assert spans_of(there) == spans_of(here)
        # MLflow derives some more.
        assert attributes_of(there).items() >= attributes_of(here).items()
        assert there.info.experiment_id == tracking.get_experiment_by_name("pilot").experiment_id
        assert there.info.tags.items() >= here.info.tags.items()
        assert there.info.trace_metadata.items() >= here.info.trace_metadata.items()
        for name in ("state", "request_time", "execution_duration", "request_preview", "client_request_id"):
            assert getattr(there.info, name) == getattr(here.info, name)
    assert said_about(tracking, ids[0]) == [("answer_correct", "positive", None, "analyst")]


def test_edits_and_withdrawals_follow(forwarded, tracking):
    turn_id = forwarded.ask("tide?")
    forwarded.assess(turn_id, value="negative", comment="Too early", corrected_answer="At noon")
    forwarded.assess(turn_id, name="note", comment="Only words")
    forwarded.assess(turn_id, name="safety", source_type="llm_judge", source_id="judge", error="No model")
    forwarded.assess(turn_id, name="expected_facts", is_expectation=True, value=["noon"])
    caught_up(forwarded)
    lasting = [("expected_facts", ["noon"], None, "analyst"), ("safety", None, None, "judge")]
    assert said_about(tracking, turn_id) == sorted(
        [
            ("answer_correct", "negative", "Too early", "analyst"),
            ("expected_response", "At noon", None, "analyst"),
            ("note", None, "Only words", "analyst"),
            *lasting,
        ]
    )

    forwarded.assess(turn_id, value="positive")
    forwarded.assess(turn_id, name="note")
    caught_up(forwarded)
    assert said_about(tracking, turn_id) == [("answer_correct", "positive", None, "analyst"), *lasting]


def test_a_deleted_experiment_holds_traces_back_until_it_is_restored(on_sqlite, tracking):
    experiment_id = tracking.create_experiment("Harbour / 潮")
    tracking.delete_experiment(experiment_id)
    on_sqlite.cli("forward", "add", "held", "--mlflow", tracking.tracking_uri, "--experiment", "Harbour / 潮")
    turn_id = on_sqlite.ask("tide?")
    assert "is deleted" in wait_for(lambda: on_sqlite.status("held")["last_error"])
    tracking.restore_experiment(experiment_id)
    wait_for(lambda: on_sqlite.status("held")["traces_sent"])
    on_sqlite.http.delete("/api/v1/forwards/held").raise_for_status()
    assert tracking.get_trace(trace_id(turn_id), display=False).info.experiment_id == experiment_id
