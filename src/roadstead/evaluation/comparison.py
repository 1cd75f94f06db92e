"""Two runs side by side. Rows are paired by their case's key."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, pstdev

from roadstead.evaluation.results import AGENT_ERROR, Row
from roadstead.evaluation.summary import rated_names, rating_of, value_of

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True, slots=True, kw_only=True)
class JudgeChange:
    """Over the rows that the judge scored in both runs. Higher counts as better."""

    judge: str
    pairs: int
    before: float
    after: float
    # The 95% interval of `after - before`.
    low: float
    high: float
    better: int
    worse: int


@dataclass(frozen=True, slots=True, kw_only=True)
class RowChange:
    before_place: int
    after_place: int
    question: str
    before_response: str | None
    after_response: str | None
    # Names of judges.
    better: list[str]
    worse: list[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class RunComparison:
    paired: int
    only_before: int
    only_after: int
    judges: list[JudgeChange]
    # Those that got worse come first.
    rows: list[RowChange]


def compare(before: Mapping[int, Row], after: Mapping[int, Row]) -> RunComparison:
    """Each run's rows are given by their place in it."""
    earlier = {row.case.key: place for place, row in before.items()}
    places = [(earlier.pop(row.case.key), place) for place, row in after.items() if row.case.key in earlier]
    values: dict[str, list[tuple[float, float]]] = {
        name: [] for name in rated_names([*after.values(), *before.values()])
    }
    changes = []
    for first, second in places:
        old, new = before[first], after[second]
        pairs = {name: pair for name in values if (pair := _pair(old, new, name))}
        for name, pair in pairs.items():
            values[name].append(pair)
        if any(was != now for was, now in pairs.values()):
            change = RowChange(
                before_place=first,
                after_place=second,
                question=new.case.question,
                before_response=old.evidence.response,
                after_response=new.evidence.response,
                better=[name for name, (was, now) in pairs.items() if now > was],
                worse=[name for name, (was, now) in pairs.items() if now < was],
            )
            changes.append(change)
    return RunComparison(
        paired=len(places),
        only_before=len(before) - len(places),
        only_after=len(after) - len(places),
        judges=[_change(name, scored) for name, scored in values.items() if scored],
        rows=sorted(changes, key=lambda change: not change.worse),
    )


def paired_interval(pairs: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """Of the mean difference, with one widest gain and one widest loss added so that few rows prove little.

    For passes and failures this is Bonett and Price's adjusted Wald interval.
    """
    values = [value for pair in pairs for value in pair]
    span = 1.0 if 0 <= min(values) <= max(values) <= 1 else max(values) - min(values)
    differences = [*(now - was for was, now in pairs), span, -span]
    middle, reach = fmean(differences), _Z * pstdev(differences) / math.sqrt(len(differences))
    return max(-span, middle - reach), min(span, middle + reach)


def _pair(old: Row, new: Row, judge: str) -> tuple[float, float] | None:
    was, now = value_of(old, judge), value_of(new, judge)
    # An agent that crashes on its hard rows must not seem to have kept its score.
    if was is None and old.root_cause == AGENT_ERROR and rating_of(new, judge).status in ("yes", "no"):
        was = 0.0
    if now is None and new.root_cause == AGENT_ERROR and rating_of(old, judge).status in ("yes", "no"):
        now = 0.0
    return None if was is None or now is None else (was, now)


def _change(judge: str, pairs: Sequence[tuple[float, float]]) -> JudgeChange:
    low, high = paired_interval(pairs)
    return JudgeChange(
        judge=judge,
        pairs=len(pairs),
        before=fmean(was for was, _ in pairs),
        after=fmean(now for _, now in pairs),
        low=low,
        high=high,
        better=sum(now > was for was, now in pairs),
        worse=sum(now < was for was, now in pairs),
    )
