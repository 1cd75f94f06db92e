"""What the source of a graph's node shows that it does with a model's words. What it does not show is not assumed."""

import ast
import functools
import inspect
import textwrap
from collections.abc import Iterator
from typing import Any

from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import BasePromptTemplate
from langchain_core.runnables import RunnableSequence
from langchain_core.vectorstores import VectorStoreRetriever

from roadstead.core.parameters import signature_of

_RUNS = ("invoke", "ainvoke", "stream", "astream", "batch", "abatch")
_MODEL_FREE = (BasePromptTemplate, StrOutputParser, VectorStoreRetriever)
_LIBRARIES = ("langchain", "langgraph", "mlflow", "roadstead")


class Source:
    def __init__(self, function: Any) -> None:
        given = function.keywords if isinstance(function, functools.partial) else {}
        function = function.func if isinstance(function, functools.partial) else function
        function = inspect.unwrap(function if inspect.isroutine(function) else function.__call__)
        self._function = function
        self._body: list[ast.AST] = []
        self._names: dict[str, Any] = {}
        self._returns: list[ast.expr | None] | None = None
        try:
            tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
            found = inspect.getclosurevars(function)
        except (OSError, TypeError, SyntaxError, ValueError):
            return
        self._names = {**function.__globals__, **found.nonlocals, **given}
        self._names["self"] = getattr(function, "__self__", None)
        lambdas = [node for node in ast.walk(tree) if isinstance(node, ast.Lambda)]
        if function.__name__ != "<lambda>":
            self._body = list(ast.walk(tree))
            self._returns = [node.value for node in self._body if isinstance(node, ast.Return)]
        elif len(lambdas) == 1:
            self._body, self._returns = list(ast.walk(lambdas[0])), [lambdas[0].body]

    def never_writes(self, key: str) -> bool:
        assigns = (node for node in self._body if isinstance(node, ast.Attribute) and node.attr == "content")
        if self._returns is None or any(isinstance(node.ctx, ast.Store) for node in assigns):
            return False
        return all((update := _update(value)) is not None and key not in update for value in self._returns)

    def speaks_into(self, key: str) -> bool:
        """Whether it makes one call of a model, and always returns that reply, untouched, under the key."""
        calls = list(self._model_calls(set()))
        if len(calls) != 1 or not self._returns:
            return False
        replies: list[ast.AST] = [*calls]
        for node in self._body:
            if isinstance(node, ast.Assign) and _awaited(node.value) is calls[0]:
                name = getattr(node.targets[0], "id", None)
                replies = [use for use in self._body if isinstance(use, ast.Name) and use.id == name]
                replies = [use for use in replies if use is not node.targets[0]]
        returned = [_last_message((_update(value) or {}).get(key)) for value in self._returns]
        details = [
            node.value
            for node in self._body
            if isinstance(node, ast.Attribute) and node.attr not in ("content", "text")
        ]
        return all(one in replies for one in returned) and all(
            use in returned or use in details for use in replies
        )

    def passes_on(self) -> bool:
        """Whether middleware calls no model of its own, and returns what its handler gives."""
        if self._returns is None or any(self._model_calls(set())):
            return False
        handlers = list(signature_of(self._function).parameters)[1:][-1:]
        returned = [_awaited(value) for value in self._returns]
        calls = (node for node in self._body if isinstance(node, ast.Call))
        return all(call in returned for call in calls if getattr(call.func, "id", None) in handlers)

    def _model_calls(self, visited: set[Any]) -> Iterator[ast.Call]:
        """Each call that may reach a model, once for every model, here and in the functions that this one calls."""
        for call in (node for node in self._body if isinstance(node, ast.Call)):
            if isinstance(call.func, ast.Attribute) and call.func.attr in _RUNS:
                target = self._value(call.func.value)
                steps = target.steps if isinstance(target, RunnableSequence) else [target]
                yield from (call for step in steps if not isinstance(step, _MODEL_FREE))
            elif _is_own_code(called := self._value(call.func)) and called not in visited:
                yield from Source(called)._model_calls(visited | {called})

    def _value(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Attribute):
            owner = self._value(node.value)
            # A property would run the user's code.
            is_property = isinstance(inspect.getattr_static(owner, node.attr, None), property)
            return None if is_property else getattr(owner, node.attr, None)
        return self._names.get(node.id) if isinstance(node, ast.Name) else None


def _is_own_code(value: Any) -> bool:
    is_function = inspect.isfunction(value) or inspect.ismethod(value)
    return is_function and not (value.__module__ or "").startswith(_LIBRARIES)


def _awaited(node: ast.expr | None) -> ast.expr | None:
    return node.value if isinstance(node, ast.Await) else node


def _update(node: ast.expr | None) -> dict[Any, ast.expr] | None:
    """The keys that a returned value writes to the state, if they can be read off it."""
    match node:
        case None | ast.Constant(value=None):
            return {}
        case ast.Call(func=ast.Name(id="Command"), args=[], keywords=keywords):
            return _update(next((one.value for one in keywords if one.arg in ("update", None)), None))
        case ast.Dict(keys=keys, values=values):
            names = [key.value for key in keys if isinstance(key, ast.Constant)]
            return dict(zip(names, values, strict=True)) if len(names) == len(keys) else None
    return None


def _last_message(node: ast.expr | None) -> ast.expr | None:
    """The reply in forms such as `old + [reply]`, `reply.content` and `[AIMessage(reply.content)]`."""
    match node:
        case (
            ast.Await(value=inner)
            | ast.List(elts=[inner] | [ast.Starred(), inner])
            | ast.BinOp(op=ast.Add(), right=ast.List() as inner)
            | ast.Attribute(value=inner, attr="content" | "text")
            | ast.Tuple(elts=[ast.Constant(value="ai" | "assistant"), inner])
            | ast.Call(func=ast.Name(id="AIMessage"), args=[inner])
            | ast.Call(func=ast.Name(id="AIMessage"), keywords=[ast.keyword(arg="content", value=inner), *_])
        ):
            return _last_message(inner)
    return node
