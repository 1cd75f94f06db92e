"""Running totals for the metrics. Every turn adds to them, so they are plain numbers that the event loop owns."""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass, field

# In seconds. An agent can take from a millisecond to its whole time limit.
BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320, 640)


@dataclass(slots=True)
class Times:
    # One for each bound, and one for all that is longer.
    counts: list[int] = field(default_factory=lambda: [0] * (len(BOUNDS) + 1))
    total: float = 0

    def add(self, seconds: float) -> None:
        self.counts[bisect_left(BOUNDS, seconds)] += 1
        self.total += seconds


@dataclass(slots=True)
class VersionFigures:
    statuses: defaultdict[int, int] = field(default_factory=lambda: defaultdict(int))
    duration: Times = field(default_factory=Times)
    first_token: Times = field(default_factory=Times)
    input_tokens: int = 0
    output_tokens: int = 0


class Figures:
    def __init__(self) -> None:
        # By the ids of the endpoint and the version.
        self.versions: defaultdict[tuple[str, str | None], VersionFigures] = defaultdict(VersionFigures)
        # By the endpoint's id and the status.
        self.refusals: Counter[tuple[str, int]] = Counter()
        self.commit = Times()
