"""A reviewer's own rating of an answer and of its sources."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from roadstead.store import assessments
from roadstead.store.assessments import RATING, Assessment, SourceType, Verdict

LONGEST_TEXT = 20_000
_HISTORY_SHOWN = 50

Words = Annotated[str, Field(max_length=LONGEST_TEXT)]


class Rating(BaseModel):
    """With nothing in it, it takes the earlier rating back."""

    model_config = ConfigDict(extra="forbid")

    value: Literal["positive", "negative", "i_dont_know"] | None
    reasons: Annotated[list[Annotated[str, Field(max_length=100)]], Field(max_length=20)] = []
    comment: Words = ""
    corrected_answer: Words = ""


class PastRating(Rating):
    created_at: int


class OwnRatings(BaseModel):
    rating: Rating
    # Oldest first, ending with the present one.
    history: list[PastRating]
    # Whether each source that they marked is relevant, by its position.
    sources: dict[int, bool]


def rate_answer(connection: Connection, turn_id: str, reviewer: str, rating: Rating) -> None:
    verdict = Verdict(
        source_id=reviewer,
        name=RATING,
        value=rating.value,
        reasons=rating.reasons,
        comment=rating.comment or None,
        corrected_answer=rating.corrected_answer or None,
    )
    assessments.record(connection, turn_id, [verdict])


def rate_source(
    connection: Connection, turn_id: str, reviewer: str, position: int, step: str | None, verdict: bool | None
) -> None:
    # Databricks' tables hold these as words.
    value = None if verdict is None else str(verdict).lower()
    mark = Verdict(source_id=reviewer, name=RATING, value=value, position=position, step_id=step)
    assessments.record(connection, turn_id, [mark])


def own_ratings(connection: Connection, turn_id: str, reviewer: str) -> OwnRatings:
    own = {"source_id": reviewer, "source_type": SourceType.HUMAN, "source_label": None}
    found = assessments.history(connection, turn_id=turn_id, name=RATING, queue_id=None, **own)
    edits = [_past(one) for one in found if one.position is None][-_HISTORY_SHOWN:]
    return OwnRatings(
        rating=Rating(**edits[-1].model_dump(exclude={"created_at"})) if edits else Rating(value=None),
        history=edits,
        sources={
            one.position: one.value == "true"
            for one in found
            if one.is_current and one.position is not None and one.value in ("true", "false")
        },
    )


def _past(one: Assessment) -> PastRating:
    # The other feedback routes take any value under this name.
    return PastRating(
        value=one.value if one.value in ("positive", "negative", "i_dont_know") else None,
        reasons=one.reasons,
        comment=one.comment or "",
        corrected_answer=one.corrected_answer or "",
        created_at=one.created_at,
    )
