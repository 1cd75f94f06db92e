"""Verdicts on turns, by people and by judges. An edit appends, so each verdict keeps its history.

Every write also puts the turn's current assessments on its stored trace. So whoever reads a trace, by any
route or through SQL, finds them there, and reading costs nothing extra.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

import msgspec
from sqlalchemy import Connection, func, insert, select, update

from roadstead.core.errors import bad_request, not_found
from roadstead.core.ids import now_ms, trace_id
from roadstead.core.items import Json, as_text, without_nulls
from roadstead.core.jsonio import dumps, loads
from roadstead.store.review_tables import assessments
from roadstead.store.tables import turn_bodies, turns
from roadstead.store.turns import UNSTORABLE

# Databricks' name for the rating of an answer, and of each of its sources.
RATING = "answer_correct"
MOST_PER_SOURCE = 500
_RATING_NAMES = (RATING, "user_feedback")
# Tells ours from those that the agent put on its own trace.
_ID_PREFIX = "ra-"


class SourceType(StrEnum):
    HUMAN = "human"
    LLM_JUDGE = "llm_judge"
    CODE = "code"


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict:
    """What a source says about a turn. With no value, words or error, it withdraws what was said before."""

    source_type: str = SourceType.HUMAN
    # The authenticated name, or a judge's. Whom a caller claims to speak for is only the label.
    source_id: str
    source_label: str | None = None
    name: str
    is_expectation: bool = False
    value: Any = None
    # A person's comment, or a judge's rationale.
    comment: str | None = None
    reasons: list[str] = field(default_factory=list)
    corrected_answer: str | None = None
    # For a verdict on one of the answer's sources: which, counted from 0. `step_id` is a span's id, in hex.
    position: int | None = None
    step_id: str | None = None
    queue_id: str | None = None
    # Why a judge gave no value.
    error: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)

    @property
    def is_withdrawal(self) -> bool:
        return self.value is None and not (
            self.comment or self.reasons or self.corrected_answer or self.error
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Assessment(Verdict):
    id: str
    turn_id: str
    created_at: int
    is_current: bool


def record(connection: Connection, turn_id: str, verdicts: Sequence[Verdict]) -> list[Assessment]:
    """Each replaces what its source last said under that name about the same thing."""
    facts = select(turns.c.endpoint_id, turns.c.version_id, turns.c.started_at.label("turn_started_at"))
    # The lock puts the writes of several nodes in one order.
    turn = connection.execute(facts.where(turns.c.id == turn_id).with_for_update()).mappings().first()
    if turn is None:
        raise not_found(f"There is no turn {turn_id[:80]!r}.")
    of_turn = (assessments.c.turn_id == turn_id) & assessments.c.is_current
    made = [_assessment(turn_id, verdict) for verdict in verdicts]
    for one in made:
        replaced = update(assessments).where(of_turn, assessments.c.id == one.id).values(is_current=False)
        if connection.execute(replaced).rowcount or one.is_current:
            connection.execute(insert(assessments).values(**asdict(one), **turn, rating=_rating(one)))
    for source_id in {one.source_id for one in made}:
        count = select(func.count()).where(of_turn, assessments.c.source_id == source_id)
        if connection.execute(count).scalar_one() > MOST_PER_SOURCE:
            raise bad_request(f"One source can give a turn at most {MOST_PER_SOURCE} assessments.")
    _update_trace(connection, turn_id)
    return made


def current(connection: Connection, *conditions: Any, **equal: Any) -> list[Assessment]:
    """For example `current(connection, turn_id=...)`."""
    return history(connection, assessments.c.is_current, *conditions, **equal)


def history(connection: Connection, *conditions: Any, **equal: Any) -> list[Assessment]:
    """Every edit, oldest first."""
    columns = [assessments.c[column.name] for column in fields(Assessment)]
    query = select(*columns).where(*conditions).filter_by(**equal).order_by(assessments.c.seq)
    return [Assessment(**row) for row in connection.execute(query).mappings()]


def with_assessments(trace: str, found: Sequence[Assessment]) -> str:
    """The trace's JSON with these as its assessments, beside any that the agent logged itself."""
    parts = msgspec.json.decode(trace, type=dict[str, msgspec.Raw])
    info = loads(parts["info"])
    listed = [
        entry
        for entry in info.get("assessments") or ()
        if not str(entry.get("assessment_id")).startswith(_ID_PREFIX)
    ]
    for one in found:
        listed.append(mlflow_form(one))
        if one.corrected_answer:
            listed.append(_correction(one))
    return dumps({**parts, "info": {**info, "assessments": listed}}).decode()


