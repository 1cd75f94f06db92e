"""A notebook's log, register and deploy, and then the same endpoint through Databricks' open clients."""

import mlflow
import pytest
from databricks.sdk import WorkspaceClient
from databricks.sdk.errors import BadRequest, OperationFailed, ResourceAlreadyExists, ResourceDoesNotExist
from databricks.sdk.service.serving import EndpointCoreConfigInput, Route, ServedEntityInput, TrafficConfig
from mlflow.deployments import get_deploy_client

from roadstead import agents
from tests.deploy.agents import ask, write_agent
from tests.support.server import Server

MODEL = "main.docs.helper"


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    """Versions 1 and 2 answer; version 3 loads only where MAY_LOAD is set."""
    folder = tmp_path_factory.mktemp("registry")
    uri = f"sqlite:///{folder}/mlflow.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("MLFLOW_TRACKING_URI", uri)
        patch.setenv("MAY_LOAD", "1")
        experiment = mlflow.create_experiment("notebook", artifact_location=str(folder / "artifacts"))
        for word in ("one", "two", "three"):
            agent = write_agent(folder / word, word)
            if word == "three":
                agent.write_text(agent.read_text() + "os.environ['MAY_LOAD']")
            with mlflow.start_run(experiment_id=experiment):
                logged = mlflow.pyfunc.log_model(
                    name="agent", python_model=str(agent), pip_requirements=["mlflow"]
                )
            mlflow.register_model(logged.model_uri, MODEL)
        mlflow.clear_active_model()
        yield uri


def test_a_notebook_changes_one_import(server, registry, monkeypatch):
    monkeypatch.setenv("ROADSTEAD_URL", server.url)
    monkeypatch.setenv("ROADSTEAD_TOKEN", server.token)
    first = agents.deploy(MODEL, 1, tags={"team": "docs"}, deploy_feedback_model=False)
    assert (first.endpoint_name, first.served_entity_name) == (
        "agents_main-docs-helper",
        "main-docs-helper_1",
    )
    assert (
        server.http.post(first.query_endpoint, json={"input": "?"}).json()["output"][0]["content"][0]["text"]
        == "one"
    )
    with pytest.raises(ValueError, match="already serves"):
        agents.deploy(MODEL, "1")

    second = agents.deploy(MODEL, "2", environment_vars={"A": "b"}, scale_to_zero_enabled=True)
    assert ask(server, first.endpoint_name) == "two"
    with pytest.raises(Exception, match="MAY_LOAD"):
        agents.deploy(MODEL, 3)
    assert agents.get_deployments(MODEL) == [first, second] == agents.list_deployments()
    assert agents.get_deployments(MODEL, 2) == [second]

    agents.delete_deployment(MODEL, 2)
    assert ask(server, first.endpoint_name) == "one"
    agents.delete_deployment(MODEL)
    assert agents.list_deployments() == []
    assert len(server.sql("SELECT * FROM agents_main_docs_helper_payload")) == 3


def entity(version, **fields):
    return ServedEntityInput(name=f"e{version}", entity_name=MODEL, entity_version=str(version), **fields)


def test_the_sdk_and_mlflow_manage_endpoints(registry, tmp_path, monkeypatch):
    with Server(tmp_path, env={"MLFLOW_TRACKING_URI": registry}) as server:
        api = WorkspaceClient(host=server.url, token=server.token).serving_endpoints

        def settled(name):
            # The SDK's own waiter sleeps for seconds between looks.
            for version in server.http.get(f"/api/v1/endpoints/{name}").json()["versions"]:
                address = f"/api/v1/endpoints/{name}/versions/{version['number']}?wait=30"
                while server.http.get(address).json().get("state") == "pending":
                    pass
            return api.wait_get_serving_endpoint_not_updating(name)

        config = EndpointCoreConfigInput(
            name="sdk", served_entities=[entity(1, environment_vars={"KEY": "private"})]
        )
        api.create("sdk", config=config)
        made = settled("sdk")
        assert (made.state.ready.value, made.task, ask(server, "sdk")) == (
            "READY",
            "agent/v1/responses",
            "one",
        )
        assert made.config.auto_capture_config.state.payload_table.name == "sdk_payload"
        assert "private" not in str(made)
        assert "loading one" in api.logs("sdk", "e1").logs
        assert isinstance(api.build_logs("sdk", "e1").logs, str)
        with pytest.raises(ResourceAlreadyExists):
            api.create("sdk", config=config)

        kept = entity(1, environment_vars=made.config.served_entities[0].environment_vars)
        routes = [
            Route(served_entity_name=f"e{n}", traffic_percentage=share) for n, share in ((1, 0), (2, 100))
        ]
        with pytest.raises(BadRequest, match="traffic_config"):
            api.update_config("sdk", served_entities=[kept, entity(2)])
        api.update_config(
            "sdk", served_entities=[kept, entity(2)], traffic_config=TrafficConfig(routes=routes)
        )
        assert [route.traffic_percentage for route in settled("sdk").config.traffic_config.routes] == [0, 100]
        asked = {"input": "?", "custom_inputs": {"variables": ["KEY"]}}
        direct = server.http.post("/serving-endpoints/sdk/served-models/e1/invocations", json=asked)
        assert direct.json()["custom_outputs"] == {"KEY": "private"}

        api.update_config("sdk", served_entities=[entity(3)])
        with pytest.raises(OperationFailed):
            settled("sdk")
        assert "MAY_LOAD" in api.get("sdk").pending_config.served_entities[0].state.deployment_state_message
        assert ask(server, "sdk") == "two"

        monkeypatch.setenv("DATABRICKS_HOST", server.url)
        monkeypatch.setenv("DATABRICKS_TOKEN", server.token)
        client = get_deploy_client("databricks")
        served = [{"entity_name": MODEL, "entity_version": 2, "workload_size": "Small"}]
        client.create_endpoint(config={"name": "flow", "config": {"served_entities": served}})
        settled("flow")
        assert (
            client.predict(endpoint="flow", inputs={"input": "?"})["output"][0]["content"][0]["text"] == "two"
        )
        assert (
            [endpoint["name"] for endpoint in client.list_endpoints()]
            == [e.name for e in api.list()]
            == ["flow", "sdk"]
        )

        api.delete("sdk")
        with pytest.raises(ResourceDoesNotExist):
            api.get("sdk")


def test_a_server_with_no_registry_says_how_to_deploy(server):
    api = WorkspaceClient(host=server.url, token=server.token).serving_endpoints
    unknown = ServedEntityInput(entity_name="main.docs.other", entity_version="1")
    with pytest.raises(BadRequest, match="roadstead deploy"):
        api.create("nowhere", config=EndpointCoreConfigInput(name="nowhere", served_entities=[unknown]))
