"""Feedback from other front ends: Databricks' feedback model, and MLflow's assessment routes."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field
from pydantic.alias_generators import to_snake
from sqlalchemy import Connection

from roadstead.core.errors import not_found
from roadstead.core.items import Json
from roadstead.review import rights
from roadstead.review.feedback import FeedbackRecord, MlflowAssessment, turn_id_of
from roadstead.server.review_dependencies import NOT_AUDITED, PathId, Rater, Rates, Reviewed, SmallBodyRoute
from roadstead.store import assessments
from roadstead.store.assessments import Assessment, Verdict, mlflow_form

router = APIRouter(tags=["feedback"], route_class=SmallBodyRoute)

_ASSESSMENTS = "/api/3.0/mlflow/traces/{trace_id}/assessments"


class FeedbackRecords(BaseModel):
    dataframe_records: Annotated[list[FeedbackRecord], Field(min_length=1, max_length=100)]


class AssessmentChange(BaseModel):
    assessment: MlflowAssessment
    update_mask: str = "feedback"


@router.post("/serving-endpoints/{name}/served-models/feedback/invocations", openapi_extra=NOT_AUDITED)
async def send_feedback(body: FeedbackRecords, endpoint: Reviewed, rater: Rates) -> Json:
    """Either every record is stored, or none."""

    def write(connection: Connection) -> Json:
        stored = []
        for record in body.dataframe_records:
            turn_id = turn_id_of(record.request_id)
            if rater.standing(connection, turn_id).endpoint.id != endpoint.id:
                raise rights.no_such_turn(turn_id)
            made = assessments.record(connection, turn_id, record.verdicts(rater.name))
            stored.append({"request_id": turn_id, "assessment_ids": [one.id for one in made]})
        return {"predictions": stored}

    return await rater.write(write)


@router.post(_ASSESSMENTS, openapi_extra=NOT_AUDITED)
async def create_assessment(trace_id: PathId, body: AssessmentChange, rater: Rates) -> Json:
    def write(connection: Connection) -> Json:
        rater.standing(connection, turn_id := turn_id_of(trace_id))
        return _recorded(connection, turn_id, body.assessment.verdict(rater.name))

    return await rater.write(write)


@router.get(_ASSESSMENTS + "/{assessment_id}")
async def get_assessment(trace_id: PathId, assessment_id: PathId, rater: Rates) -> Json:
    found = await rater.database.read(lambda connection: _own(connection, rater, trace_id, assessment_id))
    return {"assessment": mlflow_form(found)}


@router.patch(_ASSESSMENTS + "/{assessment_id}", openapi_extra=NOT_AUDITED)
async def update_assessment(
    trace_id: PathId, assessment_id: PathId, body: AssessmentChange, rater: Rates
) -> Json:
    paths = {to_snake(path.strip().partition(".")[0]) for path in body.update_mask.split(",")}

    def write(connection: Connection) -> Json:
        earlier = _own(connection, rater, trace_id, assessment_id)
        return _recorded(connection, earlier.turn_id, body.assessment.applied_to(earlier, paths))

    return await rater.write(write)


@router.delete(_ASSESSMENTS + "/{assessment_id}", openapi_extra=NOT_AUDITED)
async def delete_assessment(trace_id: PathId, assessment_id: PathId, rater: Rates) -> Json:
    def write(connection: Connection) -> Json:
        earlier = _own(connection, rater, trace_id, assessment_id)
        withdrawal = replace(earlier, value=None, comment=None, reasons=[], corrected_answer=None, error=None)
        assessments.record(connection, earlier.turn_id, [withdrawal])
        return {}

    return await rater.write(write)


def _recorded(connection: Connection, turn_id: str, verdict: Verdict) -> Json:
    return {"assessment": mlflow_form(assessments.record(connection, turn_id, [verdict])[0])}


def _own(connection: Connection, rater: Rater, trace_id: str, assessment_id: str) -> Assessment:
    rater.standing(connection, turn_id := turn_id_of(trace_id))
    if not (
        found := assessments.current(connection, turn_id=turn_id, id=assessment_id, source_id=rater.name)
    ):
        raise not_found(f"You have no assessment {assessment_id!r} on this trace.")
    return found[0]
