"""Makes `mlflow.evaluate(..., model_type="databricks-agent")` run Roadstead's engine.

MLflow loads this module for every `mlflow.evaluate`, so it imports little until it is used.
"""

import importlib.metadata
import importlib.util
import inspect
import sys
import traceback
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from mlflow.models.evaluation import EvaluationResult, ModelEvaluator

_MODEL_TYPE = "databricks-agent"
_PACKAGE = "databricks.agents"
_CHECK = ("mlflow.models.evaluation.base", "resolve_evaluators_and_configs")


class _StandIn:
    """MLflow imports `databricks.agents` before it asks any plugin. This answers that one import and no other.

    It is the last finder, so a real package always wins.
    """

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != _PACKAGE:
            return None
        callers = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
        importer = next(
            frame
            for frame in callers
            if frame.f_code.co_name != "find_spec" and "importlib" not in frame.f_code.co_filename
        )
        is_check = (importer.f_globals.get("__name__"), importer.f_code.co_name) == _CHECK
        return ModuleSpec(name, self) if is_check else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        pass

    def withdraw(self) -> None:
        if getattr(sys.modules.get(_PACKAGE), "__loader__", None) is self:
            del sys.modules[_PACKAGE]
            vars(sys.modules["databricks"]).pop("agents", None)


_STAND_IN = _StandIn()
sys.meta_path.append(_STAND_IN)


class AgentEvaluator(ModelEvaluator):  # type: ignore[misc]
    def __new__(cls) -> Any:
        # MLflow keeps one plugin for each name, and this one must not displace Databricks' own.
        for entry in importlib.metadata.entry_points(group="mlflow.model_evaluator", name=_MODEL_TYPE):
            if entry.module != __name__:
                return entry.load()()
        return super().__new__(cls)

    @classmethod
    def can_evaluate(cls, *, model_type: str | None, evaluator_config: Any, **others: Any) -> bool:
        _STAND_IN.withdraw()
        return model_type == _MODEL_TYPE and importlib.util.find_spec(_PACKAGE) is None

    def evaluate(self, **arguments: Any) -> EvaluationResult:
        from roadstead.evaluation.mlflow_run import evaluate_into_run

        return evaluate_into_run(**arguments)
