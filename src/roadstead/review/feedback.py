"""The bodies of Databricks' feedback model and of MLflow's assessment routes, as verdicts."""

import re
import uuid
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from roadstead.core.errors import RoadsteadError, bad_request
from roadstead.core.jsonio import parse_body
from roadstead.review.ratings import Words
from roadstead.store.assessments import RATING, SourceType, Verdict

Name = Annotated[str, Field(min_length=1, max_length=250)]
SourceKind = Annotated[SourceType, BeforeValidator(lambda value: str(value).lower())]


def _unquoted(value: Any) -> Any:
    """Databricks' chat template sends the nested fields as JSON text."""
    try:
        return parse_body(value.encode()) if isinstance(value, str) else value
    except RoadsteadError:
        raise ValueError("it is text, but not JSON") from None


def turn_id_of(given: str) -> str:
    """A turn goes by its own id and by its trace's."""
    return str(uuid.UUID(given[3:])) if re.fullmatch("tr-[0-9a-f]{32}", given) else given


class NamedRating(BaseModel):
    value: str | bool | int | float | None = None
    rationale: Words | None = None


class PartFeedback(BaseModel):
    ratings: Annotated[dict[Name, NamedRating], Field(max_length=50)] | None = None
    free_text_comment: Words | None = None
    suggested_output: Words | None = None
    position: Annotated[int, Field(ge=0, le=10_000)] | None = None
    step_id: Name | None = None


class RecordSource(BaseModel):
    id: Annotated[str, Field(max_length=250, coerce_numbers_to_str=True)] | None = None
    type: SourceKind = SourceType.HUMAN


Parts = Annotated[Annotated[list[PartFeedback], Field(max_length=100)] | None, BeforeValidator(_unquoted)]


class FeedbackRecord(BaseModel):
    request_id: Name
    source: Annotated[RecordSource, BeforeValidator(_unquoted)] = RecordSource()
    text_assessments: Parts = None
    retrieval_assessments: Parts = None

    def verdicts(self, caller: str) -> list[Verdict]:
        label = _label(self.source.id, caller)
        base = Verdict(source_type=self.source.type, source_id=caller, source_label=label, name=RATING)
        found = [verdict for part in self.text_assessments or () for verdict in _verdicts(base, part)]
        for place, part in enumerate(self.retrieval_assessments or ()):
            position = place if part.position is None else part.position
            found += _verdicts(replace(base, position=position, step_id=part.step_id), part)
        if not found:
            raise bad_request("A record needs a rating, a comment or a suggested output.")
        return found


def _verdicts(base: Verdict, part: PartFeedback) -> list[Verdict]:
    has_words = part.free_text_comment or part.suggested_output
    # Under a name of its own, so that a comment sent later does not replace the rating.
    ratings = part.ratings or ({"comment": NamedRating()} if has_words else {})
    return [
        replace(
            base,
            name=name,
            value=rating.value,
            comment="\n\n".join(filter(None, [part.free_text_comment, rating.rationale])) or None,
            corrected_answer=part.suggested_output or None,
        )
        for name, rating in ratings.items()
    ]


class MlflowSource(BaseModel):
    source_type: SourceKind = SourceType.HUMAN
    source_id: Annotated[str, Field(max_length=250)] | None = None


class MlflowFailure(BaseModel):
    error_code: Name = "ASSESSMENT_FAILED"
    error_message: Words | None = None


class MlflowSerialized(BaseModel):
    value: Annotated[Any, BeforeValidator(_unquoted)]


class MlflowValue(BaseModel):
    value: Any = None
    error: MlflowFailure | None = None
    serialized_value: MlflowSerialized | None = None

    @model_validator(mode="after")
    def _unwrap(self) -> "MlflowValue":
        if self.serialized_value:
            self.value = self.serialized_value.value
        return self


class MlflowAssessment(BaseModel):
    assessment_name: Name | None = None
    source: MlflowSource = MlflowSource()
    feedback: MlflowValue | None = None
    expectation: MlflowValue | None = None
    rationale: Words | None = None
    span_id: Name | None = None
    metadata: Annotated[dict[Name, Words], Field(max_length=50)] = {}

    def verdict(self, caller: str) -> Verdict:
        if self.assessment_name is None:
            raise bad_request("`assessment.assessment_name` is missing.", "assessment.assessment_name")
        blank = Verdict(
            source_type=self.source.source_type,
            source_id=caller,
            source_label=_label(self.source.source_id, caller),
            name=self.assessment_name,
            step_id=self.span_id,
        )
        return self.applied_to(blank, {"feedback", "rationale", "metadata"})

    def applied_to(self, verdict: Verdict, paths: set[str]) -> Verdict:
        if others := paths - {"feedback", "expectation", "rationale", "metadata", "assessment_name"}:
            raise bad_request(f"`{min(others):.80}` of an assessment cannot be changed.", "update_mask")
        if "assessment_name" in paths and self.assessment_name != verdict.name:
            raise bad_request("An assessment cannot be renamed. Delete it and log another.", "update_mask")
        if paths & {"feedback", "expectation"}:
            if (given := self.feedback or self.expectation) is None or (self.feedback and self.expectation):
                raise bad_request("An assessment needs either `feedback` or `expectation`.", "assessment")
            if given.value is None and not (self.feedback and given.error):
                raise bad_request("An assessment needs a value.", "assessment")
            error = (given.error.error_message or given.error.error_code) if given.error else None
            verdict = replace(verdict, is_expectation=self.feedback is None, value=given.value, error=error)
        if "rationale" in paths:
            verdict = replace(verdict, comment=self.rationale)
        if "metadata" in paths:
            own = {key: value for key, value in self.metadata.items() if not key.startswith("roadstead.")}
            verdict = replace(verdict, metadata=own)
        return verdict


def _label(claimed: str | None, caller: str) -> str | None:
    return claimed if claimed and claimed != caller else None
