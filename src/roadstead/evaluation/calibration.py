"""Puts judges' verdicts beside people's."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from roadstead.client import Client, path
from roadstead.core.errors import bad_request
from roadstead.core.items import without_nulls
from roadstead.evaluation.agreement import Agreement, Rating, agreement, agreement_by_source
from roadstead.evaluation.cases import Case, column_name
from roadstead.evaluation.results import Row
from roadstead.evaluation.summary import rated_names, rating_of

_WORDS = {
    **dict.fromkeys(("yes", "pass", "true", "positive", "good", "1", "1.0"), "yes"),
    **dict.fromkeys(("no", "fail", "false", "negative", "bad", "0", "0.0"), "no"),
}


@dataclass(frozen=True, slots=True)
class Labelled:
    case: Case
    # Each source, and its "yes" or "no".
    labels: list[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class Calibration:
    all: Agreement
    by_source: dict[str, Agreement]


def from_reviewers(client: Client, endpoint: str, question: str | None, most: int) -> list[Labelled]:
    found: list[Labelled] = []
    route, before = path("endpoints", endpoint, "rated-cases"), None
    while len(found) < most and (
        page := client.call("GET", route, params=without_nulls({"question": question, "before": before}))
    ):
        before = page[-1]["turn_id"]
        for rated in page:
            if labels := [(source, label) for source, value in rated["ratings"] if (label := _label(value))]:
                found.append(Labelled(msgspec.convert(rated["case"], Case), labels))
    if not found:
        what = f"answered {question!r} with a pass or a fail on" if question else "rated"
        raise bad_request(f"Nobody has {what} a turn of {endpoint}.")
    return found[:most]


def from_column(cases: Sequence[Case], column: str) -> list[Labelled]:
    """A row with an empty label is left out. The judges do not see the label."""
    found = []
    for number, case in enumerate(cases, start=1):
        extra = dict(case.extra)
        if (value := extra.pop(column_name(column), None)) is None:
            continue
        if (label := _label(value)) is None:
            raise bad_request(f"Row {number}: `{column}` must be yes or no, not {value!r:.60}.")
        found.append(
            Labelled(dataclasses.replace(case, extra=extra), [(str(extra.get("source", "")), label)])
        )
    if not found:
        raise bad_request(f"No row has a `{column}`. Name the column of people's yes or no with --label.")
    return found


def calibrate(labelled: Sequence[Labelled], rows: Sequence[Row]) -> dict[str, Calibration]:
    """By judge. Several people's labels of one case count as one case in the intervals."""
    found = {}
    for judge in rated_names(rows):
        verdicts = [rating_of(row, judge) for row in rows]
        if all(verdict.lacks or verdict.status == "measured" for verdict in verdicts):
            continue
        ratings = [
            Rating(
                label, "not_scored" if verdict.status == "measured" else verdict.status, source, one.case.key
            )
            for one, verdict in zip(labelled, verdicts, strict=True)
            for source, label in one.labels
        ]
        found[judge] = Calibration(agreement(ratings), agreement_by_source(ratings))
    return found


def _label(value: Any) -> str | None:
    return _WORDS.get(str(value).strip().lower())
