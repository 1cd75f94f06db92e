"""The rules that read the source. Each agent marks the lines that must be reported; no other line may be."""

import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from roadstead.check.findings import RULES
from roadstead.core.errors import RoadsteadError
from tests.check.checking import check, codes, found, marked, run, write

AGENTS = {
    "barred packages": """
        from databricks_langchain import ChatDatabricks  # <- error barred-package
        import databricks_openai as dbo  # <- error barred-package
        import databricks.sdk, databricks_langchain_tips
        def client():
            from databricks_ai_bridge import ModelServingUserCredentials  # <- error barred-package
        if __name__ == "__main__":
            from databricks import agents  # <- warning barred-package
    """,
    "names that are gone": """
        from mlflow.types.responses import (
            ResponsesAgentRequest,
            ResponsesAgentStreamEventDelta,  # <- error removed-api
        )
        from mlflow.types.agent import ChatAgentParams  # <- error removed-api
        from mlflow.langchain.chat_agent_langgraph import LangGraphChatAgent  # <- error removed-api
        class Old(ChatAgent):
            def predict(self, messages, params=None):  # <- error predict-parameters
                asked = [m.model_dump_compat() for m in messages]  # <- error removed-api
                return ChatAgentResponse(**{"messages": [{"role": "assistant"}]})  # <- error message-without-id
    """,
    "a class of one's own with a removed name": """
        class LangGraphChatAgent(ChatAgent):
            def predict(self, messages, context=None, custom_inputs=None):
                asked = [m.model_dump_compat() if hasattr(m, "model_dump_compat") else m for m in messages]
                return ChatAgentResponse(messages=[ChatAgentMessage(**reply), {"id": "1", "content": ""}])
        agent = LangGraphChatAgent()
    """,
    "a chat agent's fields": """
        class Agent(ChatAgent):
            def predict(self, messages, context=None, custom_inputs=None):
                limit = context.max_tokens  # <- warning dropped-parameter
                if limit:
                    return {"messages": [], "choices": []}  # <- warning mixed-reply
                return {"messages": [{"role": "assistant", "content": ""}]}  # <- warning message-without-id
        EXAMPLE = {"messages": [], "context": {"user_id": 4510}}  # <- warning integer-user-id
        ROW = {"user_id": 4510}
        mlflow.evaluate(data=[], model_type="databricks-agent")  # <- note databricks-evaluator
    """,
    "a responses agent's fields": """
        class Agent(ResponsesAgent):
            def predict(self, request):
                state = self.graph.invoke({"messages": request.input})
                asked = request.messages  # <- error messages-for-input
                return f"{state.messages}"  # <- warning reply-type
        if __name__ == "__main__":
            mlflow.pyfunc.log_model(
                python_model=__file__,
                signature=mine,  # <- error manual-signature
                input_example={"messages": []},  # <- error messages-for-input
            )
    """,
    "a signature where one is needed": """
        class Agent(PythonModel):
            def predict(self, context, model_input):
                self.path = context.artifacts["index"]
        mlflow.pyfunc.log_model(python_model=Agent(), signature=mine, input_example={"messages": []})
    """,
    "state that is shared": """
        from roadstead import caller
        SEEN = []
        class Agent(ResponsesAgent):
            history = []
            def __init__(self):
                self.sessions = {}
            def predict(self, request):
                question = request.input[-1]
                self.history.append(question)  # <- error request-state
                SEEN.append(question)  # <- warning request-state
                self.sessions[request.context.conversation_id] = question  # <- note memory-in-process
                self.remember(text=question.content)
                return self.llm(self.history, self.user)
            def remember(self, text):
                self.last = text.strip()  # <- warning request-state
                self.user = caller.name()  # <- error request-state
    """,
    "state that is harmless": """
        class Agent(ResponsesAgent):
            def __init__(self, prompt):
                self.prompt, self.client, self.store = prompt, None, Database()
            def predict(self, request):
                self.calls += 1
                self.connect("fixed")
                self.store.add(request.input)
                history = []
                history.append(request.input)
                return self.client.ask(self.prompt, history)
            def connect(self, name):
                if self.client is None:
                    self.client = Client(name)
            def configure(self, prompt):
                self.prompt = prompt
    """,
    "falling back to the system": """
        from databricks.sdk import WorkspaceClient
        from roadstead import caller
        def as_caller():
            return WorkspaceClient(credentials_strategy=caller.credentials())
        def in_the_handler():
            try:
                return as_caller()
            except Exception:
                return WorkspaceClient()  # <- error credentials-fallback
        def afterwards():
            try:
                return as_caller()
            except Exception as error:
                print(error)
            return WorkspaceClient()  # <- error credentials-fallback
        def beforehand():
            client = WorkspaceClient()
            try:
                client = as_caller()
            except Exception:  # <- error credentials-fallback
                pass
        def token():
            return caller.token() or os.environ["DATABRICKS_TOKEN"]  # <- error credentials-fallback
    """,
    "failing closed": """
        from databricks.sdk import WorkspaceClient
        from databricks.sdk.credentials_provider import ModelServingUserCredentials
        def client():
            if os.environ.get("DATABRICKS_SERVING_ENDPOINT"):
                try:
                    return WorkspaceClient(credentials_strategy=ModelServingUserCredentials())
                except Exception as error:
                    raise PermissionError from error
            return WorkspaceClient()
        def answer():
            try:
                return client().current_user.me()
            except PermissionError:
                return "You have no access."
    """,
    "credentials without a caller": """
        from databricks.sdk.credentials_provider import ModelServingUserCredentials
        class Agent(ResponsesAgent):
            def __init__(self):
                self.who = ModelServingUserCredentials()  # <- warning credentials-at-load
            def predict(self, request):
                who = ModelServingUserCredentials()  # <- warning credentials-unguarded
    """,
    "a model that is no resource": """
        from openai import OpenAI
        OpenAI(base_url=os.environ["MY_URL"]).chat.completions.create(model="llama")
    """,
    "a notebook command": "%pip install langgraph  # <- error syntax-error",
}
USES_RESOURCES = """
    from databricks.sdk import WorkspaceClient
    from settings import CATALOG
    class Agent(ResponsesAgent):
        def __init__(self, endpoint):
            self.endpoint, self.workspace = None, WorkspaceClient()
            self.model = endpoint
        def predict(self, request):
            self.workspace.vector_search_indexes.query_index(f"{CATALOG}.docs", columns=[])
            self.workspace.serving_endpoints.get_open_ai_client().chat.completions.create(model=self.model)
    mlflow.models.set_model(Agent(os.environ.get("MODEL", "llama")))
"""


