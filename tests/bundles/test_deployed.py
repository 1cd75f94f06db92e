"""Bundles and environments as a deployer meets them. The builds here fetch real packages."""

import importlib.metadata
import json
import os
import subprocess
import sys

import pytest

from tests.bundles.files import script, write
from tests.bundles.pythons import another_python
from tests.support.server import Server

pytestmark = pytest.mark.timeout(900)

AGENT = """
import json, os, sys
import mlflow
from mlflow.types.agent import ChatAgentMessage, ChatAgentResponse

class Agent(mlflow.pyfunc.ChatAgent):
    def load_context(self, context):
        self.artifacts = context.artifacts

    def predict(self, messages, context=None, custom_inputs=None):
        with mlflow.start_span("look_up", span_type="TOOL"):
            said = json.dumps(facts(self))
        return ChatAgentResponse(messages=[ChatAgentMessage(id="1", role="assistant", content=said)])

mlflow.models.set_model(Agent())
"""
VERSIONS = """
def facts(agent):
    from roadstead import caller
    python = "{}.{}".format(*sys.version_info)
    return {"mlflow": mlflow.__version__, "python": python, "prefix": sys.prefix, "caller": caller.name()}
"""
CONFIGURED = """
from harbour import tides
config = mlflow.models.ModelConfig(development_config="config.yml")

def facts(agent):
    with open(agent.artifacts.get("fees", "data/fees.txt")) as fees:
        secrets = [name for _, _, names in os.walk(".") for name in names if name == ".env"]
        return [tides.HEIGHT, config.get("greeting"), fees.read(), secrets]
"""
PROJECT = {
    "agent.py": AGENT + CONFIGURED,
    "harbour/__init__.py": "",
    "harbour/tides.py": "HEIGHT = 4",
    "harbour/.env": "KEY=1",
    ".env": "KEY=1",
    "config.yml": "greeting: ahoy",
    "data/fees.txt": "12 a night",
}
LOG_TWICE = """
import mlflow
for greeting in ("first", "second"):
    mlflow.start_run()
    mlflow.pyfunc.log_model(
        name="agent", python_model="agent.py", code_paths=["harbour"], artifacts={"fees": "data/fees.txt"},
        model_config={"greeting": greeting}, registered_model_name="main.docs.helper",
        pip_requirements=[f"mlflow=={mlflow.__version__}", "roadstead==0.0.1"],
    )
    mlflow.end_run()
mlflow.MlflowClient().set_registered_model_alias("main.docs.helper", "champion", 1)
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), env={"UV_PYTHON_DOWNLOADS": "never"}) as running:
        yield running


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    """The deployer's own MLflow settings, which the server does not have."""
    folder = write(tmp_path_factory.mktemp("notebook"), PROJECT)
    settings = {"MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db"}
    python(LOG_TWICE, cwd=folder, env={**os.environ, **settings})
    return settings


