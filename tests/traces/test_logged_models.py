"""Agents that MLflow has saved, and a server whose traces are turned off."""

import subprocess
import sys

import pytest

from tests.support.server import Server
from tests.traces.stored import AGENTS, parents, trace_of

SAVE = """
import sys
import mlflow
from mlflow.types.agent import ChatAgentMessage, ChatAgentResponse

class Pickled(mlflow.pyfunc.ChatAgent):
    def load_context(self, context):
        self.text = context.model_config["text"]

    def predict(self, messages, context=None, custom_inputs=None):
        with mlflow.start_span("work"):
            return ChatAgentResponse(messages=[ChatAgentMessage(role="assistant", content=self.text, id="m")])

options = {"pip_requirements": ["mlflow"], "model_config": {"text": "Ten euros."}}
mlflow.pyfunc.save_model("pickled", python_model=Pickled(), **options)
mlflow.pyfunc.save_model("from_code", python_model=sys.argv[1], **options)
mlflow.pyfunc.log_model(name="agent", python_model=Pickled(), registered_model_name="registered", **options)
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logged")
    sources = ("pickled", "from_code", "models:/registered/1")
    server = Server(folder, *sources, env={"MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db"})
    command = [sys.executable, "-c", SAVE, AGENTS / "spanning.py"]
    saved = subprocess.run(command, cwd=folder, env=server.env, capture_output=True, text=True, check=False)
    assert saved.returncode == 0, saved.stderr
    with server:
        yield server


@pytest.mark.parametrize(
    ("endpoint", "span"), [("pickled", "work"), ("from_code", "my predict"), ("registered", "work")]
)
def test_a_logged_model_answers_and_is_traced(server, endpoint, span):
    response = server.invoke(endpoint, {"messages": [{"role": "user", "content": "hi"}]})
    assert response.json()["messages"][0]["content"] == "Ten euros."
    assert parents(trace_of(server, endpoint, response)) == [("predict", None), (span, "predict")]


def test_with_tracing_off_rows_are_kept(tmp_path):
    with Server(tmp_path, AGENTS / "spanning.py", env={"ENABLE_MLFLOW_TRACING": "false"}) as server:
        for act, status in (("span_types", 200), ("labels", 200), ("fail", 424)):
            response = server.invoke("spanning", {"input": act, "databricks_options": {"return_trace": True}})
            row = server.row("spanning", response.headers["x-request-id"])
            assert (row["status_code"], row["request"], row["trace"]) == (status, act, None)
            assert "trace" not in response.json().get("databricks_output", {})
