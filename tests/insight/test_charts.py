import math

import pytest

from tests.insight.history import START, assess
from tests.support.server import wait_for

HOUR = 3_600_000


def chart(desk, name, **parameters):
    return (
        desk.server.http.get(f"/api/v1/endpoints/desk/charts/{name}", params=parameters)
        .raise_for_status()
        .json()
    )


def between(rows, start, end):
    return [row for row in rows if start <= row.started_at < end]


def production(desk):
    return [row for row in desk.rows if row.origin in ("api", "review")]


def check(figures, rows):
    answered = [row for row in rows if row.status_code == 200]
    assert figures["turns"] == len(rows)
    assert figures["errors"] == sum(row.status_code in (400, 424) for row in rows)
    assert figures["cancelled"] == sum(row.status_code == 499 for row in rows)
    assert figures["input_tokens"] == sum(row.input_tokens or 0 for row in rows)
    assert figures["output_tokens"] == sum(row.output_tokens for row in rows)
    for name in ("duration", "first_token"):
        times = sorted(time for row in answered if (time := getattr(row, f"{name}_ms")) is not None)
        for percent in (50, 95, 99):
            true = (
                pytest.approx(times[math.ceil(len(times) * percent / 100) - 1], rel=0.04) if times else None
            )
            assert figures[f"{name}_p{percent}"] == true


@pytest.mark.parametrize(
    ("since", "hours", "step"), [(5.6, 1, 60_000), (0, 20, 900_000), (-30, 200, 3 * HOUR)]
)
def test_traffic_equals_counting_every_turn(desk, since, hours, step):
    since = START + int(since * HOUR)
    found = chart(desk, "traffic", since=since, until=since + hours * HOUR)
    start = found["start"]
    assert found["step"] == step
    assert start <= since < start + step
    rows = between(production(desk), start, start + step * found["count"])
    check(found["overall"]["total"], rows)
    assert [series["version"]["name"] for series in found["versions"][:2]] == ["v1", "v2"]
    assert sum(series["total"]["turns"] for series in found["versions"]) == len(rows)
    for series in found["versions"]:
        own = [row for row in rows if row.version_id == (series["version"] or {}).get("id")]
        check(series["total"], own)
        for place, figures in enumerate(series["steps"]):
            check(figures, between(own, start + place * step, start + (place + 1) * step))


def test_rehearsals_and_evaluations_count_only_on_request(desk):
    found = chart(desk, "traffic", since=START, until=START + 24 * HOUR, include_tests=True)
    check(found["overall"]["total"], desk.rows)


def test_days_begin_at_the_readers_midnight(desk):
    found = chart(desk, "traffic", since=START, until=START + 90 * 24 * HOUR, utc_offset_hours=9)
    assert (found["start"], found["step"]) == (START - 9 * HOUR, 24 * HOUR)
    check(found["overall"]["steps"][0], between(production(desk), START, START + 15 * HOUR))


def test_ratings_and_judges_scores_are_charted_apart(desk):
    rows = [row for row in production(desk) if row.version_id == desk.versions[0]]
    tried = next(row for row in desk.rows if row.origin == "evaluation")
    said = [
        ("grounded", "yes"),
        ("grounded", True),
        ("grounded", "no"),
        ("tone", 4),
        ("tone", 2.5),
        ("note", "fine"),
    ]
    judge = {"source_type": "llm_judge", "source_id": "judge"}
    assess(
        desk.database,
        [(row.id, judge | {"name": n, "value": v}) for row, (n, v) in zip(rows, said, strict=False)],
    )
    assess(desk.database, [(tried.id, judge | {"name": "grounded", "value": "no"})])
    day = {"since": START, "until": START + 24 * HOUR}

    scores = [
        (one["name"], one["version"]["name"], one["is_pass_rate"], sum(one["counts"]), sum(one["sums"]))
        for one in chart(desk, "scores", **day)["series"]
    ]
    assert scores == [("grounded", "v1", True, 3, 2), ("tone", "v1", False, 2, 6.5)]
    given = [desk.ratings[row.id] for row in rows if row.id in desk.ratings]
    first = chart(desk, "ratings", **day)["series"][0]
    assert (sum(first["counts"]), sum(first["sums"])) == (len(given), given.count("positive"))


def test_no_rating_of_a_test_turn_counts_in_any_range(desk):
    for since in range(START - HOUR, START + 19 * HOUR, HOUR + 420_000):
        for length in (HOUR, 7 * HOUR, 900 * HOUR):
            found = chart(desk, "ratings", since=since, until=since + length)
            rows = between(production(desk), found["start"], found["start"] + found["step"] * found["count"])
            counted = sum(sum(series["counts"]) for series in found["series"])
            assert counted == sum(row.id in desk.ratings for row in rows)


def test_refused_calls_are_shown(desk):
    for _ in range(3):
        assert desk.server.invoke("desk", {"input": "hi"}, desk.server.client("wrong")).status_code == 401

    def refused():
        return sum(one["count"] for one in chart(desk, "traffic")["refusals"] if one["status_code"] == 401)

    assert wait_for(lambda: refused() == 3)


def test_a_range_that_runs_backwards_is_refused(desk):
    response = desk.server.http.get("/api/v1/endpoints/desk/charts/traffic", params={"since": 9, "until": 3})
    assert response.status_code == 400
    assert "`since` must be before `until`" in response.text
