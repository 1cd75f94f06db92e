"""`mlflow.evaluate`, and what else is called in this process: functions, logged models and MLflow's scorers."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import mlflow
import pandas as pd
import pytest
from mlflow.entities import Feedback
from mlflow.genai.scorers import RetrievalGroundedness, scorer

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

ROWS = [
    {"request": "Fee?", "response": "Twelve.", "retrieved_context": [{"doc_uri": "a", "content": "12"}]},
    {"request": "Tide?", "response": "WRONG", "retrieved_context": [{"doc_uri": "b", "content": "Noon"}]},
]
GROUNDED = "response/llm_judged/groundedness/rating"


@pytest.fixture(scope="module", autouse=True)
def tracking(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_ID"):
            patch.setenv(name, "")
        mlflow.set_tracking_uri(f"sqlite:///{folder}/mlflow.db")
        mlflow.set_experiment(experiment_id="0")
        yield
        mlflow.flush_trace_async_logging()
        mlflow.set_tracking_uri(None)


@pytest.fixture
def mlflow_evaluate(judge, monkeypatch):
    monkeypatch.setenv("ROADSTEAD_JUDGE_URL", judge.url)
    return lambda data, **more: mlflow.evaluate(data=data, model_type="databricks-agent", **more)


@mlflow.trace(span_type="RETRIEVER")
def search(question):
    return [{"page_content": f"About {question}", "metadata": {"doc_uri": "a"}}]


def test_results_are_returned_and_logged_to_the_run(mlflow_evaluate):
    config = {"databricks-agent": {"metrics": ["safety"], "global_guidelines": {"tone": ["Be brief."]}}}
    with mlflow.start_run() as run:
        first = mlflow_evaluate(pd.DataFrame(ROWS))
        second = mlflow_evaluate(ROWS[:1], evaluator_config=config)

    assert list(first.tables["eval_results"][GROUNDED]) == ["yes", "no"]
    assert mlflow.get_run(run.info.run_id).data.metrics[f"{GROUNDED}/percentage"] == 0.5
    table = second.tables["eval_results"]
    assert list(table["response/llm_judged/global_guideline_adherence/tone/rating"]) == ["yes"]
    assert GROUNDED not in table


def test_the_rest_of_mlflow_sees_no_databricks_agents(mlflow_evaluate):
    mlflow_evaluate(ROWS)

    assert importlib.util.find_spec("databricks.agents") is None
    with pytest.raises(ImportError):
        from databricks import agents  # noqa: F401
    data = [{"inputs": {"question": "Fee?"}, "outputs": "Twelve."}]
    long = scorer(name="long")(lambda outputs: len(outputs))
    assert mlflow.genai.evaluate(data=data, scorers=[long]).metrics == {"long/mean": 7}


def test_an_installed_package_and_its_plugin_are_not_hidden(tmp_path):
    files = {
        "databricks/agents.py": "class Theirs:\n    def can_evaluate(self, **given):\n        return True\n",
        "theirs-1.dist-info/METADATA": "Name: theirs\nVersion: 1\n",
        "theirs-1.dist-info/entry_points.txt": "[mlflow.model_evaluator]\ndatabricks-agent = databricks.agents:Theirs",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    code = (
        "from mlflow.models.evaluation.base import resolve_evaluators_and_configs as resolve\n"
        "print([type(found.evaluator).__name__ for found in resolve(None, None, 'databricks-agent')])"
    )
    env = {**os.environ, "PYTHONPATH": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True) == "['Theirs']\n"


def test_a_function_is_judged_by_its_own_spans(mlflow_evaluate):
    def agent(request):
        question = request["messages"][-1]["content"]
        search(question)
        with mlflow.start_span("model", "LLM") as span:
            span.set_attribute(
                "mlflow.chat.tokenUsage", {"input_tokens": 5, "output_tokens": 2, "total_tokens": 7}
            )
        return {"Fee?": "Twelve.", "Tide?": "Noon."}[question]

    result = mlflow_evaluate(pd.DataFrame({"request": ["Fee?", "Tide?", "Other?"]}), model=agent)

    table = result.tables["eval_results"]
    assert [found[0]["content"] for found in table["retrieved_context"][:2]] == ["About Fee?", "About Tide?"]
    assert "KeyError" in table["agent/error_message"][2]
    assert result.metrics["agent/total_token_count/average"] == 7
    assert len(mlflow.entities.Trace.from_json(table["trace"][0]).data.spans) == 2


def test_an_asynchronous_function_takes_its_inputs_by_name(evaluate):
    async def agent(question, port):
        return f"{search(question)[0]['page_content']} at {port}"

    (row,) = evaluate([{"inputs": {"question": "fees", "port": "Oban"}}], agent).rows
    assert (row.evidence.response, row.evidence.passages) == ("About fees at Oban", ["About fees"])


def test_a_logged_model(mlflow_evaluate, evaluate):
    source = str(Path(__file__).parent / "agents/harbour.py")
    with mlflow.start_run():
        uri = mlflow.pyfunc.log_model(name="harbour", python_model=source, pip_requirements=[]).model_uri
    data = pd.DataFrame([{"request": "Fee?", "custom_inputs": {"port": "Oban"}}])

    for result in (mlflow_evaluate(data, model=uri), evaluate(data, uri)):
        row = result.tables["eval_results"].iloc[0]
        assert row["response"] == "Twelve at Oban, after 1 messages [1]."
        assert row["retrieved_context"] == [{"doc_uri": "fees.md", "content": "The traced fee is 12."}]


def test_mlflows_scorers(mlflow_evaluate, judge, monkeypatch):
    @scorer
    def shape(outputs, trace):
        found = trace.search_spans(span_type="RETRIEVER")
        return [Feedback(name="steps", value=len(found)), Feedback(name="stops", value=outputs.endswith("."))]

    monkeypatch.setenv("OPENAI_API_BASE", judge.url)
    monkeypatch.setenv("OPENAI_BASE_URL", judge.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    scorers = [shape, RetrievalGroundedness(model="openai:/mock")]
    metrics = mlflow_evaluate(ROWS, extra_metrics=scorers, evaluator_config={"metrics": []}).metrics

    assert metrics["metric/shape/steps/average"] == 1
    assert metrics["response/llm_judged/shape/stops/rating/percentage"] == 0.5
    assert metrics["response/llm_judged/mlflow_retrieval_groundedness/rating/percentage"] == 0.5


def test_the_local_judges_need_no_key(judge):
    if os.environ.get("CI") != "true":
        pytest.importorskip("transformers", reason="The local judges need the extra `local`")
    context = [{"doc_uri": "fees.md", "content": "A night in the harbour costs 12 euros."}]
    frame = pd.DataFrame({"response": [f"A night in the harbour costs {n} euros." for n in (12, 30)]})
    frame = frame.assign(request="What does a night cost?", retrieved_context=[context] * 2)
    config = {"metrics": ["groundedness"], "global_guidelines": ["Be brief."]}
    table = mlflow.evaluate(data=frame, model_type="databricks-agent", evaluator_config=config).tables[
        "eval_results"
    ]

    assert list(table[GROUNDED]) == ["yes", "no"]
    assert table["response/overall_assessment/not_scored"][0] == ["global_guideline_adherence"]
