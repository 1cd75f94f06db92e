"""What a check can find. Each code has one severity and one general fix; a finding may sharpen either."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


@dataclass(frozen=True, slots=True)
class Place:
    file: Path
    line: int | None = None


@dataclass(frozen=True, slots=True)
class Rule:
    severity: Severity
    fix: str
    example: str | None = None
    # Databricks serves an agent through MLflow's own wrapper, which repairs nothing.
    stops_databricks: bool = False
    # Read from the source as a failure to come. An agent that then answers, perhaps on an older MLflow, is only warned.
    is_forecast: bool = False


@dataclass(frozen=True, slots=True)
class Finding:
    code: str
    severity: Severity
    place: Place
    problem: str
    fix: str
    example: str | None = None
    detail: str | None = None


ERROR, WARNING, NOTE = Severity.ERROR, Severity.WARNING, Severity.NOTE

STREAM_EXAMPLE = """\
item_id, text = str(uuid4()), ""
for piece in pieces:
    text += piece
    yield ResponsesAgentStreamEvent(**self.create_text_delta(piece, item_id))
item = self.create_text_output_item(text, item_id)
yield ResponsesAgentStreamEvent(type="response.output_item.done", item=item)"""
CALLER_EXAMPLE = """\
from roadstead import caller
client = WorkspaceClient(credentials_strategy=caller.credentials())"""
_REPLY_EXAMPLE = "return ResponsesAgentResponse(output=[self.create_text_output_item(text, str(uuid4()))])"
ONE_PATH_EXAMPLE = """\
def predict(self, request):
    events = self.predict_stream(request)
    return ResponsesAgentResponse(output=[e.item for e in events if e.type == "response.output_item.done"])"""

RULES = {
    "syntax-error": Rule(
        ERROR, "Correct the line. Notebook commands such as %pip do not belong in an agent."
    ),
    "barred-package": Rule(ERROR, "Use the open replacement."),
    "bad-requirements": Rule(ERROR, "Correct the requirements. A deployment would stop at the same point."),
    "removed-api": Rule(ERROR, "Use what replaced it.", is_forecast=True),
    "predict-parameters": Rule(ERROR, "Take what MLflow passes.", stops_databricks=True, is_forecast=True),
    "reply-type": Rule(
        WARNING, "Return the response class of the agent's style.", _REPLY_EXAMPLE, stops_databricks=True
    ),
    "mixed-reply": Rule(
        WARNING,
        "Return the agent's own format only. Callers get `choices` from /v1/chat/completions.",
        stops_databricks=True,
    ),
    "message-without-id": Rule(
        ERROR,
        "Give each message an id.",
        'ChatAgentMessage(role="assistant", content=text, id=str(uuid4()))',
        stops_databricks=True,
        is_forecast=True,
    ),
    "messages-for-input": Rule(ERROR, "A ResponsesAgent takes the conversation in `input`."),
    "dropped-parameter": Rule(
        WARNING,
        "Read it from the caller's parameters.",
        'from roadstead import caller\nlimit = caller.params().get("max_tokens")',
    ),
    "integer-user-id": Rule(
        WARNING, "Write it as a string. Roadstead accepts a number from a caller; MLflow's types do not."
    ),
    "manual-signature": Rule(ERROR, "Remove `signature`. MLflow sets an agent's signature itself."),
    "databricks-evaluator": Rule(
        NOTE,
        "Roadstead's `evaluate` takes the same data.",
        "from roadstead import evaluate\nresult = evaluate(data, model=model)",
    ),
    "request-state": Rule(
        ERROR,
        "Keep it in a local variable and pass it on. Callers send the conversation with each request.",
    ),
    "memory-in-process": Rule(
        NOTE, "That suits a cache. Keep anything that must last in a database, or have callers send it."
    ),
    "credentials-fallback": Rule(
        ERROR, "Let the turn fail, or tell the caller that access was refused.", CALLER_EXAMPLE
    ),
    "credentials-unguarded": Rule(
        WARNING,
        'Use it only where os.environ.get("DATABRICKS_SERVING_ENDPOINT") is set, or use '
        "`caller.credentials()`, which never gives another identity.",
        CALLER_EXAMPLE,
    ),
    "credentials-at-load": Rule(WARNING, "Make the client inside `predict`.", stops_databricks=True),
    "no-user-policy": Rule(
        ERROR,
        "Declare it when you log the model.",
        'auth_policy=AuthPolicy(user_auth_policy=UserAuthPolicy(api_scopes=["serving.serving-endpoints"]))',
    ),
    "undeclared-resource": Rule(ERROR, "Declare it.", stops_databricks=True),
    "load-failed": Rule(ERROR, "Correct the cause. If the agent needs a variable, pass it with --env K=V."),
    "call-failed": Rule(
        ERROR, "Correct the cause. If the agent needs other input, give a message, --custom-inputs or --body."
    ),
    "not-called": Rule(WARNING, "Give a request with --body, or log the model with an `input_example`."),
    "too-slow": Rule(ERROR, "Look for a call that never returns, or allow more time with --timeout."),
    "empty-answer": Rule(ERROR, "Return at least one item, or `custom_outputs`."),
    "answers-differ": Rule(WARNING, "Build both answers with the same code."),
    "no-streaming": Rule(NOTE, "Add `predict_stream`, so that callers see text as it is written."),
    "no-spans": Rule(
        NOTE,
        "Trace the functions that matter, or turn on your framework's autolog.",
        '@mlflow.trace(span_type="TOOL")\ndef look_up(query): ...',
    ),
    "stream-missing-done": Rule(
        WARNING, "End each item with a done event that holds it.", STREAM_EXAMPLE, stops_databricks=True
    ),
    "stream-event-names": Rule(
        WARNING,
        "Use `response.output_text.delta` and `response.output_item.done`.",
        STREAM_EXAMPLE,
        stops_databricks=True,
    ),
    "stream-bare-text": Rule(WARNING, "Yield events.", STREAM_EXAMPLE, stops_databricks=True),
    "stream-id-per-token": Rule(WARNING, "Make one id before the loop, and use it for the whole message."),
    "stream-id-mismatch": Rule(WARNING, "Give the deltas and the finished item the same id.", STREAM_EXAMPLE),
    "stream-text-mismatch": Rule(WARNING, "Put the text that was streamed in the finished item."),
    "repeated-id": Rule(WARNING, "Give each item an id of its own, such as str(uuid4())."),
    "repeated-text": Rule(WARNING, "Finish each message once."),
    "repaired": Rule(WARNING, "Emit deltas, then one done event for each item.", STREAM_EXAMPLE),
}


def found(
    code: str,
    place: Place,
    problem: str,
    *,
    fix: str | None = None,
    example: str | None = None,
    severity: Severity | None = None,
    detail: str | None = None,
) -> Finding:
    """A fix of its own comes with its own example, or with none."""
    rule = RULES[code]
    example = example or (None if fix else rule.example)
    return Finding(code, severity or rule.severity, place, problem, fix or rule.fix, example, detail)
