import json
import time
from concurrent.futures import ThreadPoolExecutor

import mlflow
import pytest
from mlflow.entities import Trace
from mlflow.models.auth_policy import AuthPolicy, SystemAuthPolicy, UserAuthPolicy
from mlflow.models.resources import DatabricksGenieSpace, DatabricksServingEndpoint

from tests.delegation import agents
from tests.support.server import Server, wait_for

ME = "/api/2.0/preview/scim/v2/Me"
VENDOR_KEY = "sk-vendor-0123456789abcdef"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """`acts` and `acts_async` work for their callers. `own` has only a service principal. Both may call `helper`."""
    folder = tmp_path_factory.mktemp("delegation")
    files = {"acts": agents.PROBE, "acts_async": agents.ASYNC, "helper": agents.HELPER}
    for name, code in files.items():
        (folder / f"{name}.py").write_text(code)
    arguments = [*(f"{name}.py" for name in files), "--on-behalf-of", "--resource", "endpoint:helper"]
    with Server(folder, *arguments, env={"VENDOR_API_KEY": VENDOR_KEY}) as running:
        running.cli("deploy", "acts.py", "--name", "own", "--resource", "serving_endpoint:helper")
        yield running


def probe(server, endpoint, http=None, **steps):
    response = server.invoke(endpoint, {"input": "?", "custom_inputs": steps}, http)
    assert response.status_code == 200, response.text
    return {**response.json()["custom_outputs"], "id": response.json()["id"]}


def test_plain_clients_reach_what_was_declared_and_each_call_is_linked(server):
    found = probe(server, "own", own=1, openai="helper", sdk_openai="helper", mlflow="helper", serving=1)
    assert (found["own"], found["serving"]) == ("service:own", "own")
    for client in ("openai", "sdk_openai", "mlflow"):
        row = server.row("helper", found[client])
        assert (row["requester"], row["parent_request_id"]) == ("service:own", found["id"])


def test_one_agent_calling_another_is_one_trace_without_the_others_prompts(server):
    text = server.row("own", probe(server, "own", openai="helper")["id"])["trace"]
    spans = Trace.from_json(text).data.spans
    assert [span.name for span in spans][1::2] == ["delegate", "think"]
    assert [span.parent_id for span in spans] == [None, *(span.span_id for span in spans[:-1])]
    assert "own prompt" not in text


def test_refusals_name_the_cause(server):
    found = probe(server, "own", openai="acts_async", genie=1, sync=1, sdk=1, hook=1)
    assert "--resource serving_endpoint:acts_async" in found["openai"]
    assert "does not offer Genie spaces" in found["genie"]
    assert all("--on-behalf-of" in found[way] for way in ("sync", "sdk", "hook"))


def test_interleaved_turns_never_mix_identities(server):
    clients = {
        name: server.client(server.user(name, acts="CAN_QUERY", acts_async="CAN_QUERY"))
        for name in (f"user{number}" for number in range(10))
    }

    def names_seen(name):
        found = probe(server, "acts", clients[name], sync=1, pool=1, sdk=1, hook=1)
        found |= probe(server, "acts_async", clients[name])
        return [found[way] for way in ("sync", "pool", "sdk", "hook", "async", "header")]

    names = list(clients) * 20
    with ThreadPoolExecutor(25) as pool:
        assert list(pool.map(names_seen, names)) == [[name] * 6 for name in names]


def test_the_callers_token_opens_only_what_the_caller_may_open(server):
    allowed = server.client(server.user("allowed", acts="CAN_QUERY", helper="CAN_QUERY"))
    assert (
        server.row("helper", probe(server, "acts", allowed, as_caller="helper")["as_caller"])["requester"]
        == "allowed"
    )
    other = server.client(server.user("other", acts="CAN_QUERY"))
    assert "other needs CAN_QUERY" in probe(server, "acts", other, as_caller="helper")["as_caller"]


