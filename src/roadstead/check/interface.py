"""Whether the agent takes and returns what its base class promises, and is logged as MLflow wants."""

import ast
import contextlib
import json
from collections.abc import Iterator

from roadstead.check.findings import STREAM_EXAMPLE, WARNING, Finding, Place, found
from roadstead.check.packages import CHAT_AGENT_PREDICT
from roadstead.check.subject import AGENT_STYLES, CHAT_AGENT, RESPONSES_AGENT, AgentClass, Subject
from roadstead.check.syntax import Function, Module, dotted, fields, literal, own_nodes, parameters

_INPUT_EXAMPLE = 'input_example={"input": [{"role": "user", "content": "Hello"}]}'
_CHAT_REPLY = (
    'return ChatAgentResponse(messages=[ChatAgentMessage(role="assistant", content=text, id=str(uuid4()))])'
)


def methods(subject: Subject) -> Iterator[Finding]:
    for agent in subject.classes:
        if agent.style in (RESPONSES_AGENT, CHAT_AGENT):
            for method in agent.entry_points:
                yield from _parameters(agent, method)
                yield from _reads(agent, method)
                yield from _replies(agent, method)
    for module in subject.modules:
        for call in module.calls("ChatAgentResponse", "ChatAgentChunk"):
            yield from _missing_ids(module, call, is_checked=True)


def _parameters(agent: AgentClass, method: Function) -> Iterator[Finding]:
    names, place = parameters(method), agent.module.place(method)
    if method.args.vararg:
        return
    if agent.style == CHAT_AGENT and len(names) < 3:
        older = " `params` is from MLflow 2.20.1, and never gets a value." if "params" in names else ""
        yield found(
            "predict-parameters",
            place,
            f"MLflow calls a ChatAgent's `{method.name}` with `messages`, `context` and `custom_inputs`.{older}",
            example=CHAT_AGENT_PREDICT.replace("predict", method.name),
        )
    elif agent.style == RESPONSES_AGENT and (not names or len(names) - len(method.args.defaults) > 1):
        problem = f"MLflow calls a ResponsesAgent's `{method.name}` with one argument, the request."
        example = f"def {method.name}(self, request: ResponsesAgentRequest):"
        yield found("predict-parameters", place, problem, example=example)


def _reads(agent: AgentClass, method: Function) -> Iterator[Finding]:
    names = parameters(method)
    # A method that probes its argument is written for several shapes.
    if any(dotted(node) in ("hasattr", "isinstance") for node in ast.walk(method)):
        return
    is_responses = agent.style == RESPONSES_AGENT
    for node in ast.walk(method):
        if not isinstance(node, ast.Attribute) or not isinstance(node.ctx, ast.Load):
            continue
        owner, place = [dotted(node.value)], agent.module.place(node)
        if is_responses and owner == names[:1] and node.attr == "messages":
            problem = f"`{dotted(node)}` does not exist."
            yield found("messages-for-input", place, problem, example=f"{owner[0]}.input")
        elif is_responses and owner == names[:1] and node.attr == "max_tokens":
            problem = f"`{dotted(node)}` does not exist."
            yield found("dropped-parameter", place, problem, fix=f"Read `{owner[0]}.max_output_tokens`.")
        elif not is_responses and owner == names[1:2] and node.attr in ("max_tokens", "temperature"):
            yield found("dropped-parameter", place, f"MLflow does not hand `{node.attr}` to a ChatAgent.")


