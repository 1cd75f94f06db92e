"""The figures of a run, computed from its rows alone."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from roadstead.core.errors import bad_request
from roadstead.evaluation.results import AGENT_ERROR, OVERALL, Rating, Row

_PREFIXES = {
    OVERALL: "response/overall_assessment",
    "chunk_relevance": "retrieval/llm_judged/chunk_relevance",
    "context_sufficiency": "retrieval/llm_judged/context_sufficiency",
    "document_recall": "retrieval/ground_truth/document_recall",
    "expected_tools": "response/ground_truth/expected_tools",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class EvaluationTally:
    """One judge over all rows."""

    yes: int
    no: int
    measured: int
    not_scored: int
    errors: int
    # Whether any row gave it something to judge.
    ran: bool
    # Over the rows that it scored: the share that passed, or the mean measure or precision.
    # For `overall` it is over all rows, so that it never reads higher than the gate does.
    value: float | None
    # The same, with 0 for each row that it should have scored and did not. A minimum is held against this.
    assured: float | None
    # The commonest reason for an error or, where there is none, for not scoring. A server does not keep it.
    reason: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class EvaluationSummary:
    rows: int
    # `overall` comes first.
    judges: dict[str, EvaluationTally]
    root_causes: dict[str, int]
    # Under Databricks' names.
    metrics: dict[str, float]


def summarise(rows: Sequence[Row]) -> EvaluationSummary:
    judges = {name: _tally(name, rows) for name in rated_names(rows)}
    causes = Counter(row.root_cause for row in rows if row.root_cause)
    metrics: dict[str, float] = {}
    for name, tally in judges.items():
        metrics |= _metrics(name, tally) if tally.ran else {}
    costs = [agent_costs(row) for row in rows]
    for name in costs[0] if costs else ():
        if known := [value for cost in costs if (value := cost[name]) is not None]:
            metrics[f"{name}/average"] = fmean(known)
    if causes[AGENT_ERROR]:
        metrics["agent/error_count"] = causes[AGENT_ERROR]
    return EvaluationSummary(
        rows=len(rows), judges=judges, root_causes=dict(causes.most_common()), metrics=metrics
    )


def rated_names(rows: Sequence[Row]) -> list[str]:
    return [OVERALL, *dict.fromkeys(name for row in rows for name in row.ratings)]


def rating_of(row: Row, judge: str) -> Rating:
    if judge == OVERALL:
        return row.overall
    return row.ratings.get(judge) or Rating("not_scored", "The scorer gave no such value.", lacks="evidence")


def value_of(row: Row, judge: str) -> float | None:
    """1 or 0, a measure or a precision. None where the judge did not score the row."""
    rating = rating_of(row, judge)
    if rating.status == "measured" or judge == "chunk_relevance":
        return rating.score
    return {"yes": 1.0, "no": 0.0}.get(rating.status)


def column_prefix(judge: str, *, is_measure: bool) -> str:
    return _PREFIXES.get(judge) or (f"metric/{judge}" if is_measure else f"response/llm_judged/{judge}")


def agent_costs(row: Row) -> dict[str, float | None]:
    usage = row.evidence.usage or {}
    return {
        "agent/latency_seconds": row.evidence.latency_seconds,
        "agent/total_token_count": usage.get("total_tokens"),
        "agent/total_input_token_count": usage.get("input_tokens"),
        "agent/total_output_token_count": usage.get("output_tokens"),
    }


def parse_minimums(texts: Iterable[str]) -> dict[str, float]:
    """From `correctness=0.9`, or several such with commas between."""
    minimums = {}
    for text in (part for given in texts for part in given.split(",")):
        name, _, number = (part.strip() for part in text.partition("="))
        try:
            minimums[name] = float(number)
        except ValueError:
            minimums[name] = math.nan
        if not math.isfinite(minimums[name]):
            raise bad_request(f"A minimum is written as correctness=0.9, not as {text!r:.80}.")
    return minimums


def shortfalls(summary: EvaluationSummary, minimums: Mapping[str, float]) -> list[str]:
    """A sentence for each minimum that is not met."""
    found = []
    for name, minimum in minimums.items():
        tally = summary.judges.get(name)
        if tally is None or tally.value is None or tally.assured is None:
            found.append(f"{name} scored no row. {(tally and tally.reason) or ''}".strip())
        elif tally.assured < minimum and not math.isclose(tally.assured, minimum):
            is_partial = tally.errors or tally.not_scored if name == OVERALL else tally.assured != tally.value
            note = f" Rows that were not fully judged count as failed. {tally.reason}" if is_partial else ""
            found.append(f"{name} is {tally.assured:.4g}, below {minimum:g}.{note}")
    return found


def _tally(judge: str, rows: Sequence[Row]) -> EvaluationTally:
    ratings = [rating_of(row, judge) for row in rows]
    counts = Counter[str](rating.status for rating in ratings)
    scored = [value for row in rows if (value := value_of(row, judge)) is not None]
    due = sum(rating.lacks != "expectation" for rating in ratings)
    assured = math.fsum(scored) / due if due else None
    trouble = "error" if counts["error"] else "not_scored"
    reasons = Counter(rating.rationale for rating in ratings if rating.status == trouble)
    return EvaluationTally(
        yes=counts["yes"],
        no=counts["no"],
        measured=counts["measured"],
        not_scored=counts["not_scored"],
        errors=counts["error"],
        ran=any(not rating.lacks for rating in ratings),
        value=None if not scored else assured if judge == OVERALL else fmean(scored),
        assured=assured,
        reason=reasons.most_common(1)[0][0] if reasons else None,
    )


def _metrics(judge: str, tally: EvaluationTally) -> dict[str, float]:
    prefix = column_prefix(judge, is_measure=bool(tally.measured))
    if judge == "chunk_relevance":
        names = ["precision/average"]
    elif tally.measured:
        names = ["average"]
    else:
        names = ["rating/percentage", *(["rating/average"] if judge == "safety" else [])]
    value = tally.yes / (tally.yes + tally.no) if judge == OVERALL and tally.value else tally.value
    values = {name: value for name in names if value is not None}
    counts = {"error_count": tally.errors, "not_scored_count": tally.not_scored}
    return {f"{prefix}/{name}": n for name, n in (values | {k: n for k, n in counts.items() if n}).items()}
