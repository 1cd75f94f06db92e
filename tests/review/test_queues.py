import json
import random

import mlflow
import pytest
from mlflow.entities import Trace

from roadstead import agents
from roadstead.review import agreement
from tests.review.reviewing import AGENT, OWNER, ok

QUESTIONS = [
    {"name": "correct", "title": "Correct?", "kind": "pass_fail"},
    {"name": "tone", "title": "Tone?", "kind": "choice", "options": ["Warm", "Cold"]},
    {"name": "score", "title": "Score?", "kind": "number"},
    {"name": "note", "title": "Note?", "kind": "text", "is_required": False},
    {"name": "expected_facts", "title": "Facts?", "kind": "facts", "is_required": False},
]
ANSWERS = {"correct": "positive", "tone": "Warm", "score": 4}


def test_a_queue_is_seen_only_by_those_who_were_assigned_or_have_its_link(server):
    queued, private = server.turn(), server.turn()
    named, unnamed, guest = server.member("named"), server.member("unnamed"), server.guest()
    queue = server.queue([queued], assignees=["named"])
    ok(named.item(queue, queued))
    ok(server.member("expert", "CAN_REVIEW").item(queue, queued))
    for outsider in (unnamed, guest):
        assert ok(outsider.http.get(f"{outsider.home}/queues")) == []
        refused = [outsider.item(queue, queued), outsider.read(queued), outsider.answer(queue, queued)]
        assert [r.status_code for r in [*refused, outsider.join(queue, invitation="wröng")]] == [404] * 4
    assert unnamed.join(queue, secret="wrong").status_code == 401

    assert ok(guest.join(queue))["items"] == [{"turn_id": queued, "is_done": False}]
    assert (guest.item(queue, queued).status_code, guest.item(queue, private).status_code) == (200, 404)
    renewed = ok(server.http.put(f"{OWNER}/queues/{queue['id']}/assignees", json={"assignees": ["named"]}))
    assert (guest.join(queue).status_code, guest.read(queued).status_code) == (404, 404)
    ok(named.join(queue))
    ok(unnamed.join(renewed))
    ok(server.http.delete(f"{OWNER}/queues/{queue['id']}/items/{queued}"))
    assert named.read(queued).status_code == 404


def test_answers_give_progress_results_and_agreement(server):
    turns = [server.turn(f"Question {number}") for number in range(3)]
    queue = server.queue(turns, name="Agreement", questions=QUESTIONS)
    first, second = server.guest("First"), server.guest("Second")
    ok(first.join(queue))
    ok(second.join(queue))
    ok(first.answer(queue, turns[0], **ANSWERS, expected_facts=["3 crowns"]))
    assert ok(second.item(queue, turns[0]))["answers"] == {}
    ok(second.answer(queue, turns[0], **ANSWERS))
    ok(first.answer(queue, turns[1], **ANSWERS, note="Hmm"))
    ok(first.answer(queue, turns[1], correct="negative", tone="Warm", score=1))
    progress = ok(second.answer(queue, turns[1], correct="negative", tone="Cold", score=2))
    assert [item["is_done"] for item in progress["items"]] == [True, True, False]

    results = json.loads(server.cli("review", "results", "agent", "Agreement", "--json").stdout)
    correct, tone, score, note, _ = results["questions"]
    assert (correct["counts"], correct["agreement"], correct["alpha"]) == (
        {"negative": 2, "positive": 2},
        1,
        1,
    )
    assert (tone["agreement"], score["mean"], note["answers"]) == (0.5, 2.75, 0)
    assert results["progress"] == {first.name: 2, second.name: 2}
    assert [item["is_disputed"] for item in results["items"]] == [False, True, False]
    assert "100%" in server.cli("review", "results", "agent", "Agreement").stdout

    ok(server.http.delete(f"{OWNER}/queues/{queue['id']}"))
    trace = Trace.from_json(server.row("agent", turns[0])["trace"])
    assert [one.value for one in trace.info.assessments if one.expectation] == [["3 crowns"]]
    assert first.read(turns[0]).status_code == 404


@pytest.mark.parametrize(
    "wrong",
    [
        {"correct": None},
        {"correct": True},
        {"tone": ["Warm"]},
        {"score": 6},
        {"score": True},
        {"note": 3},
        {"expected_facts": [""]},
        {"unknown": 1},
    ],
)
def test_an_answer_that_does_not_fit_stores_nothing(server, wrong):
    turn_id = server.turn()
    queue = server.queue([turn_id], questions=QUESTIONS)
    assert server.member("expert", "CAN_REVIEW").answer(queue, turn_id, **ANSWERS | wrong).status_code == 400
    assert server.assessments(turn_id) == []