def mlflow_form(one: Assessment) -> Json:
    """As `mlflow.entities.Assessment.from_dictionary` and MLflow's REST client read it."""
    ours = {
        "roadstead.source_label": one.source_label,
        "roadstead.reasons": one.reasons or None,
        "roadstead.position": one.position,
        "roadstead.queue": one.queue_id,
    }
    feedback = {"value": one.value}
    if one.error:
        feedback["error"] = {"error_code": "ASSESSMENT_FAILED", "error_message": one.error}
    verdict = {"expectation": {"value": one.value}} if one.is_expectation else {"feedback": feedback}
    metadata = {**one.metadata, **{key: as_text(value) for key, value in without_nulls(ours).items()}}
    details = {"span_id": one.step_id, "rationale": one.comment, "metadata": metadata or None}
    return {**_heading(one, one.id, one.name), **verdict, **without_nulls(details)}


def _correction(one: Assessment) -> Json:
    heading = _heading(one, f"{one.id}-correction", "expected_response")
    return {**heading, "expectation": {"value": one.corrected_answer}}


def _heading(one: Assessment, assessment_id: str, name: str) -> Json:
    moment = datetime.fromtimestamp(one.created_at / 1000, UTC).isoformat(timespec="milliseconds")
    return {
        "assessment_id": assessment_id,
        "assessment_name": name,
        "trace_id": trace_id(one.turn_id),
        "source": {"source_type": one.source_type.upper(), "source_id": one.source_id},
        **dict.fromkeys(("create_time", "last_update_time"), moment.replace("+00:00", "Z")),
        "valid": True,
    }


def _assessment(turn_id: str, verdict: Verdict) -> Assessment:
    said = {column.name: storable(getattr(verdict, column.name)) for column in fields(Verdict)}
    subject = ("source_type", "source_id", "source_label", "name", "position", "step_id", "queue_id")
    digest = hashlib.sha256(dumps([turn_id, *(said[key] for key in subject)])).hexdigest()
    return Assessment(
        **said,
        id=_ID_PREFIX + digest[:32],
        turn_id=turn_id,
        created_at=now_ms(),
        is_current=not verdict.is_withdrawal,
    )


def storable(value: Any) -> Any:
    """One NUL inside a JSON column would make every query of the view fail on PostgreSQL."""
    if isinstance(value, str):
        return UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, list):
        return [storable(entry) for entry in value]
    if isinstance(value, dict):
        return {storable(key): storable(entry) for key, entry in value.items()}
    return value


def _rating(one: Assessment) -> str | None:
    is_on_the_answer = one.name in _RATING_NAMES and one.position is None and not one.is_expectation
    if not is_on_the_answer or one.source_type == SourceType.LLM_JUDGE:
        return None
    if isinstance(one.value, bool):
        return "positive" if one.value else "negative"
    return one.value if one.value in ("positive", "negative") else None


def _update_trace(connection: Connection, turn_id: str) -> None:
    this = turn_bodies.c.turn_id == turn_id
    if trace := connection.scalar(select(turn_bodies.c.trace).where(this)):
        assessed = with_assessments(trace, current(connection, turn_id=turn_id))
        connection.execute(update(turn_bodies).where(this).values(trace=assessed))
