import json

import mlflow
import pytest
from mlflow.entities import Trace

from tests.review.reviewing import ok

FEEDBACK = "/serving-endpoints/agent/served-models/feedback/invocations"
GOOD = [{"ratings": {"answer_correct": {"value": "positive"}}}]


def trace_of(server, turn_id):
    return Trace.from_json(server.row("agent", turn_id)["trace"])


def assessments_route(server, turn_id):
    return f"/api/3.0/mlflow/traces/{trace_of(server, turn_id).info.trace_id}/assessments"


@pytest.mark.parametrize("nested", [lambda value: value, json.dumps], ids=["objects", "json texts"])
def test_the_feedback_model_takes_databricks_records(server, nested):
    member = server.member("front-end")
    turn_id = server.turn(http=member.http)
    record = {
        "request_id": turn_id,
        "source": nested({"id": "admin", "type": "human"}),
        "text_assessments": nested([GOOD[0] | {"free_text_comment": "良い 🙂"}]),
        "retrieval_assessments": nested([{"ratings": {"groundedness": {"value": True}}}]),
    }
    reply = ok(member.http.post(FEEDBACK, json={"dataframe_records": [record]}))
    assert len(reply["predictions"][0]["assessment_ids"]) == 2
    text, source = sorted(server.assessments(turn_id), key=lambda row: row["name"])
    assert json.loads(text["source"]) == {"id": "front-end", "type": "human", "tags": {"label": "admin"}}
    assert (text["rating"], json.loads(text["text_assessment"])["free_text_comment"]) == (
        "positive",
        "良い 🙂",
    )
    assert json.loads(source["retrieval_assessment"])["ratings"]["groundedness"]["value"] is True
    assert [one.value for one in trace_of(server, turn_id).info.assessments] == ["positive", True]


@pytest.mark.parametrize(
    "content_type", [None, "application/x-www-form-urlencoded", "application/json; charset=utf8"]
)
def test_plain_curl_works_with_a_bom_basic_auth_and_odd_values(server, content_type):
    turn_id = server.turn()
    record = {
        "request_id": turn_id,
        "source": {"id": 42},
        "text_assessments": [{"free_text_comment": "\0 \ud83d", "ratings": None}],
        "retrieval_assessments": None,
        "unknown": 1,
    }
    body = "\ufeff" + json.dumps({"dataframe_records": [record]})
    headers = {"content-type": content_type} if content_type else {}
    ok(server.client(None).post(FEEDBACK, content=body, headers=headers, auth=("token", server.token)))
    assert [one.rationale for one in trace_of(server, turn_id).info.assessments] == ["\ufffd \ufffd"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("[]", "body"),
        ('{"dataframe_records": [private', "not valid JSON"),
        ('{"dataframe_records": [{"request_id": ["private"]}]}', "request_id"),
        ('{"dataframe_records": [{"request_id": "a", "source": "private"}]}', "not JSON"),
    ],
)
def test_a_bad_body_gets_a_short_400_that_does_not_echo_it(server, body, cause):
    refused = server.http.post(FEEDBACK, content=body, headers={"content-type": "application/json"})
    assert (refused.status_code, cause in refused.text, "private" in refused.text) == (400, True, False)


def test_only_reviewers_rate_others_turns_and_a_batch_is_all_or_nothing(server):
    member = server.member("front-end")
    own, foreign = server.turn(http=member.http), server.turn()
    batch = {"dataframe_records": [{"request_id": key, "text_assessments": GOOD} for key in (own, foreign)]}
    assert member.http.post(FEEDBACK, json=batch).status_code == 404
    assert server.http.post(FEEDBACK.replace("/agent/", "/other/"), json=batch).status_code == 404
    assert server.assessments(own) == []
    expert = server.member("expert", "CAN_REVIEW")
    assert len(ok(expert.http.post(FEEDBACK, json=batch))["predictions"]) == 2
    assert expert.read(foreign).status_code == 404


def test_the_chat_templates_assessment_can_be_edited_by_its_author_only(server):
    member = server.member("front-end")
    turn_id = server.turn(http=member.http)
    route = assessments_route(server, turn_id)
    source = {"source_type": "HUMAN", "source_id": "someone@example.com"}
    good = {"assessment_name": "user_feedback", "source": source, "feedback": {"value": True}}
    made = ok(member.http.post(route, json={"assessment": good}))["assessment"]["assessment_id"]
    edit = {"assessment": good | {"feedback": {"value": False}}, "update_mask": "feedback"}
    assert server.http.patch(f"{route}/{made}", json=edit).status_code == 404
    assert server.member("stranger").http.post(route, json={"assessment": good}).status_code == 404
    assert ok(member.http.patch(f"{route}/{made}", json=edit))["assessment"]["assessment_id"] == made
    rows = {(row["rating"], bool(row["is_current"])) for row in server.assessments(turn_id)}
    assert rows == {("positive", False), ("negative", True)}


def test_mlflows_own_client_logs_reads_changes_and_deletes(server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url)
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", server.token)
    monkeypatch.setattr("mlflow.tracking._tracking_service.utils._tracking_uri", server.url)
    turn_id = server.turn()
    trace_id = trace_of(server, turn_id).info.trace_id
    score = mlflow.log_feedback(trace_id=trace_id, name="score", value=0.5, metadata={"by": "rule"})
    facts = mlflow.log_expectation(trace_id=trace_id, name="expected_facts", value=["3 crowns"])
    mlflow.log_feedback(trace_id=trace_id, name="broken", error=ValueError("no judge"))
    assert mlflow.get_assessment(trace_id, facts.assessment_id).value == ["3 crowns"]
    mlflow.update_assessment(
        trace_id, score.assessment_id, mlflow.entities.Feedback(name="score", value=0.75)
    )
    mlflow.delete_assessment(trace_id, facts.assessment_id)
    found = {one.name: one for one in trace_of(server, turn_id).info.assessments}
    assert found.keys() == {"score", "broken"}
    assert (found["score"].value, found["broken"].error_message) == (0.75, "no judge")
