"""An endpoint's ratings, judges' scores and refusals, by step. An assessment counts where its turn started."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Text, cast, func, literal_column, select

from roadstead.core.jsonio import loads
from roadstead.store.assessments import SourceType
from roadstead.store.periods import HOUR_MS, TEST_ORIGINS, Periods
from roadstead.store.review_tables import assessments
from roadstead.store.tables import refusals, turns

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
    return [(hour, status, int(count)) for hour, status, count in rows]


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
    # Written out, since PostgreSQL cannot tell that two bound expressions are the same.
    step: ColumnElement[int] = literal_column(f"(turn_started_at - {periods.start:d}) / {periods.step:d}")
    keys = (step, assessments.c.version_id, *columns)
    query = select(*keys, func.count()).where(
        assessments.c.endpoint_id == endpoint_id,
        assessments.c.is_current,
        assessments.c.turn_started_at.between(periods.start, periods.end - 1),
        which,
    )
    if not with_tests:
        origin = select(turns.c.origin).where(turns.c.id == assessments.c.turn_id).scalar_subquery()
        query = query.where(origin.not_in(TEST_ORIGINS))
    return list(connection.execute(query.group_by(*keys)).all())
