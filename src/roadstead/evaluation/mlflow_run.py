"""Turns the arguments of `mlflow.evaluate` into an evaluation, and logs its results to the MLflow run."""

import dataclasses
import inspect
import itertools
import time
from typing import Any

import mlflow
from mlflow.entities import Metric
from mlflow.models.evaluation import EvaluationResult
from mlflow.models.evaluation.artifacts import JsonEvaluationArtifact

from roadstead.core.errors import bad_request
from roadstead.core.items import Json
from roadstead.evaluation.api import evaluate
from roadstead.evaluation.options import Options

_TABLE = "eval_results"
_SETTINGS = [field.name for field in dataclasses.fields(Options)]


def evaluate_into_run(
    *,
    dataset: Any,
    run_id: str,
    evaluator_config: Json,
    model: Any = None,
    extra_metrics: list[Any] | None = None,
    **others: Any,
) -> EvaluationResult:
    if unknown := [name for name in evaluator_config if name not in _SETTINGS]:
        raise bad_request(f"`evaluator_config` has no `{unknown[0]}`. It takes: {', '.join(_SETTINGS)}.")
    scorers = [*evaluator_config.get("scorers", ()), *(extra_metrics or ())]
    result = evaluate(_rows(dataset), _unwrapped(model), **{**evaluator_config, "scorers": scorers})

    client, now = mlflow.MlflowClient(), int(time.time() * 1000)
    client.log_batch(run_id, metrics=[Metric(name, value, now, 0) for name, value in result.metrics.items()])
    # `log_table` appends, which would mix a second evaluation in the same run with the first.
    taken = {artifact.path for artifact in client.list_artifacts(run_id)}
    names = (f"{_TABLE}_{n}.json" if n > 1 else f"{_TABLE}.json" for n in itertools.count(1))
    file = next(name for name in names if name not in taken)
    client.log_table(run_id, result.tables[_TABLE], file)
    artifact = JsonEvaluationArtifact(uri=f"{client.get_run(run_id).info.artifact_uri}/{file}")
    return EvaluationResult(result.metrics, {_TABLE: artifact}, run_id)


def _rows(dataset: Any) -> Any:
    features = dataset.features_data
    if not hasattr(features, "columns"):
        # A list of rows arrives as an array with one column.
        return list(features.ravel())
    named = {"expected_response": dataset.labels_data, "response": dataset.predictions_data}
    return features.assign(**{name: column for name, column in named.items() if column is not None})


def _unwrapped(model: Any) -> Any:
    """The function or the endpoint that the user gave, which MLflow has dressed as a model of tables."""
    inner: Any = getattr(model, "python_model", None)
    match type(inner).__name__:
        case "ModelFromDeploymentEndpoint":
            if inner.params:
                raise bad_request(
                    "`inference_params` is not supported. Put the parameters in each `request`."
                )
            return f"endpoints:/{inner.endpoint}"
        case "ModelFromFunction":
            return inspect.getclosurevars(inspect.unwrap(inner.predict)).nonlocals["fn"]
    return model