def python(code, program=sys.executable, **options):
    done = subprocess.run([program, "-c", code], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def ask(server, endpoint, http=None):
    """What the agent said, and the turn's id."""
    response = server.invoke(endpoint, {"messages": [{"role": "user", "content": "Hello"}]}, http)
    assert response.status_code == 200, response.text
    return json.loads(response.json()["messages"][0]["content"]), response.headers["x-request-id"]


def refusal(server, source):
    done = server.cli("deploy", source, check=False)
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    return done.stderr


def test_mlflow_2_runs_beside_the_newest(server, tmp_path):
    pins = {"older": "2.22.0", "newest": importlib.metadata.version("mlflow-skinny")}
    for name, pin in pins.items():
        write(tmp_path, {f"{name}.py": script(f"mlflow-skinny=={pin}", "roadstead") + AGENT + VERSIONS})
        server.cli("deploy", tmp_path / f"{name}.py")
    with server.client(server.user("analyst", older="CAN_QUERY", newest="CAN_QUERY")) as http:
        for name, pin in pins.items():
            said, turn = ask(server, name, http)
            assert (said["mlflow"], said["caller"]) == (pin, "analyst")
            assert (said["prefix"] == sys.prefix) == (name == "newest")
            assert "look_up" in str(server.row(name, turn)["trace"])


def test_a_file_with_its_modules_config_and_data(server, tmp_path):
    write(tmp_path, PROJECT)
    done = server.cli("deploy", "agent.py", "--name", "bare", "--include", "data", cwd=tmp_path)
    assert "harbour/tides.py" in done.stderr
    write(tmp_path, {"harbour/tides.py": "HEIGHT = 5"})
    assert ask(server, "bare")[0] == [4, "ahoy", "12 a night", []]


def test_a_logged_model_by_alias_and_by_number(server, registry):
    done = server.cli(
        "deploy", "models:/main.docs.helper@champion", "--name", "alias", "--json", env=registry
    )
    (version,) = json.loads(done.stdout)["versions"]
    assert (version["model_name"], version["model_version"]) == ("main.docs.helper", "1")
    assert ask(server, "alias")[0] == [4, "first", "12 a night", []]
    code = "from roadstead import agents; print(agents.deploy('main.docs.helper', 2).endpoint_name)"
    endpoint = python(code, cwd=server.folder, env={**server.client_env, **registry}).strip()
    assert ask(server, endpoint)[0] == [4, "second", "12 a night", []]


def test_other_model_uris(registry, tmp_path):
    code = """
import mlflow
from roadstead.bundles.pack import pack
version = mlflow.MlflowClient().get_model_version("main.docs.helper", 2)
for uri in ("models:/main.docs.helper/latest", version.source, f"runs:/{version.run_id}/agent"):
    with pack(uri) as bundle:
        print(bundle.model_version, "code/harbour/tides.py" in dict(bundle.files))
"""
    assert python(code, cwd=tmp_path, env={**os.environ, **registry}).splitlines() == [
        "2 True",
        "None True",
        "None True",
    ]
    command = [sys.executable, "-m", "roadstead.bundles.pack", "models:/main.docs.helper@gone", "out"]
    done = subprocess.run(
        command, cwd=tmp_path, env={**os.environ, **registry}, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "alias gone not found" in done.stderr


def test_serve_follows_an_alias_that_has_moved(registry, tmp_path):
    move = "import mlflow; mlflow.MlflowClient().set_registered_model_alias('main.docs.helper', 'live', {})"
    for number, greeting in [(1, "first"), (2, "second")]:
        python(move.format(number), cwd=tmp_path, env={**os.environ, **registry})
        with Server(tmp_path, "models:/main.docs.helper@live", env=registry) as served:
            assert ask(served, "main.docs.helper")[0][1] == greeting


def test_a_missing_package_leaves_the_old_version_serving(server, tmp_path):
    write(tmp_path, {"kept.py": AGENT + VERSIONS})
    server.cli("deploy", tmp_path / "kept.py")
    write(tmp_path, {"requirements.txt": "--no-index\ntide-tables==9"})
    said = refusal(server, tmp_path / "kept.py")
    assert "requirements cannot be met" in said
    assert "tide-tables" in said
    assert ask(server, "kept")[0]["prefix"] == sys.prefix


def test_a_wrong_python_is_explained(server, tmp_path):
    write(tmp_path, {"future.py": script(python=">=3.99") + AGENT + VERSIONS})
    assert "needs Python >=3.99" in refusal(server, tmp_path / "future.py")


def test_a_pickled_agent_gets_its_own_python(server, tmp_path):
    minor, _ = another_python()
    write(tmp_path, {"maker.py": script("mlflow-skinny", python=f"=={minor}.*") + AGENT + VERSIONS})
    server.cli("deploy", tmp_path / "maker.py")
    save = "mlflow.pyfunc.save_model('pickled', python_model=Agent(), pip_requirements=['mlflow-skinny'])"
    # Saving tries the agent out, where there is neither Roadstead nor a caller.
    facts = "def facts(agent):\n    return list(sys.version_info[:2])\n"
    python(AGENT + facts + save, program=f"{ask(server, 'maker')[0]['prefix']}/bin/python", cwd=tmp_path)
    server.cli("deploy", tmp_path / "pickled")
    assert "{}.{}".format(*ask(server, "pickled")[0]) == minor
