import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.deploy.agents import ask, deploy, said, versions, write_agent
from tests.support.server import Server, wait_for


def test_a_deployed_file_answers_and_has_only_the_variables_that_it_was_given(server, tmp_path):
    agent = write_agent(tmp_path, "one")
    (tmp_path / ".env").write_text("KEY=private")
    done = server.cli(
        "deploy", agent, "--env", "KEY=a=secret-value", "--env", "FROM_SHELL", env={"FROM_SHELL": "x"}
    )
    assert "agent.py" in done.stderr
    assert f"{server.url}/serving-endpoints/agent/invocations" in done.stdout

    names = ["KEY", "FROM_SHELL", "SERVERS_OWN_VARIABLE", "ROADSTEAD_ADMIN_TOKEN"]
    reply = server.invoke("agent", {"input": "?", "custom_inputs": {"variables": names}}).json()
    assert list(reply["custom_outputs"].values()) == ["a=secret-value", "x", None, None]
    assert "secret-value" not in json.dumps(server.sql("SELECT spec FROM versions"))
    assert "loading one" in server.cli("logs", "agent").stdout
    assert "v1 100%" in server.cli("list").stdout
    assert (
        json.loads(server.cli("status", "agent", "--json").stdout)["versions"][0]["style"] == "ResponsesAgent"
    )


def test_deploy_warns_of_a_resource_that_the_code_uses_and_nothing_declares(server, tmp_path):
    agent = write_agent(tmp_path, "one")
    agent.write_text('from roadstead.retrieval import Retriever\nRetriever("tides")\n' + agent.read_text())
    (tmp_path / "log.py").write_text(
        'import mlflow\nmlflow.pyfunc.log_model(python_model="agent.py", resources=RESOURCES)'
    )
    warned = server.cli("deploy", agent, "--name", "searcher").stderr
    assert "Warning: agent.py:2" in warned
    assert "--resource index:tides" in warned
    done = server.cli("deploy", agent, "--name", "searcher", "--resource", "index:tides", "--traffic", "0")
    assert "Warning" not in done.stderr
    assert "roadstead chat searcher --endpoint-version v2" in done.stdout
    server.cli("delete", "searcher")


def test_replacing_a_version_under_load_fails_nothing_and_cuts_no_stream(server, tmp_path):
    deploy(server, tmp_path, "busy", "old")
    release, stop = tmp_path / "release", threading.Event()

    def load():
        answers = []
        while not stop.wait(0.01):
            answers.append(ask(server, "busy"))
        return [*answers, ask(server, "busy")]

    stream = server.openai().responses.create(
        model="busy", input="?", stream=True, extra_body={"custom_inputs": {"until": str(release)}}
    )
    with ThreadPoolExecutor(3) as pool:
        loads = [pool.submit(load) for _ in range(3)]
        try:
            deploy(server, tmp_path, "busy", "new")
        finally:
            stop.set()
    assert all((answers[0], answers[-1]) == ("old", "new") for answers in (done.result() for done in loads))
    assert versions(server, "busy")["v1"]["workers"] == 1

    release.touch()
    assert list(stream)[-1].response.output_text == "old"
    wait_for(lambda: versions(server, "busy")["v1"]["workers"] == 0)


def test_a_broken_version_leaves_the_old_one_serving_and_tells_the_deployer(server, tmp_path):
    deploy(server, tmp_path, "kept", "good")
    viewer = server.client(server.user("viewer", kept="CAN_VIEW"))
    for code, cause in [("import no_such_module", "no_such_module"), ("import os; os._exit(3)", "status 3")]:
        (tmp_path / "broken.py").write_text(code)
        done = server.cli("deploy", tmp_path / "broken.py", "--name", "kept", check=False)
        assert done.returncode == 1
        assert cause in done.stderr
        assert ask(server, "kept") == "good"
        assert cause not in viewer.get("/api/v1/endpoints/kept").text
    assert "not ready" not in server.cli("status", "kept").stdout
    assert "ready" in server.cli("traffic", "kept", "v3=100", check=False).stderr


def test_a_version_that_hangs_at_load_is_given_up(tmp_path):
    (tmp_path / "hangs.py").write_text("import time; time.sleep(600)")
    with Server(tmp_path, env={"ROADSTEAD_LOAD_SECONDS": "1"}) as server:
        assert "did not finish loading" in server.cli("deploy", "hangs.py", check=False).stderr
        wait_for(lambda: not server.workers)


