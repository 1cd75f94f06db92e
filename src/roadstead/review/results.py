"""What reviewers have said, for the endpoint's managers."""

from collections import Counter, defaultdict
from statistics import fmean
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, func, select, true

from roadstead.core.items import Json
from roadstead.review import agreement, queues
from roadstead.review.questions import Question
from roadstead.review.queues import Queue
from roadstead.store.review_tables import assessments, review_items
from roadstead.store.tables import turn_bodies

_COMPARABLE = ("pass_fail", "choice", "number")


class QuestionResult(BaseModel):
    question: Question
    answers: int
    counts: dict[str, int]
    mean: float | None
    # The share of equal pairs of answers, and Krippendorff's alpha.
    agreement: float | None
    alpha: float | None


class ItemResult(BaseModel):
    turn_id: str
    question: str
    # By reviewer, then by the question's name.
    answers: dict[str, Json]
    is_disputed: bool


class QueueResults(BaseModel):
    questions: list[QuestionResult]
    # How many turns each reviewer has answered.
    progress: dict[str, int]
    items: list[ItemResult]


class RecentRating(BaseModel):
    turn_id: str
    question: str | None
    source_id: str
    source_label: str | None
    rating: str
    reasons: list[str]
    comment: str | None
    corrected_answer: str | None
    created_at: int


class RecentRatings(BaseModel):
    positive: int
    negative: int
    latest: list[RecentRating]


def recent_ratings(connection: Connection, endpoint_id: str, limit: int) -> RecentRatings:
    rated = (
        assessments.c.endpoint_id == endpoint_id,
        assessments.c.is_current == true(),
        assessments.c.rating.is_not(None),
    )
    totals = select(assessments.c.rating, func.count()).where(*rated).group_by(assessments.c.rating)
    counts = {"positive": 0, "negative": 0} | {row[0]: row[1] for row in connection.execute(totals)}
    newest = select(assessments.c.seq).where(*rated).order_by(assessments.c.seq.desc()).limit(limit)
    latest = (
        select(assessments, func.substr(turn_bodies.c.question, 1, 200).label("question"))
        .join(turn_bodies, turn_bodies.c.turn_id == assessments.c.turn_id)
        .where(assessments.c.seq.in_(newest))
        .order_by(assessments.c.seq.desc())
    )
    return RecentRatings(
        **counts, latest=[RecentRating(**row) for row in connection.execute(latest).mappings()]
    )


def results_of(connection: Connection, queue: Queue) -> QueueResults:
    given: defaultdict[str, defaultdict[str, Json]] = defaultdict(lambda: defaultdict(dict))
    answers = select(*assessments.c["turn_id", "source_id", "name", "value"])
    for row in connection.execute(answers.filter_by(queue_id=queue.id, is_current=True)):
        given[row.turn_id][row.source_id][row.name] = row.value
    asked = (
        select(review_items.c.turn_id, func.substr(turn_bodies.c.question, 1, 200))
        .join(turn_bodies, turn_bodies.c.turn_id == review_items.c.turn_id)
        .where(review_items.c.queue_id == queue.id)
        .order_by(review_items.c.place)
    )
    comparable = [question for question in queue.questions if question.kind in _COMPARABLE]
    items = [
        ItemResult(
            turn_id=turn_id,
            question=text or "",
            answers=given[turn_id],
            is_disputed=any(len(set(_unit(given[turn_id], question))) > 1 for question in comparable),
        )
        for turn_id, text in connection.execute(asked)
    ]
    done = Counter(reviewer for item in items for reviewer in item.answers)
    return QueueResults(
        questions=[_summary(question, items) for question in queue.questions],
        progress=dict.fromkeys(queues.assignees(connection, queue), 0) | done,
        items=items,
    )


def _unit(by_reviewer: dict[str, Json], question: Question) -> list[Any]:
    return [answers[question.name] for answers in by_reviewer.values() if question.name in answers]


def _summary(question: Question, items: list[ItemResult]) -> QuestionResult:
    units = [_unit(item.answers, question) for item in items]
    values = [value for unit in units for value in unit]
    is_numeric, is_comparable = question.kind == "number", question.kind in _COMPARABLE
    counts = sorted(Counter(values).items()) if is_comparable else []
    return QuestionResult(
        question=question,
        answers=len(values),
        counts={f"{value:.15g}" if is_numeric else value: count for value, count in counts},
        mean=fmean(values) if is_numeric and values else None,
        agreement=agreement.equal_share(units) if is_comparable else None,
        alpha=agreement.alpha(units, is_numeric=is_numeric) if is_comparable else None,
    )
