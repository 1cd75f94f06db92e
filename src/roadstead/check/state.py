"""Finds one request's data kept where the next request can see it.

A write counts only if its value comes from the request, so counters and clients made on first use pass.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from roadstead.check.findings import WARNING, Finding, found
from roadstead.check.subject import AgentClass, Subject
from roadstead.check.syntax import Function, bindings, dotted, parameters

_ADDERS = {"append", "appendleft", "extend", "insert", "add", "update", "setdefault"}
_CONTAINERS = {"list", "dict", "set", "deque", "defaultdict", "OrderedDict"}
_CALLERS_FACTS = {f"roadstead.caller.{name}" for name in ("name", "token", "params")}


@dataclass(frozen=True, slots=True)
class _Write:
    # `self.history`, or a global's name.
    name: str
    node: ast.expr
    # Under a key from the request, such as the conversation's id.
    is_keyed: bool


def request_state(subject: Subject) -> Iterator[Finding]:
    for agent in subject.classes:
        flow = _Flow(agent)
        writes = sorted(flow.writes(), key=lambda write: (not write.is_keyed, -write.node.lineno))
        written = {write.node for write in writes}
        for write in {write.name: write for write in writes}.values():
            place = agent.module.place(write.node)
            if write.is_keyed:
                problem = (
                    f"`{write.name}` remembers requests. Workers do not share it, and a restart empties it."
                )
                yield found("memory-in-process", place, problem)
                continue
            is_read = flow.reads(write.name, besides=written)
            consequence = (
                "one caller's data can reach another's answer" if is_read else "they overwrite or pile up"
            )
            problem = f"`{write.name}` keeps data from the request. All requests share it, so {consequence}."
            yield found("request-state", place, problem, severity=None if is_read else WARNING)


class _Flow:
    """The methods that a request reaches, and in each the names that hold its data."""

    def __init__(self, agent: AgentClass) -> None:
        self._module = agent.module
        self._methods = agent.methods
        self._class_attributes = {
            f"self.{dotted(target)}": value
            for statement in agent.node.body
            if not isinstance(statement, Function)
            for target, value in bindings(statement)
        }
        self._tainted: dict[Function, set[str]] = defaultdict(set)
        for method in agent.entry_points:
            names = parameters(method)
            # These styles' `context` holds the model's artifacts, not the request.
            is_models = agent.style in ("ChatModel", "PythonModel") and names[:1] == ["context"]
            self._tainted[method] = set(names[1:] if is_models else names)
        size = -1
        while size != (size := sum(len(names) + 1 for names in self._tainted.values())):
            for method in list(self._tainted):
                self._spread(method)

    def writes(self) -> Iterator[_Write]:
        for method in self._tainted:
            for target, value in bindings(method):
                for part in target.elts if isinstance(target, ast.Tuple) else [target]:
                    if self._carries(method, value):
                        yield from self._write(
                            method, part, must_be_container=isinstance(part, ast.Subscript)
                        )
            for node in ast.walk(method):
                match node:
                    case ast.Call(func=ast.Attribute(value=owner, attr=verb)) if verb in _ADDERS:
                        if any(self._carries(method, part) for part in (*node.args, *node.keywords)):
                            keyed = verb == "setdefault" and any(
                                self._carries(method, key) for key in node.args[:1]
                            )
                            yield from self._write(method, owner, must_be_container=True, is_keyed=keyed)

    def reads(self, name: str, besides: set[ast.expr]) -> bool:
        return any(
            dotted(node) == name and isinstance(node.ctx, ast.Load) and node not in besides
            for method in self._tainted
            for node in ast.walk(method)
            if isinstance(node, ast.Name | ast.Attribute)
        )

    def _spread(self, method: Function) -> None:
        for target, value in bindings(method):
            if self._carries(method, value):
                stored = (
                    n for n in ast.walk(target) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
                )
                self._tainted[method].update(name.id for name in stored)
        for call in ast.walk(method):
            if isinstance(call, ast.Call) and (callee := self._callee(call)):
                given = [*zip(parameters(callee), call.args, strict=False)]
                given += [(keyword.arg, keyword.value) for keyword in call.keywords if keyword.arg]
                self._tainted[callee].update([name for name, value in given if self._carries(method, value)])

    def _callee(self, call: ast.Call) -> Function | None:
        owner, _, name = dotted(call.func).partition(".")
        return self._methods.get(name) if owner == "self" else None

    def _carries(self, method: Function, value: ast.AST) -> bool:
        return any(
            (isinstance(node, ast.Name) and node.id in self._tainted[method])
            or (isinstance(node, ast.Call) and self._module.name(node.func) in _CALLERS_FACTS)
            for node in ast.walk(value)
        )

    def _write(
        self, method: Function, target: ast.expr, *, must_be_container: bool, is_keyed: bool = False
    ) -> Iterator[_Write]:
        while isinstance(target, ast.Subscript):
            is_keyed, target = is_keyed or self._carries(method, target.slice), target.value
        name = dotted(target)
        if must_be_container and not self._is_container(name):
            return
        is_attribute = isinstance(target, ast.Attribute) and dotted(target.value) == "self"
        if is_attribute or (isinstance(target, ast.Name) and self._is_global(method, name)):
            yield _Write(name, target, is_keyed)

    def _is_container(self, name: str) -> bool:
        """Anything else with an `add` or an `update` may be a database, which is where state belongs."""
        return any(
            isinstance(value, ast.List | ast.Dict | ast.Set)
            or (isinstance(value, ast.Call) and self._module.last_name(value.func) in _CONTAINERS)
            for value in (*self._module.assigned.get(name, ()), self._class_attributes.get(name))
        )

    def _is_global(self, method: Function, name: str) -> bool:
        nodes = list(ast.walk(method))
        if any(isinstance(node, ast.Global) and name in node.names for node in nodes):
            return True
        return not any(
            (isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store))
            or (isinstance(node, ast.arg) and node.arg == name)
            for node in nodes
        )
