"""What a server does in the background, and the gate."""

import json

import mlflow
import psutil
import pytest

from roadstead import agents
from roadstead.evaluation.gate import GateFailedError
from tests.evaluation.mock_judge import by_marker
from tests.evaluation.office import CLERK, FLAGS, JUDGING, Office, open_office
from tests.support.server import Server, wait_for


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    with open_office(tmp_path_factory.mktemp("jobs")) as opened:
        yield opened


@pytest.fixture
def hold(office, tmp_path):
    """The dataset `held`, whose last row is not answered until this file is gone."""
    (file := tmp_path / "hold").touch()
    last = {"request_id": "last", "request": "slow", "custom_inputs": {"hold": str(file)}}
    office.upload("held", ["quick", "tide", last])
    yield file
    file.unlink(missing_ok=True)


def judging_processes(office):
    found = []
    for child in psutil.Process(office.server.process.pid).children():
        try:
            found += [child] * ("roadstead.evaluation.child" in child.cmdline())
        except psutil.Error:
            continue
    return found


def test_a_job_runs_in_a_low_priority_process_and_resumes_after_its_node_dies(office, hold):
    number = office.start("held")
    wait_for(lambda: office.run(number)["done"] == 2)
    (process,) = judging_processes(office)
    assert process.nice() == min(psutil.Process().nice() + 5, 19)
    assert not [name for name in process.environ() if name.startswith("ROADSTEAD_")]
    before = office.call("GET", f"evaluations/{number}/results")

    office.server.kill()
    wait_for(lambda: not process.is_running() or process.status() == psutil.STATUS_ZOMBIE)
    hold.unlink()
    office.server.start()

    run = office.ended(number)
    assert (run["state"], run["done"], run["summary"]["root_causes"]) == ("done", 3, {"correctness": 1})
    assert office.call("GET", f"evaluations/{number}/results")[:2] == before
    assert len(office.call("GET", "turns", params={"q": "quick"})["turns"]) == 1
    assert before[0]["row"]["evidence"]["trace"]["data"]["spans"]


def test_a_stopped_job_keeps_its_rows_and_ends_its_process(office, hold):
    number = office.start("held")
    wait_for(lambda: office.run(number)["done"] == 2)
    run = office.call("POST", f"evaluations/{number}/stop")
    assert (run["state"], run["summary"]["rows"]) == ("stopped", 2)
    wait_for(lambda: not judging_processes(office))


def test_a_job_has_only_the_rights_of_whoever_started_it(office, hold):
    http = office.server.client(office.server.user("owner", clerk="CAN_MANAGE"))
    route, body = "/api/v1/endpoints/clerk/evaluations", {"dataset": "held", **JUDGING}
    assert http.post(route, json=body).status_code == 403
    assert http.post(route, json={**body, "judge": office.judge.url}).status_code == 404

    office.server.user("owner", umpire="CAN_QUERY")
    number = http.post(route, json=body).json()["number"]
    wait_for(lambda: office.run(number)["done"] == 2)
    turn_id = office.call("GET", f"evaluations/{number}/results/1")["row"]["evidence"]["turn_id"]
    assert office.call("GET", f"turns/{turn_id}")["requester"] == "owner"

    office.server.user("owner", clerk="CAN_QUERY")
    hold.unlink()
    run = office.ended(number)
    assert (run["state"], run["done"]) == ("failed", 2)
    assert "owner needs CAN_MANAGE" in run["message"]


def test_the_monitor_scores_live_turns_for_the_dashboard(office):
    def judged():
        return office.call("GET", "monitor")["monitor"]["judged"]

    earlier = office.ask("before the monitor")
    office.server.cli("monitor", "start", "clerk", "--sample", 1, *FLAGS)
    marked = {"x-roadstead-origin": "evaluation"}
    office.server.http.post("/v1/responses", json={"model": "clerk", "input": "a test"}, headers=marked)
    *_, bad = [office.ask(question) for question in ("crash", "a", "b", "tide")]
    wait_for(lambda: judged() >= 3)

    series = office.call("GET", "charts/scores", params={"include_tests": True})["series"]
    scores = {one["name"]: (sum(one["sums"]), sum(one["counts"]), one["version"]["number"]) for one in series}
    assert scores == {"overall": (2, 3, 1), "relevance_to_query": (2, 3, 1)}
    assert {one["value"] for one in office.call("GET", f"turns/{bad}/context")["assessments"]} == {"no"}
    assert office.call("GET", f"turns/{earlier}/context")["assessments"] == []

    office.judge.reply = lambda prompt: "no verdict"
    try:
        unjudged = office.ask("c")
        wait_for(lambda: judged() == 4)
    finally:
        office.judge.reply = by_marker
    assert {one["value"] for one in office.call("GET", f"turns/{unjudged}/context")["assessments"]} == {None}
    assert office.call("GET", "monitor")["monitor"]["last_error"]

    office.server.cli("monitor", "stop", "clerk")
    wait_for(lambda: not judging_processes(office))


