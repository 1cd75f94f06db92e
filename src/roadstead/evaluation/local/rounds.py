"""Runs a judge over many cases at once.

A judge is a generator for one case. It yields the texts that it wants classified, is sent their scores, and
returns a verdict. What all the cases want in one round goes to the model together.
"""

import logging
from collections.abc import Callable, Generator, Sequence
from itertools import islice
from typing import TypeVar

from roadstead.evaluation.local.language import foreign_language
from roadstead.evaluation.local.models import Classifier, Scores, Texts
from roadstead.evaluation.verdict import Verdict

MAX_CHARACTERS = 1_000_000
_CASES_AT_ONCE = 256

Case = TypeVar("Case")
Result = TypeVar("Result")
Judging = Generator[list[Texts], list[list[Scores]], Result]

_log = logging.getLogger(__name__)


class NotScored(Exception):
    """Raised by a judge that cannot tell. The message is the reason."""


def require_english(part: str, *texts: str) -> None:
    for text in texts:
        if language := foreign_language(text):
            raise NotScored(
                f"The {part} is not in English (it looks like '{language}'), and the local judges know only "
                "English. Use a language model as the judge."
            )


def require_size(*texts: str) -> None:
    if (size := sum(map(len, texts))) > MAX_CHARACTERS:
        raise NotScored(f"The case has {size:,} characters; the local judges read up to {MAX_CHARACTERS:,}.")


def judge_all(
    judge: Callable[[Case], Judging[Verdict]], cases: Sequence[Case], model: Classifier
) -> list[Verdict]:
    verdicts = []
    for start in range(0, len(cases), _CASES_AT_ONCE):
        verdicts += _finish([judge(case) for case in cases[start : start + _CASES_AT_ONCE]], model)
    return verdicts


def _finish(judgings: list[Judging[Verdict]], model: Classifier) -> list[Verdict]:
    states = [_advance(judging, None) for judging in judgings]
    while waiting := {index: state for index, state in enumerate(states) if isinstance(state, list)}:
        scores = iter(model.classify([texts for wanted in waiting.values() for texts in wanted]))
        for index, wanted in waiting.items():
            states[index] = _advance(judgings[index], list(islice(scores, len(wanted))))
    return [state for state in states if isinstance(state, Verdict)]


def _advance(judging: Judging[Verdict], scores: list[list[Scores]] | None) -> list[Texts] | Verdict:
    try:
        return next(judging) if scores is None else judging.send(scores)
    except StopIteration as finished:
        verdict: Verdict = finished.value
        return verdict
    except NotScored as reason:
        return Verdict("not_scored", str(reason))
    except Exception as error:
        _log.debug("A local judge failed", exc_info=True)
        return Verdict("error", f"The judge failed on this case: {type(error).__name__}: {error}")
