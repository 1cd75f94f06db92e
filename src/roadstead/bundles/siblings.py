"""Finds the modules and configuration that an agent's file uses, by reading it. Nothing is run."""

import ast
import warnings
from collections.abc import Iterator
from pathlib import Path

from roadstead.bundles.layout import files_in, may_travel, normal

_CONFIG_SUFFIXES = (".yml", ".yaml", ".json")


def used_by(agent: Path) -> set[Path]:
    """The file, the modules beside it that it imports, directly or not, and their ModelConfig files."""
    root = agent.parent
    found, unread, seen = {agent}, [agent], set[Path]()
    while unread:
        module = unread.pop()
        tree = _parse(module)
        found.update(file for file in _configs(tree, module, root) if may_travel(file, root))
        for target in set(_imports(tree, module, root)) - seen:
            seen.add(target)
            new = {file for file in _modules_at(target) if file not in found and may_travel(file, root)}
            found |= new
            unread += new
    return found


def _parse(module: Path) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(module.read_bytes())
    except (SyntaxError, ValueError, RecursionError):
        # The agent's own Python is the judge of its syntax, and reports the line when it loads.
        return ast.Module([], [])


def _imports(tree: ast.Module, module: Path, root: Path) -> Iterator[Path]:
    """Where each imported name would lie, less `.py`, and each package on the way to it."""
    for node in ast.walk(tree):
        base, names = root, []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = normal(module.joinpath(*[".."] * node.level)) if node.level else root
            names = [f"{node.module or ''}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Call) and _called(node) in ("import_module", "__import__") and node.args:
            names = _texts(node.args[0], {})[:1]
        for name in names:
            parts = [part for part in name.split(".") if part.isidentifier()]
            yield from (base.joinpath(*parts[:count]) for count in range(1, len(parts) + 1))


def _modules_at(target: Path) -> list[Path]:
    if (target / "__init__.py").is_file():
        # All of a package's code, since packages often load their own modules by name.
        return [file for file in files_in(target) if file.suffix == ".py"]
    file = target.with_name(f"{target.name}.py")
    return [file] if file.is_file() else []


def _configs(tree: ast.Module, module: Path, root: Path) -> Iterator[Path]:
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call) and _called(node) == "ModelConfig"]
    for call in calls:
        texts = _texts(call, _assignments(tree))
        # The path may be written whole, or in pieces as in `HERE / "conf" / "agent.yml"`.
        for end, text in enumerate(texts, 1):
            if text.endswith(_CONFIG_SUFFIXES):
                spellings = ["/".join(texts[start:end]).lstrip("/") for start in range(max(0, end - 4), end)]
                places = [normal(base / name) for name in spellings for base in (root, module.parent)]
                yield from [place for place in places if len(place.name) < 255 and place.is_file()][:1]


def _assignments(tree: ast.Module) -> dict[str, ast.AST]:
    values: dict[str, ast.AST] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value is not None:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                if isinstance(target, ast.Name):
                    values.setdefault(target.id, node.value)
    return values


def _texts(node: ast.AST, values: dict[str, ast.AST]) -> list[str]:
    """The short strings in an expression, in order. Each variable in `values` is looked into once."""
    if isinstance(node, ast.Constant):
        return [node.value] if isinstance(node.value, str) and len(node.value.encode()) < 255 else []
    if isinstance(node, ast.Name) and node.id in values:
        return _texts(values.pop(node.id), values)
    if isinstance(node, ast.Dict):
        return []
    return [text for child in ast.iter_child_nodes(node) for text in _texts(child, values)]


def _called(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))