def test_the_gate_promotes_only_a_version_that_passes(office):
    def deploy(*arguments):
        return office.server.cli("deploy", CLERK, "--name", "clerk", *FLAGS, *arguments, check=False)

    def shares():
        return [
            one["traffic"] for one in office.server.http.get("/api/v1/endpoints/clerk").json()["versions"]
        ]

    office.upload("golden", ["Fee?", "Berth?"])
    assert "neither a file nor a dataset" in deploy("--gate", "misspelt").stderr
    assert shares() == [100]

    refused = deploy("--gate", "golden", "--env", "WEAK=Fee")
    assert refused.returncode == 1
    assert "overall is 0.5, below 0.9" in refused.stderr
    assert shares() == [100, 0]

    passed = deploy("--gate", "golden", "--min", "correctness=1", "--traffic", 20, "--json")
    assert passed.returncode == 0, passed.stderr
    assert shares() == [80, 0, 20]
    printed = json.loads(passed.stdout)
    assert office.run(printed["gate"]["run"])["version"] == printed["version"]


def test_agents_deploy_gates_even_an_endpoints_first_version(office, tmp_path, monkeypatch):
    registry = f"sqlite:///{tmp_path}/registry.db"
    monkeypatch.setattr("mlflow.tracking._model_registry.utils._registry_uri", registry)
    for name in ("ROADSTEAD_URL", "ROADSTEAD_TOKEN", "ROADSTEAD_HOME"):
        monkeypatch.setenv(name, office.server.client_env[name])
    (model := tmp_path / "model").mkdir()
    (model / "agent.py").write_text(CLERK.read_text())
    flavor = {"loader_module": "mlflow.pyfunc.loaders.responses_agent", "model_code_path": "agent.py"}
    mlflow.models.Model(flavors={"python_function": flavor}).save(model / "MLmodel")
    client = mlflow.MlflowClient(registry, registry)
    client.create_registered_model("port")
    for _ in range(2):
        client.create_model_version("port", str(model))
    gate = {"gate": [{"request": "tide"}], "gate_options": JUDGING, "endpoint_name": "port"}

    with pytest.raises(GateFailedError, match="overall is 0,"):
        agents.deploy("port", 1, **gate)
    assert office.server.invoke("port", {"input": "Hi"}).is_error

    agents.deploy("port", 2, environment_vars={"WEAK": "nothing"}, traffic=10, **gate)
    assert office.server.invoke("port", {"input": "Hi"}).headers["served-model-name"] == "port_2"


def test_on_postgres_one_node_works_and_another_takes_over(postgres_server, tmp_path):
    shared = {"ROADSTEAD_DATABASE": postgres_server.fresh_url(), "ROADSTEAD_SECRET_KEY": "k" * 40}
    (hold := tmp_path / "hold").touch()
    with open_office(tmp_path / "first", shared) as first:
        turn = first.ask("asked", conversation=first.server.http.post("/v1/conversations").json()["id"])
        first.rate(turn, False, "Twelve.")
        first.call("POST", "datasets/held/turns", {"reviewed": 5})
        first.upload("held", ["nul \0", {"request": "slow", "custom_inputs": {"hold": str(hold)}}])
        first.call("PUT", "monitor", {"sample": 1, **JUDGING})
        number = first.start("held")
        wait_for(lambda: first.run(number)["done"] == 2)
        with Server(tmp_path / "second", env=first.server.env) as server:
            second = Office(server, first.judge)
            second.ask("before")
            wait_for(lambda: second.call("GET", "monitor")["monitor"]["judged"] == 1)
            assert not judging_processes(second)

            first.server.kill()
            hold.unlink()
            second.ask("after")

            assert second.ended(number)["summary"]["judges"]["overall"]["yes"] == 3
            wait_for(lambda: second.call("GET", "monitor")["monitor"]["judged"] == 2)
            assert len(second.call("GET", f"evaluations/{number}/lines", params={"passed": True})) == 3
            assert [one["turn_id"] for one in second.call("GET", "rated-cases")] == [turn]
