"""An endpoint's figures over time, by version. They hold nobody's words or names, so CAN_VIEW is enough."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from roadstead.core.ids import now_ms
from roadstead.server.dependencies import Parts, Viewed
from roadstead.store import quality_charts
from roadstead.store.periods import DAY_MS, Periods, periods_of
from roadstead.store.turn_reads import all_versions

# In the year 5138.
LAST_MOMENT = 10**14

router = APIRouter(prefix="/api/v1/endpoints/{name}/charts", tags=["charts"])


class ChartQuery(BaseModel, extra="forbid"):
    since: int | None = Field(
        None, ge=0, le=LAST_MOMENT, description="Milliseconds since 1970; a day before `until`."
    )
    until: int | None = Field(None, ge=0, le=LAST_MOMENT, description="Milliseconds since 1970; now.")
    utc_offset_hours: int = Field(0, ge=-14, le=14)
    include_tests: bool = Field(False, description="Count rehearsals and evaluations too.")

    def periods(self) -> Periods:
        until = now_ms() + 1 if self.until is None else self.until
        return periods_of(until - DAY_MS if self.since is None else self.since, until, self.utc_offset_hours)


class ChartVersion(BaseModel):
    id: str
    name: str
    number: int


class TrafficFigures(BaseModel):
    """Times are milliseconds, of the turns that succeeded, and within 4% of the true percentile."""

    turns: int
    errors: int
    cancelled: int
    input_tokens: int
    output_tokens: int
    duration_p50: float | None
    duration_p95: float | None
    duration_p99: float | None
    first_token_p50: float | None
    first_token_p95: float | None
    first_token_p99: float | None


class TrafficSeries(BaseModel):
    total: TrafficFigures
    steps: list[TrafficFigures]


class VersionTraffic(TrafficSeries):
    # None for requests that reached no version.
    version: ChartVersion | None


class RefusedCalls(BaseModel):
    hour: int
    status_code: int
    count: int


class ChartSteps(BaseModel):
    start: int
    step: int
    count: int


class TrafficCharts(ChartSteps):
    overall: TrafficSeries
    versions: list[VersionTraffic]
    refusals: list[RefusedCalls]


class ScoreSeries(BaseModel):
    """By step: how many values there are, and their sum. A pass or a good rating is 1; the opposite is 0."""

    name: str
    version: ChartVersion | None
    is_pass_rate: bool
    counts: list[int]
    sums: list[float]


class ScoreCharts(ChartSteps):
    series: list[ScoreSeries]


Asked = Annotated[ChartQuery, Query()]


@router.get("/traffic")
async def traffic_charts(query: Asked, endpoint: Viewed, services: Parts) -> TrafficCharts:
    periods = query.periods()

    def read(connection: Connection) -> TrafficCharts:
        # NumPy stays out of a server whose charts nobody opens.
        from roadstead.store.traffic_charts import by_version, figures

        lines = by_version(connection, endpoint.id, periods, query.include_tests)
        known = _versions(connection, endpoint.id)
        found = [
            VersionTraffic(version=known.get(key), **figures([own], periods)) for key, own in lines.items()
        ]
        return TrafficCharts(
            **_steps(periods),
            overall=TrafficSeries(**figures(list(lines.values()), periods)),
            versions=sorted(found, key=lambda series: _number(series.version)),
            refusals=[
                RefusedCalls(hour=hour, status_code=status, count=count)
                for hour, status, count in quality_charts.refused(connection, endpoint.id, periods)
            ],
        )

    return await services.database.read(read)


@router.get("/ratings")
async def rating_charts(query: Asked, endpoint: Viewed, services: Parts) -> ScoreCharts:
    periods = query.periods()

    def read(connection: Connection) -> ScoreCharts:
        found = quality_charts.ratings(connection, endpoint.id, periods, query.include_tests)
        named = {("rating", version_id): score for version_id, score in found.items()}
        return _score_charts(named, _versions(connection, endpoint.id), periods)

    return await services.database.read(read)


@router.get("/scores")
async def score_charts(query: Asked, endpoint: Viewed, services: Parts) -> ScoreCharts:
    periods = query.periods()

    def read(connection: Connection) -> ScoreCharts:
        found = quality_charts.scores(connection, endpoint.id, periods, query.include_tests)
        return _score_charts(found, _versions(connection, endpoint.id), periods)

    return await services.database.read(read)


def _score_charts(
    found: dict[tuple[str, str], quality_charts.Score], known: dict[str, ChartVersion], periods: Periods
) -> ScoreCharts:
    series = [
        ScoreSeries(
            name=name, version=known.get(key), is_pass_rate=one.is_pass_rate, counts=one.counts, sums=one.sums
        )
        for (name, key), one in found.items()
    ]
    return ScoreCharts(
        **_steps(periods), series=sorted(series, key=lambda one: (one.name, _number(one.version)))
    )


def _versions(connection: Connection, endpoint_id: str) -> dict[str, ChartVersion]:
    return {row.id: ChartVersion(**row._mapping) for row in all_versions(connection, endpoint_id)}


def _steps(periods: Periods) -> dict[str, int]:
    return {"start": periods.start, "step": periods.step, "count": periods.count}


def _number(version: ChartVersion | None) -> float:
    return version.number if version else float("inf")
