"""Whether the same files would deploy on Databricks, and how to move to ResponsesAgent."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from roadstead.check.findings import RULES, Finding, Place, Severity
from roadstead.check.subject import AGENT_STYLES, CHAT_AGENT, CHAT_MODEL, Subject

_WRAP = "Databricks deploys agents with a chat or Responses signature. Wrap this one in a ResponsesAgent."
_CALLER = (
    "`roadstead` is not there. databricks-sdk works in both places: `vector_search_indexes` to search, "
    "and `ModelServingUserCredentials` for the caller's identity."
)


@dataclass(frozen=True, slots=True)
class Obstacle:
    place: Place
    reason: str


@dataclass(frozen=True, slots=True)
class Migration:
    # Each pair is what the agent has now, and what takes its place.
    steps: list[tuple[str, str]]
    example: str


def obstacles(subject: Subject, style: str | None, findings: Sequence[Finding]) -> Iterator[Obstacle]:
    if style == "AgentServer":
        yield Obstacle(
            subject.place_of(), "@invoke and @stream run in Databricks Apps, not in Model Serving."
        )
    elif style is not None and style not in AGENT_STYLES:
        yield Obstacle(subject.place_of(), _WRAP)
    elif style and subject.mlmodel is None and not subject.loggings and not _names_its_model(subject):
        yield Obstacle(Place(subject.path), "MLflow logs a file only if it calls `mlflow.models.set_model`.")
    for agent in subject.classes:
        for method in agent.entry_points:
            if isinstance(method, ast.AsyncFunctionDef):
                yield Obstacle(agent.module.place(method), f"MLflow does not await an async `{method.name}`.")
    for module in subject.modules:
        ours = (node for _, name, node in module.imports if name.partition(".")[0] == "roadstead")
        for node in ours:
            is_optional = any(isinstance(above, ast.Try) for above in module.ancestors(node))
            if not is_optional and not module.only_as_script(node):
                yield Obstacle(module.place(node), _CALLER)
                break
    for finding in findings:
        is_fatal = finding.code in ("removed-api", "manual-signature", "messages-for-input", "no-user-policy")
        if (RULES[finding.code].stops_databricks or is_fatal) and finding.severity is not Severity.NOTE:
            yield Obstacle(finding.place, f"{finding.code}, reported above")


def _names_its_model(subject: Subject) -> bool:
    return any(module.calls("set_model") for module in subject.modules)


_EXAMPLE = """\
class {name}(ResponsesAgent):
    def predict(self, request: ResponsesAgentRequest) -> ResponsesAgentResponse:
        messages = self.prep_msgs_for_cc_llm([item.model_dump() for item in request.input])
        text = ...  # as before
        return ResponsesAgentResponse(output=[self.create_text_output_item(text, str(uuid4()))])"""
_STREAM = "self.create_text_delta(…), then the done item"
_STEPS = {
    CHAT_AGENT: [
        ("messages", "request.input"),
        ("context, custom_inputs", "request.context, request.custom_inputs"),
        ("ChatAgentResponse(messages=…)", "ResponsesAgentResponse(output=…)"),
        ("tool_calls", "self.create_function_call_item(…)"),
        ('role="tool"', "self.create_function_call_output_item(…)"),
        ("ChatAgentChunk(delta=…)", _STREAM),
    ],
    CHAT_MODEL: [
        ("messages", "request.input"),
        ("params.temperature, params.max_tokens", "request.temperature, request.max_output_tokens"),
        ("params.custom_inputs", "request.custom_inputs"),
        ("predict's context", "load_context(self, context), which stays as it is"),
        ("ChatCompletionResponse(choices=…)", "ResponsesAgentResponse(output=…)"),
        ("ChatCompletionChunk(choices=…)", _STREAM),
    ],
}


def migration(subject: Subject, style: str | None) -> Migration | None:
    if style not in _STEPS:
        return None
    name = next((agent.node.name for agent in subject.classes if agent.style == style), "Agent")
    return Migration(_STEPS[style], _EXAMPLE.format(name=name))
