"""What the two answers show: streams that needed repair, and answers that disagree."""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any

from roadstead.check.findings import NOTE, ONE_PATH_EXAMPLE, Finding, Place, found
from roadstead.check.subject import AGENT_STYLES, RESPONSES_AGENT, Subject
from roadstead.check.trial import FREE_FORM_STYLE, Attempt, Trial
from roadstead.core.answer import Answer
from roadstead.core.items import REPLY_EVENT, is_assistant_message

# In any other style the events are written by Roadstead's adapter, so their form is not the author's doing.
_WRITES_EVENTS = (RESPONSES_AGENT, "AgentServer")
_FAULTS = {
    "missing_done": (
        "stream-missing-done",
        "The stream ends without `response.output_item.done`. MLflow would log an empty answer.",
    ),
    "unprefixed_event": (
        "stream-event-names",
        "Event types lack the `response.` prefix. Other servers' clients show nothing, and the trace is empty.",
    ),
    "done_under_another_id": (
        "stream-id-mismatch",
        "The finished message has another id than its deltas, so clients would show the text twice.",
    ),
    "repeated_id": ("repeated-id", "Two messages have the same id."),
    "repeated_text": ("repeated-text", "The same message is finished twice."),
}


def check(subject: Subject, trial: Trial) -> Iterator[Finding]:
    if trial.ready is None:
        return
    style = trial.ready.style
    if not trial.attempts:
        problem = "The agent takes JSON of its own and has no input example, so it was not called."
        yield found("not-called", subject.place_of("predict"), problem)
    answered = [attempt for attempt in trial.attempts if attempt.error is None]
    plain = next((attempt for attempt in answered if not attempt.stream), None)
    streamed = next((attempt for attempt in answered if attempt.stream and not _is_whole(attempt)), None)
    for attempt in filter(None, (plain, streamed)):
        place = subject.place_of(attempt.method)
        if not _kinds(attempt.answer) and not attempt.answer.custom_outputs and style != FREE_FORM_STYLE:
            yield found("empty-answer", place, f"`{attempt.method}` gives no text, item or custom output.")
        elif count := _ids_per_token(attempt, plain):
            problem = f"{count} pieces of text each come under a new id, so clients show each as a message."
            yield found("stream-id-per-token", place, problem)
        elif style in _WRITES_EVENTS:
            yield from _repairs(attempt, place)
    if plain and streamed and style != FREE_FORM_STYLE:
        yield from _differences(plain.answer, streamed.answer, subject.place_of("predict_stream"), style)
    if style in AGENT_STYLES and trial.answered:
        if streamed is None:
            yield found(
                "no-streaming", subject.place_of(), "The agent does not stream; its answer comes whole."
            )
        if all(attempt.steps == 0 for attempt in answered) and not _traces_itself(subject):
            yield found(
                "no-spans", subject.place_of("predict"), "The trace shows the turn, but no step in it."
            )


def _traces_itself(subject: Subject) -> bool:
    """The one request of a check need not reach the traced code."""
    return any(
        b"mlflow.trace" in module.path.read_bytes() or module.calls("autolog") for module in subject.modules
    )


def _of_type(attempt: Attempt, kind: str) -> list[dict[str, Any]]:
    return [event for event in attempt.events if isinstance(event, dict) and event.get("type") == kind]


def _is_whole(attempt: Attempt) -> bool:
    return any(event.get("whole") for event in _of_type(attempt, REPLY_EVENT))


def _ids_per_token(attempt: Attempt, plain: Attempt | None) -> int:
    """The longest run of messages that were one delta each, if they are fragments of one."""
    deltas = [event for event in _of_type(attempt, "response.output_text.delta") if event.get("delta")]
    counts = Counter(event.get("item_id") for event in deltas)
    is_token = {
        event.get("item_id"): counts[event.get("item_id")] == 1 and len(str(event["delta"]).split()) <= 3
        for event in deltas
    }
    runs = itertools.groupby(attempt.answer.items, lambda item: is_token.get(item["id"], False))
    longest = max((len(list(run)) for are_tokens, run in runs if are_tokens), default=0)
    expected = sum(map(is_assistant_message, plain.answer.items)) if plain else 2
    return longest if longest > max(1, min(expected, 4)) else 0


def _repairs(attempt: Attempt, place: Place) -> Iterator[Finding]:
    if any(isinstance(event, str) for event in attempt.events):
        yield found(
            "stream-bare-text", place, "`predict_stream` yields text, not a ResponsesAgentStreamEvent."
        )
        return
    for fault in sorted(attempt.faults):
        if fault != "repeated_id" or _repeats_a_message_id(attempt):
            code, problem = _FAULTS.get(fault, ("repaired", f"The answer needed repair: {fault}."))
            yield found(code, place, problem)
    if attempt.answer.revised:
        yield found(
            "stream-text-mismatch", place, "A finished message says something else than its deltas did."
        )


def _repeats_a_message_id(attempt: Attempt) -> bool:
    """MLflow's own helpers give a message and its tool calls one id, which is no fault of the author's."""
    items = [event.get("item") for event in _of_type(attempt, "response.output_item.done")]
    for event in _of_type(attempt, REPLY_EVENT):
        items += event["reply"].get("output") or ()
    ids = [str(item.get("id")) for item in items if isinstance(item, dict) and item.get("type") == "message"]
    return len(ids) > len(set(ids))


def _kinds(answer: Answer) -> set[str]:
    has_steps = any(item["type"] not in ("message", "reasoning") for item in answer.items)
    return {kind for kind, is_there in (("text", answer.text), ("tool steps", has_steps)) if is_there}


def _differences(plain: Answer, streamed: Answer, place: Place, style: str) -> Iterator[Finding]:
    """Wording is not compared: a model words each answer anew."""
    contents = [
        {*_kinds(answer), *(f"the custom output `{key}`" for key in answer.custom_outputs or ())}
        for answer in (plain, streamed)
    ]
    if not all(contents):
        return
    for way, only in (("plain", contents[0] - contents[1]), ("streamed", contents[1] - contents[0])):
        if only:
            yield found(
                "answers-differ",
                place,
                f"Only the {way} answer has {' and '.join(sorted(only))}.",
                example=ONE_PATH_EXAMPLE if style == RESPONSES_AGENT and way == "streamed" else None,
                # A model may choose a tool on one call and not on the next.
                severity=NOTE if only == {"tool steps"} else None,
            )
