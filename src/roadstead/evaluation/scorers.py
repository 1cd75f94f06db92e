"""Judges of the user's own: functions, prompts and MLflow scorers."""

import copy
import math
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import Any

from roadstead.core.errors import bad_request
from roadstead.core.items import Json, as_text, without_nulls
from roadstead.core.parameters import signature_of
from roadstead.evaluation.judges import Hearing, Judge
from roadstead.evaluation.panel import PromptCase
from roadstead.evaluation.results import Rating
from roadstead.evaluation.user_code import call_on_thread
from roadstead.evaluation.values import plain

_WORDS = {"yes": True, "pass": True, "true": True, "no": False, "fail": False, "false": False}


def prompt_judge(name: str, prompt: str) -> Judge:
    async def rate(row: Hearing) -> Rating:
        texts = {name: "" if value is None else as_text(value) for name, value in _fields(row).items()}
        return await row.ask("prompt", PromptCase(prompt, texts))

    return Judge(name, rate)


def scorer_judge(scorer: Any, threads: Executor) -> Judge:
    if hasattr(scorer, "eval_fn"):
        raise bad_request(f"{scorer.name} was made with `make_metric`. Give a function or an MLflow scorer.")
    if not callable(scorer):
        raise bad_request(f"A scorer is a function or an MLflow scorer, not {type(scorer).__name__}.")
    name = str(getattr(scorer, "name", None) or getattr(scorer, "__name__", type(scorer).__name__)).strip(
        "<>"
    )
    parameters = signature_of(scorer).parameters
    # Some scorers of MLflow's share a name with a built-in judge.
    is_mlflows = type(scorer).__module__.startswith("mlflow.genai.scorers.builtin")
    name = f"mlflow_{name}" if is_mlflows else name

    async def rate(row: Hearing) -> Rating | dict[str, Rating]:
        fields = _fields(row)
        takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        arguments = {key: value for key, value in fields.items() if takes_all or key in parameters}
        for key, parameter in parameters.items():
            is_named = parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
            if key not in fields and key != "trace" and is_named and parameter.default is parameter.empty:
                return Rating("not_scored", f"The row has no `{key}`.")
        # A scorer that changes what it is given must not change what the others judge.
        call = partial(scorer, **copy.deepcopy(arguments))
        returned = await call_on_thread(
            threads, partial(_with_trace, call, row) if "trace" in parameters else call
        )
        return _ratings(name, returned)

    return Judge(name, rate, uses_panel=False)


def _with_trace(call: Callable[..., Any], row: Hearing) -> Any:
    from roadstead.evaluation.tracing import as_mlflow_trace

    return call(trace=as_mlflow_trace(row.case, row.evidence))


def _fields(row: Hearing) -> Json:
    case, evidence, expected = row.case, row.evidence, row.case.expectations
    return {
        **case.extra,
        **expected,
        "request": case.question,
        "history": case.history,
        "custom_inputs": case.request.get("custom_inputs"),
        "response": row.response,
        "custom_outputs": evidence.custom_outputs,
        "retrieved_context": evidence.retrieved_context,
        "citations": evidence.citations,
        "tool_calls": evidence.tool_calls,
        "latency_seconds": evidence.latency_seconds,
        "inputs": case.request,
        "outputs": row.response,
        "expectations": {**case.extra, **without_nulls(expected)},
    }


def _ratings(name: str, returned: Any) -> Rating | dict[str, Rating]:
    if not isinstance(returned, list):
        return _rating(returned)
    groups: dict[str, list[Rating]] = {}
    for feedback in returned:
        own = getattr(feedback, "name", None)
        is_named = own not in (None, "feedback", name, name.removeprefix("mlflow_"))
        groups.setdefault(f"{name}/{own}" if is_named else name, []).append(_rating(feedback))
    # MLflow's retrieval scorers give one feedback for each step, all under one name. The worst stands.
    order = ["no", "error", "not_scored", "measured", "yes"]
    worst = {key: min(group, key=lambda rating: order.index(rating.status)) for key, group in groups.items()}
    return worst or _rating(None)


def _rating(returned: Any) -> Rating:
    if getattr(returned, "error", None):
        return Rating("error", str(getattr(returned.error, "error_message", returned.error)))
    if hasattr(returned, "rationale"):
        returned = (returned.value, returned.rationale)
    value, reason = returned if isinstance(returned, tuple) and len(returned) == 2 else (returned, "")
    value, reason = plain(getattr(value, "value", value)), as_text(plain(reason or ""))
    if isinstance(value, str):
        value = _WORDS.get(value.strip().lower(), value)
    match value:
        case None:
            return Rating("not_scored", reason or "The scorer gave no value.")
        case bool():
            return Rating("yes" if value else "no", reason)
        case int() | float() if math.isfinite(value):
            return Rating("measured", reason, float(value))
        case str():
            return Rating("measured", reason, label=value)
    return Rating("error", f"A scorer must give a boolean, a number or a word, not {value!r:.80}.")
