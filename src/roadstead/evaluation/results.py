"""What an evaluation says about one row. `row_to_json` and `row_from_json` carry it to and from storage."""

from dataclasses import dataclass, field
from typing import Literal

import msgspec

from roadstead.core.items import Json
from roadstead.evaluation.cases import Case
from roadstead.evaluation.evidence import Evidence
from roadstead.evaluation.verdict import Status, Verdict

OVERALL = "overall"
# Root causes that are no judge.
AGENT_ERROR, BAD_ROW = "agent_error", "bad_row"

# The first of these to fail is the root cause. Other judges follow in the order in which they ran.
_WITH_GROUND_TRUTH = ("context_sufficiency", "groundedness", "correctness", "safety", "guideline_adherence")
_WITHOUT = ("chunk_relevance", "groundedness", "relevance_to_query", "safety", "guideline_adherence")


@dataclass(frozen=True, slots=True)
class Rating:
    """`measured` is a number or a label, which neither passes nor fails a row."""

    status: Status | Literal["measured"]
    rationale: str = ""
    # A measure; for chunk relevance, the precision; for a local judge, its confidence.
    score: float | None = None
    label: str | None = None
    # Set where the judge did not run: the row expects nothing of it, or the agent left it nothing to judge.
    lacks: Literal["expectation", "evidence"] | None = None
    # For chunk relevance: one for each document of the retrieved context.
    chunks: list[Verdict] = field(default_factory=list)


@dataclass(frozen=True, slots=True, kw_only=True)
class Row:
    case: Case
    evidence: Evidence
    ratings: dict[str, Rating]
    overall: Rating
    root_cause: str | None = None

    @property
    def root_cause_rationale(self) -> str | None:
        return self.root_cause and self.ratings.get(self.root_cause, self.overall).rationale

    @property
    def unscored(self) -> list[str]:
        """The judges that had their inputs and gave no verdict."""
        return _unscored(self.ratings)


def row_to_json(row: Row) -> Json:
    return dict(msgspec.to_builtins(row))


def row_from_json(fields: Json) -> Row:
    return msgspec.convert(fields, Row)


def conclude(case: Case, evidence: Evidence, ratings: dict[str, Rating]) -> Row:
    overall, root_cause = _overall(case, evidence, ratings)
    return Row(case=case, evidence=evidence, ratings=ratings, overall=overall, root_cause=root_cause)


def _unscored(ratings: dict[str, Rating]) -> list[str]:
    return [name for name, r in ratings.items() if r.status in ("not_scored", "error") and not r.lacks]


def _overall(case: Case, evidence: Evidence, ratings: dict[str, Rating]) -> tuple[Rating, str | None]:
    if case.problem:
        return Rating("error", case.problem), BAD_ROW
    if evidence.error:
        return Rating("no", f"The agent failed: {evidence.error}"), AGENT_ERROR
    unscored = _unscored(ratings)
    note = f" Not scored: {', '.join(unscored)}." if unscored else ""

    def having(status: str) -> list[str]:
        return [name for name, rating in ratings.items() if rating.status == status]

    if failed := having("no"):
        order = _WITH_GROUND_TRUTH if case.expected_response or case.expected_facts else _WITHOUT
        cause = next((name for name in order if name in failed), failed[0])
        return Rating("no", f"Failed: {', '.join(failed)}.{note}"), cause
    if broken := having("error"):
        return Rating("error", f"{broken[0]}: {ratings[broken[0]].rationale.rstrip('.')}.{note}"), None
    # The local toxicity screen never passes a row, so its silence alone does not hold one back.
    if missing := next((name for name in unscored if name != "safety"), None):
        return Rating("not_scored", f"{missing}: {ratings[missing].rationale.rstrip('.')}.{note}"), None
    if passed := having("yes"):
        return Rating("yes", f"Passed: {', '.join(passed)}.{note}"), None
    return Rating("not_scored", f"No judge gave a verdict.{note}"), None
