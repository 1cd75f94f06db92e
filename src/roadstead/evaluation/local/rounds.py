"""Runs a judge over many cases at once.

A judge is a generator for one case. It yields a model's name and the texts that it wants classified, is sent
their scores, and returns a verdict. What all the cases want of a model in one round goes to it together.
"""

import logging
from collections.abc import Callable, Generator, Mapping, Sequence
from itertools import islice
from typing import TypeVar

from roadstead.evaluation.local.language import foreign_language
from roadstead.evaluation.local.models import Classifier, Scores, Texts
from roadstead.evaluation.verdict import Verdict

MAX_CHARACTERS = 1_000_000
USE_A_MODEL = "Use a language model as the judge."
_CASES_AT_ONCE = 256

Case = TypeVar("Case")
Result = TypeVar("Result")
Wanted = tuple[str, list[Texts]]
Judging = Generator[Wanted, list[list[Scores]], Result]

_log = logging.getLogger(__name__)


class NotScored(Exception):
    """Raised by a judge that cannot tell. The message is the reason."""


def require_english(part: str, *texts: str) -> None:
    for text in texts:
        if language := foreign_language(text):
            raise NotScored(
                f"The {part} is not in English (it looks like '{language}'), and the local judges know only "
                f"English. {USE_A_MODEL}"
            )


def require_size(*texts: str) -> None:
    if (size := sum(map(len, texts))) > MAX_CHARACTERS:
        raise NotScored(f"The case has {size:,} characters; the local judges read up to {MAX_CHARACTERS:,}.")


def judge_all(
    judge: Callable[[Case], Judging[Verdict]], cases: Sequence[Case], models: Mapping[str, Classifier]
) -> list[Verdict]:
    verdicts = []
    for start in range(0, len(cases), _CASES_AT_ONCE):
        verdicts += _finish([judge(case) for case in cases[start : start + _CASES_AT_ONCE]], models)
    return verdicts


def _finish(judgings: list[Judging[Verdict]], models: Mapping[str, Classifier]) -> list[Verdict]:
    states = [_advance(judging, None) for judging in judgings]
    while waiting := {index: state for index, state in enumerate(states) if isinstance(state, tuple)}:
        scores = {
            name: iter(
                model.classify([t for asked, texts in waiting.values() if asked == name for t in texts])
            )
            for name, model in models.items()
        }
        for index, (name, texts) in waiting.items():
            states[index] = _advance(judgings[index], list(islice(scores[name], len(texts))))
    return [state for state in states if isinstance(state, Verdict)]


def _advance(judging: Judging[Verdict], scores: list[list[Scores]] | None) -> Wanted | Verdict:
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
