"""Checks that load the agent in a real worker."""

import subprocess
import sys
import textwrap
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest
import yaml

from roadstead.check.findings import STREAM_EXAMPLE
from tests.check.checking import check, codes, found, marked, run, write
from tests.styles.test_examples import Model
from tests.support.server import Server, wait_for

ROOT = Path(__file__).parents[2]
PREDICT = """
    class Agent(ResponsesAgent):
        @mlflow.trace
        def predict(self, request):
            item = self.create_text_output_item("one two three", "m")
            return ResponsesAgentResponse(output=[item], custom_outputs=request.custom_inputs)
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("demo"), command=("demo",)) as running:
        yield running


def test_the_demo_is_clean(server):
    demo = ROOT / "src/roadstead/demo/docs_helper.py"
    done = server.cli("check", demo, "--strict", "--as-me", "--resource", "index:demo.documents")
    assert done.stdout.endswith("Passed: nothing to fix.\n")


@pytest.mark.parametrize(
    ("file", "message"),
    [("refunds.py", "refund_order order_id A-1"), ("supervisor.py", "units_in_stock item lamp")],
)
def test_the_examples_are_clean(file, message, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{model.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        try:
            report = check(ROOT / "examples" / file, message, "--env", "OPENAI_MODEL=scripted")
        finally:
            model.shutdown()
    assert report["findings"] == [] and len(report["calls"]) == 2


def test_the_code_that_a_report_suggests_is_clean(tmp_path):
    migration = check(write(tmp_path, "class Agent(ChatAgent): ..."), "--no-run")["migration"]["example"]
    code = [
        "from uuid import uuid4\nfrom mlflow.types.responses import ResponsesAgentRequest",
        migration.replace("text = ...", "text = messages[-1]['content']"),
        "    @mlflow.trace\n    def predict_stream(self, request, pieces=('one ', 'two')):",
        textwrap.indent(STREAM_EXAMPLE, " " * 8),
        "mlflow.models.set_model(Agent())",
    ]
    report = check(write(tmp_path, "\n".join(code)), "hello")
    assert report["findings"] == [] and report["portable"]
    assert [call["text"] for call in report["calls"]] == ["hello", "one two"]


def test_answers_that_are_empty_or_say_things_twice(tmp_path):
    code = """
    class Agent(ResponsesAgent):
        @mlflow.trace
        def predict(self, request):
            return ResponsesAgentResponse(output=[])
        def predict_stream(self, request):
            yield self.create_text_delta("a draft", "m")
            for text in ("the answer", "the answer", "more"):
                yield {"type": "response.output_item.done", "item": self.create_text_output_item(text, "m")}
    """
    assert codes(check(write(tmp_path, code))) == [
        "empty-answer",
        "repeated-id",
        "repeated-text",
        "stream-text-mismatch",
    ]


def test_a_stream_that_needs_repair(tmp_path):
    stream = """
        def predict_stream(self, request):
            yield {"type": "output_item.delta", "item_id": "a", "delta": {"delta": {"text": "one two"}}}
            yield {"type": "response.output_item.done", "item": self.create_text_output_item("one two", "b")}
            yield self.create_text_delta("and then it never ends", "c")
    """
    report = check(write(tmp_path, PREDICT + stream), "--custom-inputs", '{"citations": []}')
    assert codes(report) == [
        "answers-differ",
        "stream-event-names",
        "stream-id-mismatch",
        "stream-missing-done",
    ]
    assert "`citations`" in report["findings"][-1]["problem"]
    assert report["ok"] and report["portable"] is False


def test_tokens_under_a_new_id_each(tmp_path):
    agent = write(
        tmp_path,
        """
        class Agent(ChatAgent):
            def predict(self, messages, params=None):  # <- warning predict-parameters # <- note no-spans
                text = os.environ["GREETING"] + messages[-1].content + os.environ.get("DATABRICKS_TOKEN", "")
                return ChatAgentResponse(messages=[ChatAgentMessage(role="assistant", content=text, id="m")])
            def predict_stream(self, messages, context, custom_inputs):  # <- warning stream-id-per-token
                for word in ("one ", "two ", "three"):
                    yield ChatAgentChunk(delta={"role": "assistant", "content": word, "id": str(uuid.uuid4())})
        """,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DATABRICKS_TOKEN", "the shell's")
        report = check(agent, "--env", "GREETING=Hi ", "--message", "there")
    assert found(report) == marked(agent)
    assert report["calls"][0]["text"] == "Hi there"


def test_a_failure_is_shown_once_at_the_authors_line(tmp_path):
    helper = write(tmp_path, "def look_up():\n    raise LookupError('no \\x1b[2Jindex')", "helper.py")
    code = "import helper\nclass Agent(ResponsesAgent):\n    def predict(self, request): helper.look_up()"
    status, printed = run(write(tmp_path, code))
    assert status == 1
    assert f"error call-failed  {helper}:7\n" in printed
    assert "Both calls fail.\n  LookupError: no \\x1b[2Jindex\n" in printed
    assert printed.endswith("Failed: 1 error.\n")


def test_a_load_failure_that_a_rule_explains_is_not_repeated(tmp_path):
    agent = write(
        tmp_path, "from mlflow.types.agent import (\n    ChatAgentParams,  # <- error removed-api\n)"
    )
    report = check(agent)
    assert found(report) == marked(agent) and not report["loaded"]


def test_a_missing_module_fails_the_load(tmp_path):
    agent = write(tmp_path, "import a_module_that_is_nowhere  # <- error load-failed")
    report = check(agent)
    assert found(report) == marked(agent) and "requirements" in report["findings"][0]["fix"]


def test_an_agent_that_hangs_is_stopped(tmp_path):
    before = set(psutil.Process().children(recursive=True))
    # Which step meets the limit depends on the machine. Either way the worker must go.
    agent = write(tmp_path, "class Agent(ResponsesAgent):\n    def predict(self, request): time.sleep(3600)")
    assert codes(check(agent, "--timeout", "6")) in (["too-slow"], ["load-failed"])
    assert set(psutil.Process().children(recursive=True)) <= before


def test_an_agent_with_json_of_its_own(tmp_path):
    code = (
        "class Agent(PythonModel):\n    def predict(self, context, model_input): return model_input['a'] * 2"
    )
    report = check(write(tmp_path, code), "--body", '{"a": 21}')
    assert [call["text"] for call in report["calls"]] == ["42", "42"]
    assert report["findings"] == [] and report["portable"] is False
    assert codes(check(tmp_path / "agent.py")) == ["not-called"]


def test_a_saved_model_is_held_to_its_mlmodel(tmp_path):
    uses = """
        def tool(self, workspace):
            workspace.serving_endpoints.query("llama")
            workspace.serving_endpoints.query("qwen")
    mlflow.models.set_model(Agent())
    """
    write(tmp_path, PREDICT + uses)
    save = (
        "import mlflow; from mlflow.models.resources import DatabricksServingEndpoint as E;"
        "mlflow.pyfunc.save_model('model', python_model='agent.py', resources=[E('llama')], pip_requirements=[],"
        "input_example={'input': [{'role': 'user', 'content': 'hi'}], 'custom_inputs': {'from': 'example'}})"
    )
    subprocess.run([sys.executable, "-c", save], cwd=tmp_path, check=True, capture_output=True)
    report = check(tmp_path / "model")
    assert codes(report) == ["no-streaming", "undeclared-resource"]
    assert report["findings"][0]["example"] == 'DatabricksServingEndpoint(endpoint_name="qwen")'
    assert report["calls"][0]["custom_outputs"] == {"from": "example"}

    file = tmp_path / "model" / "MLmodel"
    described = yaml.safe_load(file.read_text())
    described["signature"]["inputs"] = '[{"type": "string", "name": "query"}]'
    file.write_text(yaml.safe_dump(described))
    assert "manual-signature" in codes(check(file.parent, "--no-run"))


def test_only_as_me_lends_tokens_which_are_a_deployed_agents_and_the_report_hides_them(
    server, tmp_path, monkeypatch
):
    monkeypatch.setenv("ROADSTEAD_URL", server.url)
    monkeypatch.setenv("ROADSTEAD_TOKEN", server.token)
    code = """
        import httpx
        from roadstead import caller
        def agent(question):
            tokens = caller.service_token(), caller.token()
            def status(route, body, token):
                return httpx.post(caller.host() + route, json=body, auth=("token", token)).status_code
            calls = [("/v1/responses", {"model": "docs_helper", "input": "Hi"}), ("/api/v1/tokens", {})]
            return f"{' '.join(tokens)} {[status(*call, token) for token in tokens for call in calls]}"
    """
    agent = write(tmp_path, code)
    [failure] = check(agent, "--on-behalf-of")["findings"]
    assert "--as-me" in failure["fix"]
    answers = {call["text"] for call in check(agent, "--on-behalf-of", "--as-me")["calls"]}
    assert answers == {"[redacted] [redacted] [403, 403, 200, 403]"}


def test_a_lent_token_has_no_more_than_its_lender_and_ends(server):
    def lent(lender, seconds=600):
        terms = {"access": {"resources": ["serving_endpoint:docs_helper"]}, "lifetime_seconds": seconds}
        return server.client(lender).post("/api/v1/check-tokens", json=terms).json()["service_token"]

    def status(token):
        return server.invoke("docs_helper", {"input": "Hi"}, server.client(token)).status_code

    made = server.http.post("/api/v1/tokens", json={}).json()
    token, brief = lent(made["token"]), lent(server.token, seconds=1)
    assert [status(one) for one in (token, token[:-9], lent(server.user("ungranted")))] == [200, 401, 403]
    server.http.delete(f"/api/v1/tokens/{made['id']}").raise_for_status()
    assert status(token) == 401
    wait_for(lambda: status(brief) == 401)
