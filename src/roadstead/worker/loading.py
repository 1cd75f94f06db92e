"""Finds the agent in a Python file or a saved model, and picks its adapter."""

import gc
import importlib.util
import inspect
import json
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import mlflow.pyfunc

from roadstead.core.parameters import signature_of
from roadstead.worker import mlflow_private
from roadstead.worker.adapters import free_form
from roadstead.worker.adapters.agent_server import AgentServerAdapter
from roadstead.worker.adapters.base import Adapter, NoAgentError, place_of
from roadstead.worker.adapters.chat_agent import ChatAgentAdapter
from roadstead.worker.adapters.chat_model import ChatModelAdapter
from roadstead.worker.adapters.function import FunctionAdapter
from roadstead.worker.adapters.python_model import PythonModelAdapter
from roadstead.worker.adapters.responses_agent import ResponsesAdapter

_USUAL_NAMES = ("agent", "predict", "chat", "respond", "answer", "chain", "app")
_CHOOSE = "End it with `mlflow.models.set_model(your_agent)`."


def load(source: Path) -> Adapter:
    mlflow_private.keep_methods_as_written()
    mlflow_private.check_plain_deltas_at_a_glance()
    return _from_saved_model(source) if source.is_dir() else _from_file(source)


def example(source: Path, style: str) -> Any:
    """A request body that suits the agent, if it was logged with an input example."""
    file = source / "serving_input_example.json"
    if not file.is_file():
        return None
    body = json.loads(file.read_bytes())
    is_chat = isinstance(body, dict) and bool(body.keys() & {"messages", "input"})
    return body if is_chat or style == free_form.STYLE else None


def _from_saved_model(folder: Path) -> Adapter:
    model = mlflow.pyfunc.load_model(str(folder))
    agent, context = mlflow_private.agent_and_context(model)
    if inspect.isroutine(agent):
        if handlers := AgentServerAdapter.if_registered([], agent):
            return handlers
        if _is_servable(agent) and (adapter := FunctionAdapter(agent)).style != free_form.STYLE:
            return adapter
    return _typed_adapter(agent, context) or PythonModelAdapter.logged(model, agent)


def has_checkpointer_in_memory() -> bool:
    """Wherever it is: most agents keep their graph inside a class of their own."""
    saver = getattr(sys.modules.get("langgraph.checkpoint.memory"), "MemorySaver", None)
    return saver is not None and any(
        type.__subclasscheck__(saver, kind) for kind in set(map(type, gc.get_objects()))
    )


def _from_file(file: Path) -> Adapter:
    module = _import(file)
    agent = mlflow_private.model_that_was_set()
    if handlers := AgentServerAdapter.if_registered(list(vars(module).values()), agent):
        return handlers
    agent = _agent_in(module) if agent is None else agent
    agent = _instance(agent) if inspect.isclass(agent) else agent
    context = mlflow.pyfunc.PythonModelContext(artifacts={}, model_config={})
    if isinstance(agent, mlflow.pyfunc.PythonModel):
        agent.load_context(context)
        return _typed_adapter(agent, context) or PythonModelAdapter.bare(agent, context)
    if adapter := _typed_adapter(agent, context):
        return adapter
    if callable(agent):
        return FunctionAdapter(agent)
    raise NoAgentError(
        f"A {type(agent).__name__} cannot be served from a file. Log it, or call it in a function."
    )


def _typed_adapter(agent: Any, context: Any) -> Adapter | None:
    if isinstance(agent, mlflow.pyfunc.ResponsesAgent):
        return ResponsesAdapter.of(agent)
    if isinstance(agent, mlflow.pyfunc.ChatAgent):
        return ChatAgentAdapter(agent)
    if isinstance(agent, mlflow.pyfunc.ChatModel):
        return ChatModelAdapter(agent, context)
    if _is_graph(agent):
        from roadstead.worker.adapters.graph import GraphAdapter

        return GraphAdapter(agent)
    if _is_a(agent, "langchain_core.runnables.base", "Runnable"):
        from roadstead.worker.adapters.runnable import RunnableAdapter

        return RunnableAdapter(agent)
    return None


def _import(file: Path) -> ModuleType:
    sys.path.insert(0, str(file.parent))
    name = f"agent_{file.stem}" if file.stem in sys.modules else file.stem
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _instance(cls: type) -> Any:
    try:
        signature_of(cls).bind()
    except TypeError:
        raise NoAgentError(f"`{cls.__name__}` ({place_of(cls)}) needs arguments. {_CHOOSE}") from None
    return cls()


def _agent_in(module: ModuleType) -> Any:
    names, base = vars(module), mlflow.pyfunc.PythonModel
    own = {n: v for n, v in names.items() if getattr(v, "__module__", None) == module.__name__}
    found = (
        {name: value for name, value in names.items() if isinstance(value, base)}
        or {name: value for name, value in own.items() if inspect.isclass(value) and issubclass(value, base)}
        or _runnables_or_functions(names, own)
    )
    if len({id(value) for value in found.values()}) != 1:
        problem = f"has several agents ({', '.join(found)})" if found else "has no agent"
        raise NoAgentError(f"{Path(str(module.__file__)).name} {problem}. {_CHOOSE}")
    return found.popitem()[1]


def _runnables_or_functions(names: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    public = {name: value for name, value in names.items() if not name.startswith("_")}
    functions = {name: value for name, value in public.items() if name in own and inspect.isfunction(value)}
    runnables = {n: v for n, v in public.items() if _is_a(v, "langchain_core.runnables.base", "Runnable")}
    graphs = {name: value for name, value in runnables.items() if _is_graph(value)}
    inner = {id(part) for graph in graphs.values() for _, part in graph.get_subgraphs(recurse=True)}
    chains = {
        n: v for n, v in runnables.items() if _is_a(v, "langchain_core.runnables.base", "RunnableSequence")
    }
    found = {name: graph for name, graph in graphs.items() if id(graph) not in inner} or chains
    if found:
        # A function that calls it may be the agent, and may guard it. Serving the inner one would skip that.
        callers = {
            name: function
            for name, function in functions.items()
            if found.keys() & set(inspect.unwrap(function).__code__.co_names) and _is_servable(function)
        }
        return found | callers
    usual = {
        name: value
        for name, value in public.items()
        if name in _USUAL_NAMES and (name in runnables or inspect.isfunction(value))
    }
    return usual or functions or runnables


def _is_servable(function: Any) -> bool:
    try:
        FunctionAdapter(function)
    except NoAgentError:
        return False
    return True


def _is_graph(value: Any) -> bool:
    return _is_a(value, "langgraph.pregel", "Pregel")


def _is_a(value: Any, module: str, name: str) -> bool:
    """Without importing a library that the agent does not use."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))
