import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from mlflow.entities import Trace

from tests.support.server import Server, events_of
from tests.traces.stored import AGENTS, parents, trace_of

RETURN_TRACE = {"databricks_options": {"return_trace": True}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("spans"), AGENTS / "spanning.py") as running:
        yield running


def traced(server, act, **fields):
    response = server.invoke("spanning", {"input": act, **fields})
    assert response.status_code == 200, server.output
    return trace_of(server, "spanning", response)


def test_spans_keep_their_types_inputs_and_places(server):
    trace = traced(server, "span_types")
    types = [span.span_type for span in trace.data.spans]
    assert types == ["AGENT", "AGENT", "TOOL", "LLM", "RETRIEVER", "MEMORY", "JUDGE"]
    assert parents(trace)[:3] == [("predict", None), ("my predict", "predict"), ("tool", "my predict")]
    root, _, tool, *_ = trace.data.spans
    assert root.inputs["request"]["input"][0]["content"] == "span_types"
    assert (tool.inputs, tool.outputs) == ({"prompt": "SECRET-PROMPT"}, "SECRET-DOCUMENT")
    assert root.start_time_ns <= tool.start_time_ns <= tool.end_time_ns <= root.end_time_ns
    assert {span.trace_id for span in trace.data.spans} == {trace.info.trace_id}
    assert (trace.info.state, trace.info.response_preview) == ("OK", "Ten euros.")


def test_a_secret_that_a_span_yields_in_pieces_is_not_kept(server):
    trace = traced(server, "spelled")
    assert trace.search_spans(name="spell_out")[0].inputs == {"text": "[redacted]"}
    assert "abcd0123" not in trace.to_json()


def test_the_ids_of_the_conversation_the_user_and_the_request_reach_the_trace(server):
    info = traced(
        server, "hi", context={"conversation_id": "c-1", "user_id": 7}, client_request_id="r-1"
    ).info
    assert info.client_request_id == "r-1"
    assert info.trace_metadata["mlflow.trace.session"] == "c-1"
    assert info.trace_metadata["mlflow.trace.user"] == "7"


def test_what_the_agent_says_about_its_trace_is_kept(server):
    info = traced(server, "labels").info
    assert info.tags.items() >= {"topic": "fees", "count": "3", "late": "yes", "scoped": "yes"}.items()
    metadata = {"release": "r1", "mlflow.trace.session": "its-own", "roadstead.caller": "admin"}
    assert info.trace_metadata.items() >= metadata.items()
    assert info.response_preview == "short"
    assert [(assessment.name, assessment.value) for assessment in info.assessments] == [("polite", True)]
    assert not (AGENTS / "mlflow.db").exists()


def test_thread_pools_shared_by_turns_keep_each_turns_trace_and_caller(server):
    users = [f"analyst-{number}" for number in range(4)]
    clients = [server.client(server.user(user, spanning="CAN_QUERY")) for user in users]
    with ThreadPoolExecutor(4) as callers:
        responses = list(
            callers.map(lambda http: server.invoke("spanning", {"input": "pools"}, http), clients)
        )
    for user, response in zip(users, responses, strict=True):
        assert response.json()["custom_outputs"]["result"] == {"names": [user] * 3}
        trace = trace_of(server, "spanning", response)
        assert parents(trace)[3:] == [*[("look_up", "fan out")] * 3, ("plain thread", "fan out")]
        assert {span.outputs for span in trace.search_spans(name="look_up")} == {user}


def test_a_span_keeps_more_than_128_attributes_and_events(server):
    [span] = traced(server, "many").search_spans(name="many")
    assert [span.attributes[f"key {number}"] for number in range(300)] == list(range(300))
    assert [event.name for event in span.events] == [f"event {number}" for number in range(300)]


def test_values_that_json_lacks_are_stored_as_the_nearest_that_it_has(server):
    span = traced(server, "odd").data.spans[-1]
    assert span.name == "odd \ufffd"
    assert span.inputs.items() >= {"nan": None, "bytes": "/wA=", "half": "a\ufffd", "nul": "\0"}.items()
    assert span.events[0].attributes["half"] == "a\ufffd"


def test_images_stay_in_the_trace(server):
    [span] = traced(server, "images").search_spans(name="images")
    assert span.inputs["url"] == span.outputs == "data:image/png;base64,UE5H"


def test_a_trace_past_the_limit_loses_its_largest_values_and_says_so(server):
    response = server.invoke("spanning", {"input": "vast"})
    assert response.status_code == 200
    trace = trace_of(server, "spanning", response)
    assert trace.info.tags["roadstead.shortened"] == "true"
    assert [span.inputs for span in trace.search_spans(name="vast")] == [
        "<8,388,610 characters left out>"
    ] * 33
    assert trace.data.spans[-1].inputs == {"subject": "fees"}


def test_a_stream_stores_its_whole_answer_with_the_citations(server):
    response = server.invoke("spanning", {"input": "span_types", "stream": True, **RETURN_TRACE})
    row = server.row("spanning", response.headers["x-request-id"])
    stored = json.loads(row["response_raw"])
    assert row["response"] == stored["output"][0]["content"][0]["text"] == "Ten euros."
    assert stored["custom_outputs"] == {"citations": [{"doc_uri": "fees.md"}]}
    trace = Trace.from_json(row["trace"])
    assert (trace.data.spans[0].outputs, len(trace.data.spans)) == (stored, 6)
    assert events_of(response)[-1]["databricks_output"]["trace"] == json.loads(row["trace"])


def test_only_a_manager_gets_more_than_the_outline(server):
    body, answers = {"input": "span_types", **RETURN_TRACE}, {}
    for level in ("CAN_QUERY", "CAN_MANAGE"):
        http = server.client(server.user(level.lower(), spanning=level))
        answers[level] = server.invoke("spanning", body, http)
    assert ["SECRET" in answer.text for answer in answers.values()] == [False, True]
    outline, whole = (Trace.from_dict(a.json()["databricks_output"]["trace"]) for a in answers.values())
    assert parents(outline) == parents(whole)
    assert outline.data.spans[0].outputs["output"] == answers["CAN_QUERY"].json()["output"]


def test_the_outline_of_a_failed_stream_holds_no_exception_text(server):
    http = server.client(server.user("reader", spanning="CAN_QUERY"))
    response = http.post(
        "/v1/responses", json={"model": "spanning", "input": "fail", "stream": True, **RETURN_TRACE}
    )
    assert events_of(response)[-1]["databricks_output"]["trace"]["info"]["state"] == "ERROR"
    assert "SECRET" not in response.text
    assert "SECRET-CAUSE" in trace_of(server, "spanning", response).data.spans[1].status.description


def test_an_agent_that_sends_its_traces_elsewhere_still_has_them_in_its_row(server):
    assert len(traced(server, "elsewhere").search_spans(name="look_up")) == 2
    assert len(traced(server, "span_types").data.spans) == 7