@pytest.mark.parametrize("name", AGENTS)
def test_only_the_marked_lines_are_reported(tmp_path, name):
    agent = write(tmp_path, AGENTS[name])
    assert found(check(agent, "--no-run")) == marked(agent)


def test_an_agent_that_needs_a_barred_package_is_never_run(tmp_path):
    agent = write(tmp_path, "open('ran', 'w')\nimport helper")
    write(tmp_path, "from databricks_langchain import ChatDatabricks", "helper.py")
    write(tmp_path, "import databricks_openai", "unrelated.py")
    (tmp_path / "requirements.txt").write_text("# no databricks-agents\nDatabricks_AI_Bridge>=0.1\n")
    report = check(agent)
    helper, requirement = report["findings"]
    assert "licensed" in helper["problem"] and "ChatOpenAI" in helper["example"]
    assert requirement["line"] == 2 and "caller.credentials()" in requirement["fix"]
    assert not report["ok"] and not report["loaded"] and not (tmp_path / "ran").exists()


def test_resources_of_a_bare_file_come_from_the_options(tmp_path):
    agent = write(tmp_path, USES_RESOURCES)
    write(tmp_path, 'CATALOG = "main.help"', "settings.py")

    def missing(*options):
        return [
            (each["severity"], each["example"]) for each in check(agent, "--no-run", *options)["findings"]
        ]

    index = "index:main.help.docs"
    assert missing() == [("warning", f"--resource {index}"), ("warning", "--resource endpoint:llama")]
    both = ("--resource", index, "--resource", "serving_endpoint:llama")
    assert missing(*both) == []
    assert missing("--resource", "vector_search_index:main.help.docs", "--resource", "model:llama") == []
    assert missing(*both, "--env", "MODEL=qwen") == [("error", "--resource endpoint:qwen")]
    assert run(agent, "--no-run")[0] == 0
    assert run(agent, "--no-run", "--strict")[0] == 1


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("resources=[LLM]", ["undeclared-resource"]),
        ("resources=[LLM, DatabricksVectorSearchIndex(index_name='main.help.docs')]", []),
        ("resources=[LLM, *tool.resources]", []),
        ("resources=read_resources()", []),
        ("resources=[LLM], signature=mine", ["manual-signature", "undeclared-resource"]),
    ],
)
def test_the_script_that_logs_the_file_is_read(tmp_path, arguments, expected):
    agent = write(tmp_path, USES_RESOURCES)
    write(tmp_path, 'CATALOG = "main.help"', "settings.py")
    write(tmp_path, "mlflow.pyfunc.log_model(python_model='other.py', signature=mine)", "log_other.py")
    script = f"LLM = DatabricksServingEndpoint('llama')\nmlflow.pyfunc.log_model(python_model='agent.py', {arguments})"
    write(tmp_path, script, "driver.py")
    assert codes(check(agent, "--no-run")) == expected


