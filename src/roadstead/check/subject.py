"""Everything that can be learnt about an agent without running it."""

import ast
import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from roadstead.check.findings import Finding, Place, found
from roadstead.check.syntax import Function, Module, argument, dotted, strings
from roadstead.core.errors import bad_request
from roadstead.core.items import Json

RESPONSES_AGENT, CHAT_AGENT, CHAT_MODEL = "ResponsesAgent", "ChatAgent", "ChatModel"
AGENT_STYLES = (RESPONSES_AGENT, CHAT_AGENT, CHAT_MODEL)
ENTRY_POINTS = ("predict", "predict_stream")
_STYLE_OF_TASK = {
    "agent/v1/responses": RESPONSES_AGENT,
    "agent/v2/chat": CHAT_AGENT,
    "agent/v1/chat": CHAT_MODEL,
}
_LOGGERS = tuple(f"{flavor}.{verb}_model" for flavor in ("pyfunc", "langchain") for verb in ("log", "save"))


@dataclass(frozen=True, slots=True)
class AgentClass:
    module: Module
    node: ast.ClassDef
    style: str

    @property
    def methods(self) -> dict[str, Function]:
        return {method.name: method for method in self.node.body if isinstance(method, Function)}

    @property
    def entry_points(self) -> list[Function]:
        return [method for name, method in self.methods.items() if name in ENTRY_POINTS]


@dataclass(slots=True)
class Subject:
    # A Python file or a saved model's folder.
    path: Path
    # The file that holds the agent. A pickled model has none.
    entry: Path | None = None
    mlmodel: Json | None = None
    # The agent's file and the modules beside it that it imports.
    modules: list[Module] = field(default_factory=list)
    classes: list[AgentClass] = field(default_factory=list)
    # The calls that log this agent, in its own file or in a script beside it.
    loggings: list[tuple[Module, ast.Call]] = field(default_factory=list)
    unreadable: list[Finding] = field(default_factory=list)

    @property
    def scripts(self) -> list[Module]:
        """The files that log the agent but are no part of it."""
        return list(dict.fromkeys(module for module, _ in self.loggings if module not in self.modules))

    @property
    def style(self) -> str | None:
        task = ((self.mlmodel or {}).get("metadata") or {}).get("task")
        styles = {agent.style for agent in self.classes if agent.module.path == self.entry}
        styles = styles or {agent.style for agent in self.classes}
        return _STYLE_OF_TASK.get(str(task)) or (styles.pop() if len(styles) == 1 else None)

    def place_of(self, method: str | None = None) -> Place:
        """Where the agent defines `method`; failing that, the nearest that is known."""
        for agent in self.classes:
            if method in agent.methods:
                return agent.module.place(agent.methods[method])
        if self.classes:
            return self.classes[0].module.place(self.classes[0].node)
        return Place(self.entry or self.path / "MLmodel")

    def statement_at(self, place: Place) -> Place:
        """The start of the innermost statement that covers `place`."""
        line = place.line or 0
        starts = [
            node.lineno
            for module in self.modules
            if module.path == place.file
            for node in ast.walk(module.tree)
            if isinstance(node, ast.stmt) and node.lineno <= line <= (node.end_lineno or 0)
        ]
        return Place(place.file, max(starts, default=place.line))


def read(path: Path, files: Sequence[Path]) -> Subject:
    """`files` are those that would be deployed with the agent."""
    subject = Subject(path, entry=path)
    if path.is_dir():
        subject.mlmodel = _mlmodel(path / "MLmodel")
        flavors = [flavor for flavor in subject.mlmodel["flavors"].values() if isinstance(flavor, dict)]
        named = (path / Path(str(flavor.get("model_code_path"))).name for flavor in flavors)
        subject.entry = next((file for file in named if file.is_file()), None)
    _read_modules(subject, [file for file in files if file.suffix == ".py"])
    subject.classes = list(_agent_classes(subject.modules))
    if path.is_file():
        subject.loggings = list(_loggings(path, subject.modules))
    return subject


def _mlmodel(file: Path) -> Json:
    try:
        described = yaml.safe_load(file.read_bytes())
    except yaml.YAMLError as error:
        raise bad_request(f"{file} is not valid YAML: {error}") from None
    if not isinstance(described, dict) or not isinstance(described.get("flavors"), dict):
        raise bad_request(f"{file} names no flavors, so MLflow did not write it.")
    return described


def _read_modules(subject: Subject, files: list[Path]) -> None:
    for file in dict.fromkeys([subject.entry, *files] if subject.entry else files):
        try:
            subject.modules.append(Module(file))
        except (SyntaxError, ValueError, RecursionError) as error:
            place = Place(file, getattr(error, "lineno", None))
            problem = f"Python cannot read this file: {getattr(error, 'msg', error)}."
            subject.unreadable.append(found("syntax-error", place, problem))
        except OSError as error:
            raise bad_request(f"{file} cannot be read: {error.strerror}.") from None


def _agent_classes(modules: list[Module]) -> Iterator[AgentClass]:
    styles = {style: style for style in (*AGENT_STYLES, "PythonModel")}
    # The agent's own file comes first and its base classes later, so they are met in reverse.
    classes = []
    for module in reversed(modules):
        for node in module.all(ast.ClassDef):
            bases = (name for base in node.bases if (name := module.last_name(base)) in styles)
            if base := next(bases, None):
                classes.append(AgentClass(module, node, styles[base]))
                styles.setdefault(node.name, styles[base])
    return reversed(classes)


def _loggings(entry: Path, modules: list[Module]) -> Iterator[tuple[Module, ast.Call]]:
    known = {module.path: module for module in modules}
    for file in sorted(entry.parent.glob("*.py")):
        # A neighbour that cannot be read is no fault of this agent.
        with contextlib.suppress(SyntaxError, ValueError, RecursionError, OSError):
            if file in known or b"_model(" in file.read_bytes():
                module = known.get(file) or Module(file)
                yield from ((module, call) for call in module.calls(*_LOGGERS) if _logs(module, call, entry))


def _logs(module: Module, call: ast.Call, entry: Path) -> bool:
    model = module.followed(argument(call, "python_model", "lc_model", position=None))
    if model is None:
        return False
    names = strings(model)
    if any(Path(name).name in (entry.name, entry.stem) for name in names):
        return True
    if module.path == entry:
        return not any(name.endswith(".py") for name in names)
    return bool(dotted(model)) and module.name(model).startswith(f"{entry.stem}.")
