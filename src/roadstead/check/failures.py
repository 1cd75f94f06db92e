"""Turns a failure to load or to answer into a finding at the author's own line."""

import re
from collections.abc import Iterator
from pathlib import Path

from roadstead.check.findings import Finding, Place, found
from roadstead.check.subject import Subject
from roadstead.check.trial import Attempt, Trial
from roadstead.core.errors import Code

_FRAME = re.compile(r'^ *File "(.+)", line (\d+)', re.MULTILINE)
_LONGEST_CAUSE = 600
# What the error says, and the fix. The first that matches applies.
_ADVICE = (
    (
        r"No module named",
        "Add the package to the agent's requirements: PEP 723 metadata or requirements.txt.",
    ),
    (r"has (no agent|several agents)", "Name the agent with `mlflow.models.set_model`."),
    (
        r"did not finish loading",
        "Look for a call at import that never returns, or allow more with --timeout.",
    ),
    (r"must have an ID|ID is required", "Give each message an `id`, such as str(uuid4())."),
    (
        r"cannot configure default credentials|DATABRICKS_(HOST|TOKEN)|set ROADSTEAD_(URL|TOKEN)",
        "A check has no server of its own. Add --as-me to let the agent call yours.",
    ),
    (
        r"Connection ?Error|Connection refused",
        "Start the service that the agent calls, or set its address with --env.",
    ),
    (r"^KeyError: '([A-Z][A-Z0-9_]+)'$", r"If that is an environment variable, pass it: --env \1=VALUE"),
    (
        r"did not declare the (\w+) (\S+)\. ",
        r"Declare it: in `resources` of `log_model`, or with --resource \1:\2",
    ),
    (r"may not act for its caller", "Add --on-behalf-of --as-me to let the agent act for you."),
    (r"NoCallerError", "Ask for the caller inside `predict`, not while the agent loads or on a bare thread."),
)


def failures(subject: Subject, trial: Trial) -> Iterator[Finding]:
    if trial.load_error is not None:
        place = _own_line(subject, trial.load_error) or Place(subject.entry or subject.path / "MLmodel")
        yield _explained("load-failed", place, "The agent does not load.", trial.load_error)
    failed = [(attempt, _cause(attempt)) for attempt in trial.attempts if attempt.error]
    if len(failed) == 2 and _last_words(failed[0][1]) == _last_words(failed[1][1]):
        yield _call_failure(subject, failed[0][0], "Both calls fail.")
        return
    for attempt, _ in failed:
        yield _call_failure(subject, attempt, f"The {'streaming' if attempt.stream else 'plain'} call fails.")


def _cause(attempt: Attempt) -> str:
    assert attempt.error is not None
    return attempt.error.detail or attempt.error.message


def _call_failure(subject: Subject, attempt: Attempt, opening: str) -> Finding:
    assert attempt.error is not None
    cause = _cause(attempt)
    place = _own_line(subject, cause) or subject.place_of(attempt.method)
    if attempt.error.code is Code.DEADLINE_EXCEEDED:
        return found("too-slow", place, f"{opening} It did not end within {cause}.")
    if attempt.error.detail and not _FRAME.search(cause):
        opening += f" {attempt.error.message}"
    return _explained("call-failed", place, opening, cause)


def _explained(code: str, place: Place, opening: str, cause: str) -> Finding:
    words = _last_words(cause)
    advice = (match.expand(text) for pattern, text in _ADVICE if (match := re.search(pattern, words)))
    fix = next(advice, None)
    return found(code, place, f"{opening}\n{words}", fix=fix, detail=cause)


def _last_words(cause: str) -> str:
    """The exception that ends a traceback, or the whole of any other text."""
    if frames := list(_FRAME.finditer(cause)):
        lines = cause[frames[-1].end() :].splitlines()[1:]
        cause = "\n".join(lines[next((n for n, line in enumerate(lines) if line[:1].strip()), 0) :])
    cause = cause.strip()
    return cause if len(cause) <= _LONGEST_CAUSE else cause[:_LONGEST_CAUSE] + "…"


def _own_line(subject: Subject, traceback: str) -> Place | None:
    own = {module.path for module in subject.modules}
    frames = [Place(Path(file), int(line)) for file, line in _FRAME.findall(traceback)]
    return next((frame for frame in reversed(frames) if frame.file in own), None)
