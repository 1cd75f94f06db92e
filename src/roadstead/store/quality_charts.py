"""An endpoint's ratings, judges' scores and refusals, by step. An assessment counts where its turn started."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Connection, Text, cast, func, literal_column, select

from roadstead.core.jsonio import loads
from roadstead.store import blocks
from roadstead.store.assessments import SourceType
from roadstead.store.block_tables import turn_tallies
from roadstead.store.periods import HOUR_MS, TEST_ORIGINS, Periods
from roadstead.store.review_tables import assessments
from roadstead.store.tables import refusals, turns

# How finely a step is cut, to tell the times that had test turns from those that had none.
SLICES_PER_STEP = 12
_VERDICTS = {"yes": 1, "pass": 1, "true": 1, "positive": 1, "no": 0, "fail": 0, "false": 0, "negative": 0}


@dataclass(slots=True)
class Score:
    """By step: how many values there are, and their sum. A pass is 1 and a fail is 0."""

    counts: list[int]
    sums: list[float]
    is_pass_rate: bool = True

    def add(self, step: int, value: bool | float, times: int) -> None:
        self.counts[step] += times
        self.sums[step] += value * times
        self.is_pass_rate &= isinstance(value, bool)


def ratings(connection: Connection, endpoint_id: str, periods: Periods, with_tests: bool) -> dict[str, Score]:
    """By version."""
    found: defaultdict[str, Score] = defaultdict(lambda: _empty(periods))
    rating = assessments.c.rating
    rated = rating.in_(("negative", "positive"))
    for step, version_id, value, times in _counted(
        connection, endpoint_id, periods, with_tests, rated, rating
    ):
        found[version_id or ""].add(step, value == "positive", times)
    return found


def scores(
    connection: Connection, endpoint_id: str, periods: Periods, with_tests: bool
) -> dict[tuple[str, str], Score]:
    """By the judge's name for what it measures, and version. Values such as free text have no mean."""
    found: defaultdict[tuple[str, str], Score] = defaultdict(lambda: _empty(periods))
    judged = (
        assessments.c.rating.is_(None)
        & (assessments.c.source_type != SourceType.HUMAN.value)
        & ~assessments.c.is_expectation
    )
    columns = assessments.c.name, cast(assessments.c.value, Text)
    for step, version_id, name, text, times in _counted(
        connection, endpoint_id, periods, with_tests, judged, *columns
    ):
        value = loads(text or "null")
        if isinstance(value, str) and value.lower() in _VERDICTS:
            value = bool(_VERDICTS[value.lower()])
        if isinstance(value, int | float) and abs(value) < 1e100:
            found[name, version_id or ""].add(step, value, times)
    return found


def refused(connection: Connection, endpoint_id: str, periods: Periods) -> list[tuple[int, int, int]]:
    """The hour, the status and the count, for every hour that touches the range."""
    keys = refusals.c["hour", "status_code"]
    query = select(*keys, func.sum(refusals.c["count"])).where(
        refusals.c.endpoint_id == endpoint_id,
        refusals.c.hour.between(periods.start - HOUR_MS + 1, periods.end - 1),
    )
    rows = connection.execute(query.group_by(*keys).order_by(*keys))
    return [(row[0], row[1], int(row[2])) for row in rows]


def _empty(periods: Periods) -> Score:
    return Score([0] * periods.count, [0.0] * periods.count)


def _counted(
    connection: Connection,
    endpoint_id: str,
    periods: Periods,
    with_tests: bool,
    which: ColumnElement[bool],
    *columns: ColumnElement[Any],
) -> list[Any]:
    """The step, the version, the columns, and how many assessments have them."""
    keys = (_place(periods.start, periods.step), assessments.c.version_id, *columns)
    query = select(*keys, func.count()).where(
        assessments.c.endpoint_id == endpoint_id,
        assessments.c.is_current,
        assessments.c.turn_started_at.between(periods.start, periods.end - 1),
        which,
    )
    if not with_tests:
        query = query.where(_is_not_of_a_test(connection, endpoint_id, periods))
    return list(connection.execute(query.group_by(*keys)).all())


def _is_not_of_a_test(connection: Connection, endpoint_id: str, periods: Periods) -> ColumnElement[bool]:
    """Looking up a turn costs far more than counting its assessment, so it is done only near test turns."""
    length = periods.step // SLICES_PER_STEP
    slices: set[int] = set()
    for earliest, latest in _times_of_tests(connection, endpoint_id, periods):
        first, last = max(earliest, periods.start), min(latest, periods.end - 1)
        slices.update(range((first - periods.start) // length, (last - periods.start) // length + 1))
    origin = select(turns.c.origin).where(turns.c.id == assessments.c.turn_id).scalar_subquery()
    return _place(periods.start, length).not_in(sorted(slices)) | origin.not_in(TEST_ORIGINS)


def _times_of_tests(connection: Connection, endpoint_id: str, periods: Periods) -> list[Any]:
    """Pairs of moments. Every test turn in the range started between those of some pair."""
    unsealed = select(func.min(turns.c.started_at + 0), func.max(turns.c.started_at + 0)).where(
        blocks.of_endpoint(endpoint_id), turns.c.origin.in_(TEST_ORIGINS)
    )
    found = [
        connection.execute(unsealed.where(blocks.within(block))).one()
        for block in blocks.unsealed(connection)
    ]
    sealed = select(*turn_tallies.c["earliest", "latest"]).where(
        turn_tallies.c.endpoint_id == endpoint_id,
        turn_tallies.c.grain == HOUR_MS,
        turn_tallies.c.latest >= periods.start,
        turn_tallies.c.origin.in_(TEST_ORIGINS),
    )
    return [pair for pair in (*found, *connection.execute(sealed)) if pair[0] is not None]


def _place(start: int, length: int) -> ColumnElement[int]:
    """Written out, since PostgreSQL cannot tell that two bound expressions are the same."""
    return literal_column(f"((turn_started_at - {start:d}) / {length:d})", BigInteger)
