"""Works out the text that an expression stands for, where the source leaves no doubt."""

import ast
from collections.abc import Mapping, Sequence

from roadstead.check.syntax import Module, argument, dotted, literal, parameters

_DEEPEST = 8


class Names:
    def __init__(self, modules: Sequence[Module], env: Mapping[str, str]) -> None:
        self._modules = {module.path.stem: module for module in modules}
        self._env = env

    def text(self, module: Module, node: ast.expr | None, depth: int = 0) -> str | None:
        if depth > _DEEPEST:
            return None
        match node:
            case ast.Constant(value=str(value)):
                return value
            case ast.FormattedValue(value=inner, format_spec=None):
                return self.text(module, inner, depth + 1)
            case ast.JoinedStr(values=parts):
                texts = [self.text(module, part, depth + 1) for part in parts]
                return None if None in texts else "".join(map(str, texts))
            case ast.Subscript(value=owner, slice=key) if module.name(owner) == "os.environ":
                return self._env.get(str(literal(key)))
            case ast.Call(func=function, args=[key, *_]) if module.name(function) in (
                "os.getenv",
                "os.environ.get",
            ):
                default = argument(node, "default", position=1)
                return self._env.get(str(literal(key))) or self.text(module, default, depth + 1)
            case ast.Name() | ast.Attribute():
                meanings = {self.text(*source, depth + 1) for source in self._sources(module, node)}
                return meanings.pop() if len(meanings) == 1 else None
        return None

    def _sources(self, module: Module, node: ast.expr) -> list[tuple[Module, ast.expr | None]]:
        name, function = dotted(node), module.function_of(node)
        if function and name in parameters(function):
            owner = next(module.ancestors(function))
            is_constructor = function.name == "__init__" and isinstance(owner, ast.ClassDef)
            position = parameters(function).index(name)
            defaults = dict(zip(parameters(function)[::-1], function.args.defaults[::-1], strict=False))
            return [
                (module, argument(call, name, position=position) or defaults.get(name))
                for call in module.calls(getattr(owner, "name", "") if is_constructor else function.name)
            ]
        if values := module.assigned.get(name) or _class_constant(module, node):
            return [(module, value) for value in values]
        path, _, constant = module.name(node).rpartition(".")
        sibling = self._modules.get(path.rpartition(".")[2])
        return [(sibling, value) for value in sibling.assigned.get(constant, ())] if sibling else []


def _class_constant(module: Module, node: ast.expr) -> list[ast.expr]:
    """The value of `self.NAME`, where the class's body sets it."""
    if not isinstance(node, ast.Attribute) or dotted(node.value) != "self":
        return []
    values = module.assigned.get(node.attr, ())
    return [value for value in values if module.function_of(value) is None]
