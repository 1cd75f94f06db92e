"""Packages that may not be used outside Databricks, and names that MLflow does not have."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from roadstead.bundles import requirements
from roadstead.bundles.barred import REPLACEMENTS
from roadstead.check.findings import CALLER_EXAMPLE, STREAM_EXAMPLE, WARNING, Finding, Place, found
from roadstead.check.subject import Subject
from roadstead.check.syntax import Module, fields, literal
from roadstead.core.errors import RoadsteadError

_LICENSED = "is licensed for use with Databricks' services only"
# Each barred package's module is its name with underscores, or lies in the `databricks` namespace.
_BARRED = {
    spelling: package
    for package in REPLACEMENTS
    for spelling in (package.replace("-", "_"), package.replace("-", ".", 1).replace("-", "_"))
}

_CHAT_EXAMPLE = """\
from langchain_openai import ChatOpenAI
url = os.environ["DATABRICKS_HOST"] + "/serving-endpoints"
llm = ChatOpenAI(model=ENDPOINT, base_url=url, api_key=os.environ["DATABRICKS_TOKEN"])"""
_CLIENT_EXAMPLE = """\
from databricks.sdk import WorkspaceClient
client = WorkspaceClient().serving_endpoints.get_open_ai_client()"""
_SEARCH_EXAMPLE = """\
from databricks.sdk import WorkspaceClient
WorkspaceClient().vector_search_indexes.query_index(INDEX, columns=COLUMNS, query_text=question)"""
# The first whose pattern is found in the imported name applies.
_OPEN_WAYS = (
    ("Credentials", "Use `roadstead.caller.credentials()`.", CALLER_EXAMPLE),
    ("VectorSearch|ai_search", "Query the index with databricks-sdk, which is open.", _SEARCH_EXAMPLE),
    ("Genie|genie|UCFunction|uc_ai", "Write the tool as a function that calls databricks-sdk.", None),
    ("Embeddings", "Use `OpenAIEmbeddings` from langchain-openai.", None),
    (r"^databricks\.agents", "Roadstead has the same functions.", "from roadstead import agents"),
    ("^databricks_langchain", "Use `ChatOpenAI` from langchain-openai.", _CHAT_EXAMPLE),
    ("^databricks_openai", "Get an OpenAI client from databricks-sdk, which is open.", _CLIENT_EXAMPLE),
    ("", "Use databricks-sdk, with `roadstead.caller.credentials()` to act as the caller.", CALLER_EXAMPLE),
)

_DELTA = ("has never been in MLflow", "Build deltas with `create_text_delta`.", STREAM_EXAMPLE)
_CONNECTOR = (
    "is no longer in MLflow",
    "Serve the graph or the runnable itself.",
    "mlflow.models.set_model(graph)",
)
CHAT_AGENT_PREDICT = "def predict(self, messages, context=None, custom_inputs=None):"
_REMOVED = {
    "ResponsesAgentStreamEventDelta": _DELTA,
    "ResponsesAgentMessageContentDelta": _DELTA,
    "ChatAgentParams": (
        "was removed in MLflow 2.20.2",
        "Take `context` and `custom_inputs`.",
        CHAT_AGENT_PREDICT,
    ),
    "LangGraphChatAgent": _CONNECTOR,
    "LangChainChatAgent": _CONNECTOR,
}


def barred(subject: Subject) -> Iterator[Finding]:
    """Those that are errors would be installed or imported by loading the agent."""
    for module in (*subject.modules, *subject.scripts):
        said = set()
        for _, name, node in module.imports:
            for prefix, package in _BARRED.items():
                if f"{name}.".startswith(f"{prefix}."):
                    _, fix, example = next(way for way in _OPEN_WAYS if re.search(way[0], name))
                    is_run = module in subject.modules and not module.only_as_script(node)
                    if (package, fix, is_run) not in said:
                        said.add((package, fix, is_run))
                        yield found(
                            "barred-package",
                            module.place(node),
                            f"`{name}` comes from {package}, which {_reason(package)}.",
                            fix=fix,
                            example=example,
                            severity=None if is_run else WARNING,
                        )
    yield from _barred_requirements(subject.path)


def _barred_requirements(source: Path) -> Iterator[Finding]:
    try:
        stated = requirements.read(source)
    except RoadsteadError as error:
        yield found("bad-requirements", Place(source), error.message)
        return
    files = sorted(stated.stated_in) or [source if source.is_file() else source / "conda.yaml"]
    for need in stated.needs:
        if need.name in REPLACEMENTS:
            lines = ((file, *line) for file in files for line in enumerate(file.read_bytes().splitlines(), 1))
            places = (Place(file, number) for file, number, text in lines if need.line.encode() in text)
            yield found(
                "barred-package",
                next(places, Place(files[0])),
                f"The requirements name {need.name}, which {_reason(need.name)}.",
                fix=f"Remove it, and use {REPLACEMENTS[need.name]}.",
            )


def _reason(package: str) -> str:
    is_wrapper = package in ("databricks-langchain", "databricks-openai")
    return f"installs databricks-ai-bridge, which {_LICENSED}" if is_wrapper else _LICENSED


def removed(subject: Subject) -> Iterator[Finding]:
    for module in (*subject.modules, *subject.scripts):
        yield from _removed_names(module)
        for call in module.calls("ChatAgentMessage"):
            if "tool_class" in fields(call):
                problem = "ChatAgentMessage has no field `tool_class`, and drops it."
                yield found("removed-api", module.place(call), problem, fix="Name it `tool_calls`.")
        for call in module.calls("evaluate"):
            is_mlflows = module.name(call.func).startswith("mlflow.")
            if is_mlflows and literal(fields(call).get("model_type")) == "databricks-agent":
                problem = (
                    f'On Databricks, model_type="databricks-agent" is databricks-agents, which {_LICENSED}.'
                )
                yield found("databricks-evaluator", module.place(call), problem)


def _removed_names(module: Module) -> Iterator[Finding]:
    named: list[tuple[str, ast.AST]] = [(name, node) for _, name, node in module.imports]
    named += [(module.name(node), node) for node in module.all(ast.Attribute)]
    for name, node in named:
        last = name.rpartition(".")[2]
        if name.startswith("mlflow.") and last in _REMOVED:
            fate, fix, example = _REMOVED[last]
            yield found("removed-api", module.place(node), f"`{last}` {fate}.", fix=fix, example=example)
    for call in module.calls("model_dump_compat"):
        is_guarded = any(
            isinstance(above, ast.If | ast.IfExp) and "hasattr" in ast.unparse(above.test)
            for above in module.ancestors(call)
        )
        if not is_guarded:
            problem = "`model_dump_compat` is no longer in MLflow."
            yield found(
                "removed-api", module.place(call), problem, fix="Call `model_dump(exclude_none=True)`."
            )
