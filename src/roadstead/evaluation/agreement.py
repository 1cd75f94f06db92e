"""How well a judge agrees with people."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from roadstead.evaluation.verdict import Status

RESAMPLES = 2000
_CELLS = (("yes", "yes"), ("yes", "no"), ("no", "yes"), ("no", "no"))


@dataclass(frozen=True)
class Rating:
    """One case, as a person ("yes" or "no") and a judge saw it.

    Cases with the same `group`, such as summaries of one document, are not independent, and are resampled
    together.
    """

    human: str
    judge: Status
    source: str = ""
    group: str | None = None


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% bootstrap interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Agreement:
    """The estimates cover the scored cases. They are None unless people gave both labels among those."""

    scored: int
    not_scored: int
    errors: int
    false_passes: int
    false_failures: int
    kappa: Estimate | None
    balanced_accuracy: Estimate | None


def agreement(ratings: Sequence[Rating], seed: int = 0) -> Agreement:
    """Cohen's kappa and balanced accuracy over all the ratings."""
    groups: dict[str | int, list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    for position, rating in enumerate(ratings):
        if rating.human not in ("yes", "no"):
            raise ValueError(f'A human label is "yes" or "no", not {rating.human!r}')
        if rating.judge not in ("not_scored", "error"):
            key = position if rating.group is None else rating.group
            groups[key][_CELLS.index((rating.human, rating.judge))] += 1
    tables = np.array(list(groups.values()), dtype=int).reshape(-1, 4)
    total = tables.sum(axis=0)
    kappa = balanced = None
    if _has_both_labels(total):
        samples = _resample(tables, seed)
        kappa = _estimate(_kappa(total), _kappa(samples))
        balanced = _estimate(_balanced_accuracy(total), _balanced_accuracy(samples))
    return Agreement(
        scored=int(total.sum()),
        not_scored=sum(rating.judge == "not_scored" for rating in ratings),
        errors=sum(rating.judge == "error" for rating in ratings),
        false_passes=int(total[2]),
        false_failures=int(total[1]),
        kappa=kappa,
        balanced_accuracy=balanced,
    )


def agreement_by_source(ratings: Iterable[Rating], seed: int = 0) -> dict[str, Agreement]:
    """The agreement within each source, in the order of the sources' names."""
    sources: dict[str, list[Rating]] = defaultdict(list)
    for rating in ratings:
        sources[rating.source].append(rating)
    return {source: agreement(sources[source], seed) for source in sorted(sources)}


def _resample(tables: Any, seed: int) -> Any:
    # Groups with equal tables are interchangeable, so drawing a count for each distinct table is the same as
    # drawing groups, at a cost that does not grow with the number of ratings.
    distinct, counts = np.unique(tables, axis=0, return_counts=True)
    draws = np.random.default_rng(seed).multinomial(len(tables), counts / len(tables), size=RESAMPLES)
    samples = (draws @ distinct).T
    return samples[:, _has_both_labels(samples)]


def _has_both_labels(cells: Any) -> Any:
    return (cells[0] + cells[1] > 0) & (cells[2] + cells[3] > 0)


def _kappa(cells: Any) -> Any:
    passed, missed, let_through, failed = cells.astype(float)
    chance = (passed + let_through) * (let_through + failed) + (passed + missed) * (missed + failed)
    return 2 * (passed * failed - missed * let_through) / chance


def _balanced_accuracy(cells: Any) -> Any:
    passed, missed, let_through, failed = cells
    return (passed / (passed + missed) + failed / (failed + let_through)) / 2


def _estimate(value: Any, samples: Any) -> Estimate:
    low, high = np.percentile(samples, [2.5, 97.5])
    return Estimate(float(value), float(low), float(high))
