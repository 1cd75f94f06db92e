"""Finds the agent in a Python file or a saved model, and picks its adapter."""

import importlib.util
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import mlflow.pyfunc

from roadstead.worker import mlflow_private
from roadstead.worker.adapters.base import Adapter
from roadstead.worker.adapters.chat_agent import ChatAgentAdapter
from roadstead.worker.adapters.responses_agent import ResponsesAdapter


class NoAgentError(Exception):
    """The source loaded, but what it holds cannot be served."""


def load(source: Path) -> Adapter:
    mlflow_private.keep_methods_as_written()
    if source.is_dir():
        return _adapter(mlflow_private.loaded_agent(mlflow.pyfunc.load_model(str(source))))
    agent = _agent_in(_import(source))
    if isinstance(agent, mlflow.pyfunc.PythonModel):
        agent.load_context(mlflow.pyfunc.PythonModelContext(artifacts={}, model_config={}))
    return _adapter(agent)


def _import(file: Path) -> ModuleType:
    sys.path.insert(0, str(file.parent))
    name = f"agent_{file.stem}" if file.stem in sys.modules else file.stem
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _agent_in(module: ModuleType) -> Any:
    if (agent := mlflow_private.model_that_was_set()) is not None:
        return agent
    base = mlflow.pyfunc.PythonModel
    found = {name: value for name, value in vars(module).items() if isinstance(value, base)} or {
        name: value
        for name, value in vars(module).items()
        if inspect.isclass(value) and issubclass(value, base) and value.__module__ == module.__name__
    }
    if len({id(value) for value in found.values()}) != 1:
        problem = f"has several agents ({', '.join(found)})" if found else "has no agent"
        raise NoAgentError(f"The file {problem}. End it with `mlflow.models.set_model(YourAgent())`.")
    agent = found.popitem()[1]
    return agent() if inspect.isclass(agent) else agent


def _adapter(agent: Any) -> Adapter:
    if isinstance(agent, mlflow.pyfunc.ResponsesAgent):
        return ResponsesAdapter.of(agent)
    if isinstance(agent, mlflow.pyfunc.ChatAgent):
        return ChatAgentAdapter(agent)
    raise NoAgentError(f"A {type(agent).__name__} cannot be served. Subclass ResponsesAgent or ChatAgent.")
