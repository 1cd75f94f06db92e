"""How the server is asked to judge. It runs no user's code and calls no address that a user gives."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints

from roadstead.auth.principal import Principal
from roadstead.core.errors import bad_request
from roadstead.core.levels import Level
from roadstead.evaluation.local.models import LocalJudgesUnavailable, require_extra
from roadstead.evaluation.options import LOCAL
from roadstead.serving.services import Services

Rule = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000, pattern=r"^[^\x00]*$")
]
BuiltInJudge = Literal[
    "correctness",
    "groundedness",
    "relevance_to_query",
    "safety",
    "guideline_adherence",
    "chunk_relevance",
    "context_sufficiency",
    "document_recall",
    "citation_support",
    "expected_tools",
]
_WITHOUT_MODELS = {"document_recall", "expected_tools"}


class Judging(BaseModel, extra="forbid"):
    judge: str = Field(LOCAL, max_length=100, description="`local`, or the name of a model on this server.")
    metrics: list[BuiltInJudge] | None = Field(None, max_length=20, description="All, if left out.")
    guidelines: list[Rule] = Field([], max_length=50)

    def check(self, services: Services, user: Principal) -> None:
        if self.judge != LOCAL:
            user.require(Level.CAN_QUERY, services.fleet.endpoint(self.judge))
        elif self.guidelines:
            raise bad_request(
                "The local judges cannot follow guidelines. Name a model as the judge.", "judge"
            )
        elif not self.metrics or not set(self.metrics) <= _WITHOUT_MODELS:
            try:
                require_extra()
            except LocalJudgesUnavailable as error:
                raise bad_request(f"{error}, on the server. Or name a model as the judge.", "judge") from None
        if self.metrics == [] and not self.guidelines:
            raise bad_request("Pick at least one judge, or give a guideline.", "metrics")


class Monitoring(Judging):
    sample: float = Field(0.1, gt=0, le=1, description="The share of answered turns that is judged.")
