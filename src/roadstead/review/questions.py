"""What a queue asks about each turn, and which answers it takes."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from roadstead.core.errors import bad_request
from roadstead.review.ratings import LONGEST_TEXT
from roadstead.store.assessments import RATING, storable

MOST_FACTS = 50

Label = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(storable)]


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")

    # The name of the assessments that answer it.
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,100}$")]
    title: Label
    kind: Literal["pass_fail", "choice", "number", "text", "facts"]
    is_required: bool = True
    options: Annotated[list[Label], Field(max_length=20)] = []
    minimum: FiniteFloat = 1
    maximum: FiniteFloat = 5

    @model_validator(mode="after")
    def _can_be_answered(self) -> Self:
        if self.kind == "choice" and not 2 <= len(set(self.options)) == len(self.options):
            raise ValueError("a choice needs at least two options, all different")
        if self.minimum >= self.maximum or max(-self.minimum, self.maximum) > 1e12:
            raise ValueError("the minimum must be below the maximum, and both within ±1e12")
        return self

    def check(self, value: Any) -> None:
        if value is None and not self.is_required:
            return
        match self.kind:
            case "pass_fail":
                fits, wanted = value in ("positive", "negative"), "positive or negative"
            case "choice":
                fits, wanted = value in self.options, "one of its options"
            case "number":
                number = value if type(value) in (int, float) else math.nan
                fits = self.minimum <= number <= self.maximum
                wanted = f"a number from {self.minimum:g} to {self.maximum:g}"
            case "text":
                fits, wanted = _is_text(value), f"text of at most {LONGEST_TEXT} characters"
            case "facts":
                fits = isinstance(value, list) and 0 < len(value) <= MOST_FACTS and all(map(_is_text, value))
                wanted = f"1 to {MOST_FACTS} facts"
        if not fits:
            raise bad_request(f"“{self.title}” needs {wanted}.", self.name)


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip()) and len(value) <= LONGEST_TEXT


def _distinct(questions: list[Question]) -> list[Question]:
    if len({question.name for question in questions}) < len(questions):
        raise ValueError("two questions have the same name")
    return questions


Questions = Annotated[list[Question], Field(min_length=1, max_length=20), AfterValidator(_distinct)]

USUAL_QUESTIONS = [
    Question(name=RATING, title="Is the answer correct?", kind="pass_fail"),
    Question(name="expected_facts", title="What must a good answer say?", kind="facts", is_required=False),
    Question(name="comment", title="Anything else?", kind="text", is_required=False),
]
