"""Which of a graph's nodes may be heard before the graph ends.

A stream cannot take words back, and a graph's models also route, grade and draft. So words go out early only if
they are sure to be in the answer: their node returns them untouched, and no node that can follow rewrites them.
"""

import inspect
from collections.abc import Sequence
from typing import Any

from langgraph.channels import LastValue
from langgraph.graph import StateGraph

from roadstead.worker.adapters import plain, runnable
from roadstead.worker.adapters.graph_source import Source

_PREBUILT_MODEL_NODES = {
    ("langgraph.prebuilt.chat_agent_executor", "call_model"),
    ("langchain.agents.factory", "model_node"),
}
_MIDDLEWARE = "langchain.agents.middleware."
# These follow a tool call, and never the answer.
_BEFORE_MODEL = (".before_model", "pre_model_hook")


class Voices:
    """A place is the names of the nodes that lead to one, from the outermost graph inwards."""

    def __init__(self, graph: Any, key: str | None = None) -> None:
        outputs = list(getattr(graph, "stream_channels_list", ()))
        key = key or ("messages" if "messages" in outputs else plain.answer_name(dict.fromkeys(outputs, "")))
        builder = getattr(graph, "builder", None)
        self._speakers: set[str] = set()
        self._settled: set[str] = set()
        self._inner: dict[str, Voices] = {}
        self._only_adds = False
        if key is None or not isinstance(builder, StateGraph) or key not in builder.channels:
            return
        is_appended = not isinstance(builder.channels[key], LastValue)
        harmless = set()
        for name, node in builder.nodes.items():
            function = getattr(node.runnable, "func", None) or getattr(node.runnable, "afunc", None)
            if isinstance(getattr(node.runnable, "builder", None), StateGraph):
                inner = Voices(node.runnable, key)
                if key in getattr(node.runnable, "output_channels", ()):
                    self._inner[name] = inner
                adds = inner._only_adds
            elif _speaks(function, key):
                self._speakers.add(name)
                adds = True
            else:
                adds = _runs_tools(name, node.runnable) or _is_harmless_middleware(name, function)
                if function is not None and Source(function).never_writes(key):
                    harmless.add(name)
            if adds and is_appended:
                harmless.add(name)
        self._only_adds = harmless == set(builder.nodes)
        self._settled = {name for name, later in _followers(builder).items() if later <= harmless}

    def is_settled(self, place: Sequence[str]) -> bool:
        """Whether what the state holds once this node has run will be in the answer."""
        name, *rest = place
        if name not in self._settled:
            return False
        return not rest or (name in self._inner and self._inner[name].is_settled(rest))

    def speaks(self, place: Sequence[str]) -> bool:
        """Whether the first reply that this node gets from a model will be in the answer."""
        name, *rest = place
        if name not in self._settled:
            return False
        return name in self._inner and self._inner[name].speaks(rest) if rest else name in self._speakers


def _speaks(function: Any, key: str) -> bool:
    if function is None:
        return False
    if (getattr(function, "__module__", ""), getattr(function, "__name__", "")) not in _PREBUILT_MODEL_NODES:
        return Source(function).speaks_into(key)
    wrappers = (
        _users_function(vars(kind)[name])
        for kind in runnable.middleware_classes()
        for name in ("wrap_model_call", "awrap_model_call")
        if name in vars(kind)
    )
    return all(_is_built_in(wrapper) or Source(wrapper).passes_on() for wrapper in wrappers)


def _users_function(hook: Any) -> Any:
    """LangChain's decorators make a class whose hook calls the decorated function."""
    is_decorated = getattr(hook, "__module__", None) == f"{_MIDDLEWARE}types"
    return inspect.getclosurevars(hook).nonlocals.get("func", hook) if is_decorated else hook


def _is_built_in(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith(_MIDDLEWARE)


def _is_harmless_middleware(name: str, function: Any) -> bool:
    function = _users_function(function)
    return name.endswith(_BEFORE_MODEL) or (
        _is_built_in(function) and not function.__module__.endswith(".pii")
    )


def _runs_tools(name: str, node: Any) -> bool:
    return hasattr(node, "tools_by_name") or "tool" in name.lower()


def _followers(builder: Any) -> dict[str, set[str]]:
    """For each node, all that can run after it. An edge that does not declare its ends may lead anywhere."""
    names = set(builder.nodes)
    edges = {*builder.edges, *((start, end) for starts, end in builder.waiting_edges for start in starts)}
    edges |= {(name, end) for name, node in builder.nodes.items() for end in node.ends or ()}
    for start, branches in builder.branches.items():
        for branch in branches.values():
            edges |= {(start, end) for end in (branch.ends.values() if branch.ends else names)}
    # A node that no edge leads to is reached by a Command, from who knows where.
    edges |= {(start, end) for end in names - {end for _, end in edges} for start in names - {end}}
    later = {name: {end for start, end in edges if start == name} & names for name in names}
    for through in names:
        for name in names:
            if through in later[name]:
                later[name] |= later[through]
    return later