def test_a_queue_that_cannot_be_made_leaves_nothing_behind(server):
    foreign = server.invoke("other", {"input": "Hi"}).headers["x-request-id"]
    for wrong, cause in [
        ({"turn_ids": [foreign]}, "has no turn"),
        ({"assignees": ["nobody"]}, "no user, group or guest"),
        ({"questions": [QUESTIONS[0]] * 2}, "same name"),
        ({"questions": [QUESTIONS[1] | {"options": ["One"]}]}, "two options"),
        ({"questions": [QUESTIONS[2] | {"minimum": 9}]}, "below the maximum"),
    ]:
        refused = server.http.post(f"{OWNER}/queues", json={"name": "Wrong", **wrong})
        assert refused.is_client_error
        assert cause in refused.text
    assert "Wrong" not in [queue["name"] for queue in ok(server.http.get(f"{OWNER}/queues"))]


def test_turns_of_every_format_and_outcome_can_be_reviewed_without_the_system_prompt(server):
    said = [("system", "secret"), ("user", "Hi"), ("assistant", "Hello"), ("user", "say Yes")]
    messages = [{"role": role, "content": content} for role, content in said]
    failing = [{"role": "user", "content": "fail"}]
    calls = [
        (address, {"model": "agent", key: value, "stream": stream})
        for address, key in [
            ("/serving-endpoints/agent/invocations", "input"),
            ("/serving-endpoints/agent/invocations", "messages"),
            ("/v1/chat/completions", "messages"),
        ]
        for value, stream in [(messages, False), (messages, True), (failing, False), (7, False)]
    ]
    turns = [server.http.post(address, json=body).headers["x-request-id"] for address, body in calls]
    queue, guest = server.queue(turns), server.guest()
    ok(guest.join(queue))
    items = [ok(guest.item(queue, turn_id)) for turn_id in turns]
    assert [item["turn"]["status"] for item in items] == ["done", "done", "failed", "failed"] * 3
    assert "secret" not in json.dumps(items)
    for item in items[::4] + items[1::4]:
        assert [one["text"] for one in item["earlier"]] == ["Hi", "Hello"]
        assert (item["turn"]["question"], "Yes" in json.dumps(item["turn"]["output"])) == ("say Yes", True)


def test_the_command_fills_a_queue_by_name(server):
    older, newer = server.turn(), server.turn()
    trace_id = "tr-" + older.replace("-", "")
    assert "#" in server.cli("review", "queue", "agent", "By name", trace_id).stdout
    queue = json.loads(server.cli("review", "queue", "agent", "By name", "--latest", 2, "--json").stdout)
    assert [item["turn_id"] for item in ok(server.guest().join(queue))["items"]] == [older, newer]


def test_databricks_functions_set_the_instructions_and_queue_turns(server, tmp_path, monkeypatch):
    registry = f"sqlite:///{tmp_path}/registry.db"
    monkeypatch.setattr("mlflow.tracking._model_registry.utils._registry_uri", registry)
    for name in ("ROADSTEAD_URL", "ROADSTEAD_TOKEN"):
        monkeypatch.setenv(name, server.client_env[name])
    model = tmp_path / "model"
    model.mkdir()
    (model / "agent.py").write_text(AGENT.read_text())
    flavor = {"loader_module": "mlflow.pyfunc.loaders.responses_agent", "model_code_path": "agent.py"}
    mlflow.models.Model(flavors={"python_function": flavor}).save(model / "MLmodel")
    client = mlflow.MlflowClient(registry, registry)
    client.create_registered_model("main.port.helper")
    client.create_model_version("main.port.helper", str(model))

    deployment = agents.deploy("main.port.helper", 1)
    assert deployment.review_app_url == server.link(deployment.endpoint_name)
    agents.set_review_instructions("main.port.helper", "Be strict.")
    guest = server.guest(endpoint=deployment.endpoint_name)
    assert ok(guest.http.get(guest.home))["instructions"] == "Be strict."
    first, second = (server.invoke(deployment.endpoint_name, {"input": "Hi"}).json()["id"] for _ in range(2))
    url = agents.enable_trace_reviews("main.port.helper", [second])
    assert agents.enable_trace_reviews("main.port.helper") == url
    queue = {"url": url, "id": url.partition("#")[0].rpartition("/")[2]}
    assert [item["turn_id"] for item in ok(guest.join(queue))["items"]] == [second, first]
    with pytest.raises(ValueError, match="No endpoint serves"):
        agents.enable_trace_reviews("main.port.absent")


@pytest.mark.parametrize("is_numeric", [False, True])
def test_alpha_equals_its_definition_over_pairs(is_numeric):
    def mean_distance(values):
        pairs = [(a, b) for i, a in enumerate(values) for j, b in enumerate(values) if i != j]
        return sum((a - b) ** 2 if is_numeric else a != b for a, b in pairs) / len(pairs)

    generator = random.Random(5)
    for _ in range(50):
        units = [[generator.randint(1, 4) for _ in range(generator.randint(0, 4))] for _ in range(15)]
        shared = [unit for unit in units if len(unit) > 1]
        values = [value for unit in shared for value in unit]
        observed = sum(len(unit) * mean_distance(unit) for unit in shared) / len(values)
        expected = 1 - observed / mean_distance(values)
        assert agreement.alpha(units, is_numeric=is_numeric) == pytest.approx(expected)
    assert agreement.alpha([[1, 1], [2]], is_numeric=is_numeric) is None
