"""How far reviewers agree. A unit is the answers that one turn got to one question."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import pvariance
from typing import Any

Units = Sequence[Sequence[Any]]


def equal_share(units: Units) -> float | None:
    """Of all pairs of answers about the same turn, the share that are equal."""
    pairs = sum(math.comb(len(unit), 2) for unit in units)
    equal = sum(math.comb(count, 2) for unit in units for count in Counter(unit).values())
    return equal / pairs if pairs else None


def alpha(units: Units, *, is_numeric: bool) -> float | None:
    """Krippendorff's: 1 is full agreement and 0 is chance. None while there is nothing to disagree about."""
    distances = _squared_differences if is_numeric else _unequal_pairs
    shared = [unit for unit in units if len(unit) > 1]
    values = [value for unit in shared for value in unit]
    if not values or not (by_chance := distances(values)):
        return None
    observed = sum(distances(unit) / (len(unit) - 1) for unit in shared)
    return 1 - observed * (len(values) - 1) / by_chance


def _unequal_pairs(values: Sequence[Any]) -> float:
    return len(values) ** 2 - sum(count**2 for count in Counter(values).values())


def _squared_differences(values: Sequence[Any]) -> float:
    return float(2 * len(values) ** 2 * pvariance(values))