def test_no_token_reaches_a_reply_row_trace_or_log_and_the_callers_dies_with_the_turn(server, tmp_path):
    file, release = tmp_path / "tokens", tmp_path / "release"
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(probe, server, "acts", spill=str(file), when=str(release), serving=server.token)
        wait_for((tmp_path / "release.waiting").exists)
        service, delegated, _ = tokens = json.loads(file.read_text())
        # Its caller is an admin, and it is not.
        assert server.client(delegated).get(ME).json()["userName"] == "admin"
        assert server.client(delegated).post("/api/v1/sql", json={"query": "SELECT 1"}).status_code == 403
        assert server.client(delegated).post("/api/v1/tokens", json={"user": "admin"}).status_code == 403
        assert server.client(service).delete("/api/v1/endpoints/helper").status_code == 403
        release.touch()
    assert server.client(delegated).get(ME).status_code == 401

    log = wait_for(lambda: "redacted" in (text := server.cli("logs", "acts").stdout) and text)
    row = server.row("acts", turn.result()["id"])
    assert "careless" in row["trace"]
    everything = json.dumps([turn.result(), row, log, server.output])
    assert [token for token in (*tokens, server.token) if token in everything] == []


def test_a_logged_policy_sets_the_limits_and_the_deployer_caps_them(server, tmp_path, monkeypatch):
    (tmp_path / "agent.py").write_text(
        "import os\nif os.environ.get('ROADSTEAD_WORKER'):\n"
        f"    exec({agents.PROBE!r})\n"
        "else:\n    import mlflow\n    class Probe(mlflow.pyfunc.ResponsesAgent):\n"
        "        def predict(self, request): return {'output': []}\n    mlflow.models.set_model(Probe())\n"
    )
    resources = [
        DatabricksServingEndpoint(endpoint_name="helper"),
        DatabricksGenieSpace(genie_space_id="sales"),
    ]
    policy = AuthPolicy(UserAuthPolicy(["vectorsearch.vector-search-indexes"]), SystemAuthPolicy(resources))
    monkeypatch.chdir(tmp_path)
    mlflow.pyfunc.save_model(
        "model", python_model="agent.py", auth_policy=policy, pip_requirements=["mlflow"]
    )
    server.cli("deploy", "helper.py", "--name", "logged")
    deployer = server.user("deployer", logged="CAN_MANAGE")

    done = server.cli("deploy", tmp_path / "model", "--name", "logged", env={"ROADSTEAD_TOKEN": deployer})
    assert "no genie_space, so calls to sales will fail" in done.stderr
    found = probe(server, "logged", openai="helper", as_caller="helper", sync=1)
    assert "deployer, deployer, does not have CAN_QUERY" in found["openai"]
    assert "'serving.serving-endpoints'" in found["as_caller"]
    assert found["sync"] == "admin"
    server.cli("grant", "helper", "deployer", "CAN_QUERY")
    assert server.row("helper", probe(server, "logged", openai="helper")["openai"])["status_code"] == 200


def test_tokens_expire_and_renew_and_a_draining_server_still_answers_its_agents(tmp_path):
    (tmp_path / "own.py").write_text(agents.PROBE)
    (tmp_path / "helper.py").write_text(agents.HELPER)
    arguments = ["own.py", "helper.py", "--resource", "endpoint:helper"]
    with Server(tmp_path, *arguments, env={"ROADSTEAD_CREDENTIAL_SECONDS": "6"}) as server:
        probe(server, "own", token=str(tmp_path / "token"))
        first = server.client((tmp_path / "token").read_text())
        wait_for(lambda: time.sleep(0.2) or first.get(ME).status_code == 401)
        with ThreadPoolExecutor() as pool:
            turn = pool.submit(probe, server, "own", when=str(tmp_path / "go"), own=1, openai="helper")
            wait_for((tmp_path / "go.waiting").exists)
            server.process.terminate()
            wait_for(lambda: "Waiting for the turns" in server.output)
            (tmp_path / "go").touch()
        assert turn.result()["own"] == "service:own"
        assert "failed" not in turn.result()["openai"]
        assert server.process.wait(60) == 0