def _replies(agent: AgentClass, method: Function) -> Iterator[Finding]:
    module, is_chat = agent.module, agent.style == CHAT_AGENT
    for node in own_nodes(method):
        if not isinstance(node, ast.Return | ast.Yield) or (value := node.value) is None:
            continue
        is_text = isinstance(value, ast.JoinedStr) or isinstance(literal(value), str)
        is_built = isinstance(value, ast.Call) and module.last_name(value.func) == f"{agent.style}Response"
        given = fields(value) if is_built or isinstance(value, ast.Dict) else {}
        if method.name == "predict" and (is_text or isinstance(value, ast.List | ast.ListComp)):
            problem = f"`predict` returns {'text' if is_text else 'a list'}, not a {agent.style}Response."
            yield found("reply-type", module.place(node), problem, example=_CHAT_REPLY if is_chat else None)
        elif is_text and not is_chat:
            problem = "`predict_stream` yields text, not a ResponsesAgentStreamEvent."
            yield found("stream-bare-text", module.place(node), problem, example=STREAM_EXAMPLE)
        elif "choices" in given:
            problem = f"The reply has `choices`, which is no part of a {agent.style}'s format."
            yield found("mixed-reply", module.place(node), problem)
        elif not is_chat and "messages" in given and "output" not in given:
            problem = "The reply has `messages`, but a ResponsesAgent answers in `output`."
            yield found("reply-type", module.place(node), problem)
        elif is_chat and isinstance(value, ast.Dict):
            yield from _missing_ids(module, value, is_checked=False)


def _missing_ids(module: Module, reply: ast.expr, *, is_checked: bool) -> Iterator[Finding]:
    given = fields(reply)
    listed = given.get("messages")
    for message in listed.elts if isinstance(listed, ast.List) else [given.get("delta")]:
        is_message = isinstance(message, ast.Dict) or (
            isinstance(message, ast.Call) and module.last_name(message.func) == "ChatAgentMessage"
        )
        if message and is_message and not {"id", "**"} & fields(message).keys():
            consequence = "MLflow refuses it" if is_checked else "Roadstead adds one, but MLflow refuses it"
            problem = f"This message has no `id`. {consequence}."
            severity = None if is_checked else WARNING
            yield found("message-without-id", module.place(message), problem, severity=severity)


def examples(subject: Subject, style: str | None) -> Iterator[Finding]:
    """Requests that the author wrote out."""
    for module in (*subject.modules, *subject.scripts):
        for call in module.calls("ResponsesAgentRequest"):
            if "messages" in fields(call):
                problem = "The request is given `messages`."
                yield found("messages-for-input", module.place(call), problem, example="input=[...]")
        written = (fields(node).get("context") for node in module.all(ast.Dict))
        for context in (*module.calls("ChatContext"), *written):
            if (user := fields(context).get("user_id")) and type(literal(user)) is int:
                yield found("integer-user-id", module.place(user), "`user_id` is a number.")
    for module, call in subject.loggings if style == RESPONSES_AGENT else ():
        example = module.followed(fields(call).get("input_example"))
        if isinstance(example, ast.Dict) and "messages" in fields(example):
            problem = "The input example has `messages`."
            yield found("messages-for-input", module.place(example), problem, example=_INPUT_EXAMPLE)


def signature(subject: Subject, style: str | None) -> Iterator[Finding]:
    if style not in AGENT_STYLES:
        return
    for module, call in subject.loggings:
        if (given := fields(call).get("signature")) and ast.unparse(given) != "None":
            problem = f"The signature is set by hand. MLflow refuses to log a {style} that has one."
            yield found("manual-signature", module.place(given), problem)
    if subject.mlmodel is not None:
        inputs, wanted = _input_names(subject), "input" if style == RESPONSES_AGENT else "messages"
        if inputs is not None and wanted not in inputs:
            listed = ", ".join(f"`{name}`" for name in inputs) or "no field"
            yield found(
                "manual-signature",
                Place(subject.path / "MLmodel", _line_of_signature(subject)),
                f"The signature takes {listed}, where a {style}'s takes `{wanted}`.",
                fix="Log the model again without `signature`, and do not call `set_signature` on it.",
            )


def _input_names(subject: Subject) -> list[str] | None:
    with contextlib.suppress(KeyError, TypeError, ValueError):
        columns = json.loads((subject.mlmodel or {})["signature"]["inputs"])
        return [column["name"] for column in columns if "name" in column]
    return None


def _line_of_signature(subject: Subject) -> int | None:
    lines = enumerate((subject.path / "MLmodel").read_bytes().splitlines(), 1)
    return next((number for number, line in lines if line.startswith(b"signature:")), None)