@pytest.mark.parametrize(("on_behalf_of", "severity"), [(False, "warning"), (True, "note")])
def test_a_retrievers_index_must_be_declared(tmp_path, on_behalf_of, severity):
    code = f"from roadstead.retrieval import Retriever\ndocs = Retriever('docs', on_behalf_of={on_behalf_of})"
    agent = write(tmp_path, code)
    [finding] = check(agent, "--no-run")["findings"]
    assert (finding["code"], finding["severity"]) == ("undeclared-resource", severity)
    assert codes(check(agent, "--no-run", "--resource", "index:docs")) == []


def test_acting_for_the_caller_needs_a_policy(tmp_path):
    agent = write(tmp_path, "from roadstead import caller\ndef answer(text): return caller.token()")
    write(tmp_path, "mlflow.pyfunc.log_model(python_model='agent.py')", "driver.py")
    report = check(agent, "--no-run")
    assert codes(report) == ["no-user-policy"] and report["portable"] is False
    assert codes(check(agent, "--no-run", "--on-behalf-of")) == []


def test_a_chat_model_is_told_how_to_move(tmp_path):
    agent = write(tmp_path, "class Old(ChatModel): ...\nmlflow.models.set_model(Old())")
    report = check(agent, "--no-run")
    assert report["migration"]["example"].startswith("class Old(ResponsesAgent)")
    assert report["ok"] and report["portable"] is None


@pytest.mark.parametrize(
    "options",
    [
        ("--resource", "llama:x"),
        ("--custom-inputs", "[1]"),
        ("--body", "{"),
        ("--timeout", "0"),
        ("--as-me", "--on-behalf-of", "--env", "DATABRICKS_HOST=http://127.0.0.1:1"),
    ],
)
def test_a_bad_option_is_named(tmp_path, options):
    with pytest.raises(RoadsteadError, match=options[0]):
        run(write(tmp_path, ""), *options)


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from([name for name in AGENTS if name != "a notebook command"]), max_size=4))
def test_any_mixture_gives_findings_that_point_into_the_file(tmp_path, names):
    agent = write(tmp_path, "".join(AGENTS[name].rstrip(" ") for name in names))
    lines = len(agent.read_text().splitlines())
    assert all(1 <= each["line"] <= lines and each["fix"] for each in check(agent, "--no-run")["findings"])


def test_every_code_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "check.md").read_text()
    assert dict(re.findall(r"^\| `([a-z-]+)` \| (error|warning|note) ", page, re.MULTILINE)) == {
        code: rule.severity for code, rule in RULES.items()
    }