def test_splits_direct_routes_and_rollback_survive_a_restart(tmp_path):
    with Server(tmp_path / "server") as server:
        deploy(server, tmp_path, "split", "blue")
        deploy(server, tmp_path, "split", "green", "--traffic", "30")

        def conversations():
            return [ask(server, "split", context={"conversation_id": f"c{number}"}) for number in range(200)]

        first = conversations()
        assert 25 < Counter(first)["green"] < 95
        assert {ask(server, "split") for _ in range(80)} == {"blue", "green"}
        direct = server.http.post(
            "/serving-endpoints/split/served-models/v2/invocations", json={"input": "?"}
        )
        assert (said(direct), direct.headers["served-model-name"]) == ("green", "v2")

        server.kill()
        server.start()
        assert conversations() == first

        assert "add up to 100" in server.cli("traffic", "split", "v1=50", "v2=40", check=False).stderr
        server.cli("traffic", "split", "v2=100")
        assert ask(server, "split", context={"conversation_id": f"c{first.index('blue')}"}) == "green"
        server.cli("rollback", "split")
        assert conversations() == first
        server.cli("rollback", "split")
        assert [version["traffic"] for version in versions(server, "split").values()] == [100, 0]
        assert "no earlier traffic" in server.cli("rollback", "split", check=False).stderr

        server.cli("delete", "split", "v1")
        assert ask(server, "split") == "green"

        deploy(server, tmp_path, "split", "untried", "--traffic", "0")
        server.cli("delete", "split", "v2")
        assert server.invoke("split", {"input": "?"}).status_code == 503


def test_an_idle_version_scales_to_zero_and_the_next_turns_wait_for_it(server, tmp_path):
    deploy(server, tmp_path, "sleepy", "awake", "--scale-to-zero")
    wait_for(lambda: versions(server, "sleepy")["v1"]["workers"] == 0)
    with ThreadPoolExecutor(5) as pool:
        assert list(pool.map(lambda _: ask(server, "sleepy"), range(5))) == ["awake"] * 5


def test_load_adds_workers_up_to_the_limit_and_rest_removes_them(server, tmp_path):
    deploy(server, tmp_path, "hot", "hot", "--max-workers", "2")
    stop = threading.Event()

    def load():
        while not stop.is_set():
            ask(server, "hot", custom_inputs={"burn": 0.02})

    with ThreadPoolExecutor(6) as pool:
        loads = [pool.submit(load) for _ in range(6)]
        try:
            wait_for(lambda: versions(server, "hot")["v1"]["workers"] == 2)
        finally:
            stop.set()
    assert [done.result() for done in loads] == [None] * 6
    wait_for(lambda: versions(server, "hot")["v1"]["workers"] == 1)


def test_deleting_keeps_the_turns_unless_told_and_a_namesake_inherits_nothing(server, tmp_path):
    deploy(server, tmp_path, "gone", "first")
    ask(server, "gone")
    reader = server.client(server.user("reader", gone="CAN_QUERY"))
    server.cli("delete", "gone")
    assert server.invoke("gone", {"input": "?"}).status_code == 404
    assert len(server.sql("SELECT * FROM gone_payload")) == 1

    table = json.loads(deploy(server, tmp_path, "gone", "second", "--json").stdout)["tables"][0]
    assert server.sql(f"SELECT * FROM {table}") == []
    assert server.invoke("gone", {"input": "?"}, reader).status_code == 403
    turn_id = server.invoke("gone", {"input": "?"}).json()["id"]
    server.cli("delete", "gone", "--delete-logs")
    assert server.sql(f"SELECT * FROM turn_bodies WHERE turn_id = '{turn_id}'") == []
    assert len(server.sql("SELECT * FROM gone_payload")) == 1


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"path": "agent.py"}, "only `roadstead serve` runs a path"),
        ({"bundle": "0" * 64}, "not been uploaded"),
        ({"bundle": "../lock"}, "spec.bundle"),
        ({"bundle": "0" * 64, "env": {"KEY": "{{secrets/scope/key}}"}}, "Databricks secret"),
        ({"bundle": "0" * 64, "workers": 0}, "spec.workers"),
    ],
)
def test_a_bad_spec_is_refused_by_name(server, spec, cause):
    response = server.http.post("/api/v1/endpoints/refused/versions", json={"spec": spec})
    assert (response.status_code, cause in response.json()["message"]) == (400, True), response.text
    assert server.http.get("/api/v1/endpoints/refused").status_code == 404


def test_only_an_admin_makes_an_endpoint(server, tmp_path):
    token = server.user("newcomer")
    done = server.cli(
        "deploy", write_agent(tmp_path, "x"), "--name", "mine", env={"ROADSTEAD_TOKEN": token}, check=False
    )
    assert "admin" in done.stderr
    assert (
        server.client(token).put(f"/api/v1/endpoints/mine/bundles/{'0' * 64}", content=b"x").status_code
        == 403
    )


def test_reload_follows_edits_and_outlives_a_broken_one(tmp_path):
    agent = write_agent(tmp_path / "code", "before")
    with Server(tmp_path, agent, "--reload") as server:
        agent.write_text("def broken(:")
        wait_for(lambda: "keeps serving" in server.output)
        assert (ask(server, "agent"), server.http.get("/ready").status_code) == ("before", 200)
        write_agent(agent.parent, "after")
        wait_for(lambda: ask(server, "agent") == "after")
        wait_for(lambda: len(server.workers) == 1)
