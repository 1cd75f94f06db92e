"""Compares the resources that the source uses with those that are declared for it."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from roadstead.check.credentials import RETRIEVER, callers_credentials
from roadstead.check.findings import NOTE, WARNING, Finding, Place, found
from roadstead.check.names import Names
from roadstead.check.subject import Subject
from roadstead.check.syntax import Module, argument, fields, strings
from roadstead.core.access import OFFERED, resource_in_full
from roadstead.core.errors import bad_request

ENDPOINT, INDEX = "serving_endpoint", "vector_search_index"
# By MLflow's name for the type: the class that declares one, and its parameter.
_TYPES = {
    ENDPOINT: ("DatabricksServingEndpoint", "endpoint_name"),
    INDEX: ("DatabricksVectorSearchIndex", "index_name"),
    "sql_warehouse": ("DatabricksSQLWarehouse", "warehouse_id"),
    "function": ("DatabricksFunction", "function_name"),
    "genie_space": ("DatabricksGenieSpace", "genie_space_id"),
    "table": ("DatabricksTable", "table_name"),
    "uc_connection": ("DatabricksUCConnection", "connection_name"),
    "app": ("DatabricksApp", "app_name"),
    "lakebase": ("DatabricksLakebase", "database_instance_name"),
    "uc_model_service": ("DatabricksUCModelService", "model_service_name"),
}
_GENIE_CALLS = tuple(
    f"genie.{verb}{wait}" for verb in ("start_conversation", "create_message") for wait in ("", "_and_wait")
)
# The type, the calls that use one, and the keywords and the position that name it.
_USES: tuple[tuple[str, tuple[str, ...], tuple[str, ...], int | None], ...] = (
    (ENDPOINT, ("ChatDatabricks", "DatabricksEmbeddings"), ("endpoint", "model"), None),
    (ENDPOINT, ("serving_endpoints.query", "get_langchain_chat_open_ai_client"), ("name", "model"), 0),
    (INDEX, ("query_index", "DatabricksVectorSearch"), ("index_name",), 0),
    (INDEX, ("VectorSearchRetrieverTool", "get_index"), ("index_name",), None),
    (INDEX, (RETRIEVER,), ("index",), 0),
    ("sql_warehouse", ("statement_execution.execute_statement",), ("warehouse_id",), 1),
    ("genie_space", ("GenieAgent", *_GENIE_CALLS), ("genie_space_id", "space_id"), 0),
    ("function", ("UCFunctionToolkit", "execute_function"), ("function_names", "function_name"), None),
    ("uc_connection", ("serving_endpoints.http_request",), ("conn",), 0),
)
_OPENAI_CALLS = (
    "completions.create",
    "responses.create",
    "embeddings.create",
    "ChatOpenAI",
    "OpenAIEmbeddings",
)


@dataclass(slots=True)
class _Declared:
    # Each type with its names. None stands for a name that is worked out when the script runs.
    names: set[tuple[str, str | None]] = field(default_factory=set)
    # Whether anything says what the agent may use.
    is_stated: bool = False
    acts_for_caller: bool = False


def parse_resource(text: str) -> str:
    try:
        return resource_in_full(text)
    except ValueError as error:
        raise bad_request(f"--resource {error}.") from None


def check(
    subject: Subject, given: Sequence[str], env: Mapping[str, str], *, on_behalf_of: bool
) -> Iterator[Finding]:
    names = Names([*subject.modules, *subject.scripts], env)
    declared = _declared(subject, names)
    asks = [module.place(call) for module in subject.modules for call in callers_credentials(module)]
    if asks and declared.is_stated and not (declared.acts_for_caller or on_behalf_of):
        problem = "The agent asks for the caller's credentials, but is logged without a user auth policy."
        yield found("no-user-policy", asks[0], problem)
    declared.names.update(text.partition(":")[::2] for text in given)
    declared.is_stated |= bool(given)
    uses = sorted(_uses(subject, names), key=lambda use: use[2].line or 0, reverse=True)
    for (kind, name), place in {(kind, name): place for kind, name, place in uses}.items():
        listed = {other for other_kind, other in declared.names if other_kind == kind}
        if not (name in listed or None in listed or (name is None and listed)):
            yield _undeclared(subject, kind, name, place, declared, may_be_callers=bool(asks))


def _undeclared(
    subject: Subject, kind: str, name: str | None, place: Place, declared: _Declared, *, may_be_callers: bool
) -> Finding:
    words = kind.replace("_", " ")
    used = f"the {words} `{name}`" if name else f"a {words}"
    problem = f"The agent uses {used}, which is not declared, so its service principal has no access to it."
    if may_be_callers:
        problem += " That is fine if it is only used with the caller's credentials."
    severity = NOTE if may_be_callers else None if declared.is_stated and name else WARNING
    if subject.mlmodel is None and not subject.loggings:
        fix = "Declare it when you check and deploy the file."
        example = f"--resource {OFFERED.get(kind, kind)}:{name or 'NAME'}"
    else:
        fix = "Add it to `resources` in `log_model`, or in its SystemAuthPolicy."
        example = '{}({}="{}")'.format(*_TYPES[kind], name or "NAME")
    return found("undeclared-resource", place, problem, fix=fix, example=example, severity=severity)


def _uses(subject: Subject, names: Names) -> Iterator[tuple[str, str | None, Place]]:
    table = list(_USES)
    if any(map(_has_workspace_openai_client, subject.modules)):
        table.append((ENDPOINT, _OPENAI_CALLS, ("model",), None))
    if any(module.calls("get_deploy_client") for module in subject.modules):
        table.append((ENDPOINT, ("predict", "predict_stream"), ("endpoint",), None))
    for module in subject.modules:
        for kind, functions, keywords, position in table:
            for call in module.calls(*functions):
                named = argument(call, *keywords, position=position)
                if named is None or module.only_as_script(call):
                    continue
                listed = module.followed(named)
                for node in listed.elts if isinstance(listed, ast.List) else [named]:
                    name = names.text(module, node)
                    yield kind, None if name and "*" in name else name, module.place(call)


def _has_workspace_openai_client(module: Module) -> bool:
    """An OpenAI client with any other address calls a model that is no resource."""
    addresses = (module.followed(fields(call).get("base_url")) for call in module.all(ast.Call))
    return bool(module.calls("get_open_ai_client", "DatabricksOpenAI", "AsyncDatabricksOpenAI")) or any(
        "serving-endpoints" in text or text == "DATABRICKS_HOST"
        for address in addresses
        if address
        for text in strings(address)
    )


def _declared(subject: Subject, names: Names) -> _Declared:
    declared = _Declared(is_stated=subject.mlmodel is not None or bool(subject.loggings))
    policy = _entry(subject.mlmodel, "auth_policy")
    declared.acts_for_caller = bool(_entry(policy, "user_auth_policy"))
    for holder in (subject.mlmodel, _entry(policy, "system_auth_policy")):
        for kind, entries in (_entry(_entry(holder, "resources"), "databricks") or {}).items():
            declared.names.update((kind, _entry(entry, "name")) for entry in entries)
            declared.acts_for_caller |= any(_entry(entry, "on_behalf_of_user") for entry in entries)
    for module, logging in subject.loggings:
        for kind, (constructor, keyword) in _TYPES.items():
            for call in module.calls(constructor):
                declared.names.add((kind, names.text(module, argument(call, keyword))))
                declared.acts_for_caller |= "on_behalf_of_user" in fields(call)
        declared.acts_for_caller |= bool(module.calls("UserAuthPolicy"))
        if any(
            node.attr == "resources" and module.name(node)[:7] != "mlflow."
            for node in module.all(ast.Attribute)
        ):
            # Tools list their own, as in `resources.extend(tool.resources)`.
            declared.names.update((kind, None) for kind in _TYPES if kind != ENDPOINT)
        if _is_opaque(module, logging):
            declared.names.update((kind, None) for kind in _TYPES)
            declared.acts_for_caller |= not {"auth_policy", "**"}.isdisjoint(fields(logging))
    return declared


def _is_opaque(module: Module, logging: ast.Call) -> bool:
    """Whether the declarations come from somewhere that cannot be read, such as a file or another module."""
    given = fields(logging)
    values = [module.followed(given[key]) for key in ("resources", "auth_policy") if key in given]
    return "**" in given or not all(
        isinstance(value, ast.List | ast.ListComp | ast.BinOp)
        or (isinstance(value, ast.Call) and module.last_name(value.func) == "AuthPolicy")
        for value in values
    )


def _entry(mapping: Any, key: str) -> Any:
    return mapping.get(key) if isinstance(mapping, dict) else None
