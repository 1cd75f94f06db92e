"""A range of time cut into a chart's steps."""

from dataclasses import dataclass

from roadstead.core.errors import bad_request

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
STEPS = (
    MINUTE_MS,
    5 * MINUTE_MS,
    15 * MINUTE_MS,
    HOUR_MS,
    3 * HOUR_MS,
    6 * HOUR_MS,
    DAY_MS,
    7 * DAY_MS,
    30 * DAY_MS,
)
MOST_STEPS = 125
# Turns that try a version or test it, which would distort what its users met.
TEST_ORIGINS = ("rehearsal", "evaluation")


@dataclass(frozen=True, slots=True)
class Periods:
    start: int
    step: int
    count: int

    @property
    def end(self) -> int:
        return self.start + self.step * self.count

    @property
    def grain(self) -> int:
        """Of the tallies that add up to these steps."""
        return MINUTE_MS if self.step < HOUR_MS else HOUR_MS


def periods_of(since: int, until: int, utc_offset_hours: int = 0) -> Periods:
    """The range grows to whole steps. Days begin at midnight, at that offset."""
    if since >= until:
        raise bad_request("`since` must be before `until`.", "since")
    step = next((step for step in STEPS if until - since <= step * MOST_STEPS), None)
    if step is None:
        raise bad_request("A chart covers at most ten years.", "since")
    start = since - (since + utc_offset_hours * HOUR_MS) % min(step, DAY_MS)
    return Periods(start, step, -(-(until - start) // step))
