"""How the agent gets the caller's credentials, and what it does when it cannot."""

import ast
import re
from collections.abc import Iterable, Iterator

from roadstead.check.findings import Finding, found
from roadstead.check.subject import Subject
from roadstead.check.syntax import Module, dotted, fields, literal, strings

_DATABRICKS_CLASS = "ModelServingUserCredentials"
_OURS = ("roadstead.caller.credentials", "roadstead.caller.token")
RETRIEVER = "roadstead.retrieval.Retriever"
_SERVING_FLAG = re.compile(r"MODEL_SERVING_ENV|DATABRICKS_SERVING_ENDPOINT|MLFLOW_DEPLOYMENT_FLAVOR_NAME")


def callers_credentials(module: Module) -> list[ast.Call]:
    searches = (call for call in module.calls(RETRIEVER) if literal(fields(call).get("on_behalf_of")))
    return [*module.calls(_DATABRICKS_CLASS, *_OURS), *searches]


def check(subject: Subject) -> Iterator[Finding]:
    knows_where_it_runs = any(
        _SERVING_FLAG.search(text) for module in subject.modules for text in strings(module.tree)
    )
    for module in subject.modules:
        for node in _fallbacks(module):
            problem = (
                "If the caller's credentials fail, the agent goes on with the system's. "
                "The caller would then see data that is not theirs."
            )
            yield found("credentials-fallback", module.place(node), problem)
        for call in module.calls(_DATABRICKS_CLASS):
            function = module.function_of(call)
            if function is None or function.name == "load_context" or _is_agents_init(subject, function):
                problem = (
                    "The caller's credentials are asked for while the agent loads, when there is no caller."
                )
                yield found("credentials-at-load", module.place(call), problem)
            elif not knows_where_it_runs:
                problem = (
                    f"Nothing tests whether the agent is being served. In a notebook or an evaluation, "
                    f"{_DATABRICKS_CLASS} silently gives the identity of whoever runs it."
                )
                yield found("credentials-unguarded", module.place(call), problem)


def _is_agents_init(subject: Subject, function: ast.AST) -> bool:
    return any(agent.methods.get("__init__") is function for agent in subject.classes)


def _fallbacks(module: Module) -> Iterator[ast.AST]:
    direct = set(callers_credentials(module))
    helpers = {function.name for call in direct if (function := module.function_of(call))}

    def asks(nodes: Iterable[ast.AST]) -> bool:
        calls = (node for top in nodes for node in ast.walk(top) if isinstance(node, ast.Call))
        return any(call in direct or module.last_name(call.func) in helpers for call in calls)

    for attempt in module.all(ast.Try):
        for handler in attempt.handlers if asks(attempt.body) else ():
            goes_on = not isinstance(handler.body[-1], ast.Raise | ast.Return)
            later = [*handler.body, *(_after(module, attempt) if goes_on else ())]
            if not isinstance(handler.body[-1], ast.Raise) and (system := _system_identity(module, later)):
                yield system
            elif goes_on and _keeps_system_client(module, attempt):
                yield handler
    for choice in module.all(ast.BoolOp):
        is_fallback = isinstance(choice.op, ast.Or) and asks(choice.values[:1])
        if is_fallback and _system_identity(module, choice.values[1:]):
            yield choice


def _after(module: Module, statement: ast.stmt) -> Iterator[ast.AST]:
    """What runs next, if a successful attempt would have returned by then."""
    function = module.function_of(statement)
    if function and any(isinstance(node, ast.Return) for node in ast.walk(statement)):
        yield from (later for later in function.body if later.lineno > statement.lineno)


def _keeps_system_client(module: Module, attempt: ast.Try) -> bool:
    """Whether the attempt was to replace a client that already has the system's identity."""
    function = module.function_of(attempt)
    return any(
        value.lineno < attempt.lineno and module.function_of(value) is function and _is_system(module, value)
        for statement in attempt.body
        if isinstance(statement, ast.Assign)
        for value in module.assigned.get(dotted(statement.targets[0]), ())
    )


def _system_identity(module: Module, nodes: Iterable[ast.AST]) -> ast.AST | None:
    for node in (node for top in nodes for node in ast.walk(top)):
        is_read = isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load)
        values = module.assigned.get(dotted(node), []) if is_read else []
        if _is_system(module, node) or (values and all(_is_system(module, value) for value in values)):
            return node
    return None


def _is_system(module: Module, node: ast.AST) -> bool:
    if isinstance(node, ast.Call) and module.last_name(node.func) == "WorkspaceClient":
        return not {"credentials_strategy", "token", "config", "**"} & fields(node).keys()
    return literal(node) == "DATABRICKS_TOKEN"
