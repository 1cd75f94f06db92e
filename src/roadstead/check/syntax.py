"""A parsed Python file, and the questions that the rules ask of it. Nothing here runs the file."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from roadstead.check.findings import Place

Function = ast.FunctionDef | ast.AsyncFunctionDef
Node = TypeVar("Node", bound=ast.AST)


class Module:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.tree = ast.parse(path.read_bytes(), str(path))
        self._parents: dict[ast.AST, ast.AST] = {}
        self._by_type: dict[type, list[ast.AST]] = defaultdict(list)
        for node in ast.walk(self.tree):
            self._by_type[type(node)].append(node)
            self._parents.update(dict.fromkeys(ast.iter_child_nodes(node), node))
        # Each imported thing: its name here, its full name, and where it stands.
        self.imports = list(self._imports())
        self._aliases = {local: full for local, full, _ in self.imports if local}
        # The values that are assigned to each plain or dotted name.
        self.assigned: dict[str, list[ast.expr]] = defaultdict(list)
        for target, value in bindings(self.tree):
            self.assigned[dotted(target)].append(value)

    def all(self, kind: type[Node]) -> list[Node]:
        return [node for node in self._by_type.get(kind, ()) if isinstance(node, kind)]

    def place(self, node: ast.AST) -> Place:
        return Place(self.path, getattr(node, "lineno", None))

    def name(self, node: ast.AST) -> str:
        """The dotted name with its import undone: `mlflow.pyfunc.log_model`, however it was spelled."""
        first, dot, rest = dotted(node).partition(".")
        return self._aliases.get(first, first) + dot + rest

    def last_name(self, node: ast.AST) -> str:
        return self.name(node).rpartition(".")[2]

    def calls(self, *names: str) -> list[ast.Call]:
        """The calls whose name ends in one of `names`."""
        endings = tuple(f".{name}" for name in names)
        return [call for call in self.all(ast.Call) if f".{self.name(call.func)}".endswith(endings)]

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while parent := self._parents.get(node):
            yield (node := parent)

    def function_of(self, node: ast.AST) -> Function | None:
        return next((above for above in self.ancestors(node) if isinstance(above, Function)), None)

    def only_as_script(self, node: ast.AST) -> bool:
        return any(
            isinstance(above, ast.If) and any(dotted(part) == "__name__" for part in ast.walk(above.test))
            for above in self.ancestors(node)
        )

    def followed(self, node: ast.expr | None) -> ast.expr | None:
        """What a name stands for, if it is assigned just once."""
        values = self.assigned.get(node.id, ()) if isinstance(node, ast.Name) else ()
        return values[0] if len(values) == 1 else node

    def _imports(self) -> Iterator[tuple[str | None, str, ast.alias]]:
        for plain in self.all(ast.Import):
            for alias in plain.names:
                yield alias.asname, alias.name, alias
        for statement in self.all(ast.ImportFrom):
            for alias in statement.names:
                full = ".".join(filter(None, [statement.module, alias.name]))
                yield alias.asname or alias.name, full, alias


def dotted(node: ast.AST) -> str:
    """`a.b.c`; a call in the chain reads `a().c`. Empty for anything else."""
    match node:
        case ast.Name(id=name):
            return name
        case ast.Attribute(value=value, attr=name):
            return f"{dotted(value)}.{name}"
        case ast.Call(func=function):
            return f"{dotted(function)}()"
    return ""


def bindings(scope: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Each target with the expression that its value comes from."""
    for node in ast.walk(scope):
        match node:
            case ast.Assign(targets=targets, value=value):
                yield from ((target, value) for target in targets)
            case (
                ast.AnnAssign(target=target, value=ast.expr() as value)
                | ast.AugAssign(target=target, value=value)
                | ast.NamedExpr(target=target, value=value)
                | ast.For(target=target, iter=value)
                | ast.AsyncFor(target=target, iter=value)
                | ast.comprehension(target=target, iter=value)
                | ast.withitem(optional_vars=ast.expr() as target, context_expr=value)
            ):
                yield target, value


def fields(node: ast.AST | None) -> dict[str, ast.expr]:
    """The keywords of a call, or the entries of a dictionary. `**` stands for those that cannot be seen."""
    pairs: list[tuple[object, ast.expr]] = []
    if isinstance(node, ast.Call):
        pairs = [(keyword.arg, keyword.value) for keyword in node.keywords]
    elif isinstance(node, ast.Dict):
        pairs = [(literal(key), value) for key, value in zip(node.keys, node.values, strict=True)]
    named: dict[str, ast.expr] = {}
    for key, value in pairs:
        if key is None and isinstance(value, ast.Dict):
            named |= fields(value)
        else:
            named["**" if key is None else str(key)] = value
    return named


def argument(call: ast.Call, *keywords: str, position: int | None = 0) -> ast.expr | None:
    given = fields(call)
    positional = call.args[position] if position is not None and position < len(call.args) else None
    return next((given[keyword] for keyword in keywords if keyword in given), positional)


def literal(node: ast.AST | None) -> object:
    return node.value if isinstance(node, ast.Constant) else None


def strings(node: ast.AST) -> list[str]:
    return [value for part in ast.walk(node) if isinstance(value := literal(part), str)]


def parameters(function: Function) -> list[str]:
    """The positional parameters, without `self`."""
    names = [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]
    return names[1:] if names[:1] in (["self"], ["cls"]) else names


def own_nodes(function: Function) -> Iterator[ast.AST]:
    """The function's body, without the functions and classes that it defines."""
    waiting: list[ast.AST] = list(function.body)
    while waiting:
        node = waiting.pop()
        if not isinstance(node, Function | ast.ClassDef | ast.Lambda):
            yield node
            waiting.extend(ast.iter_child_nodes(node))
