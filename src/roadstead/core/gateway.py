"""An endpoint's gateway controls, in the shape of Databricks' `ai_gateway`."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from roadstead.core.masking import Mask, Rule

Count = Annotated[int, Field(ge=0, le=10**12)]
Keyword = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
Keywords = Annotated[list[Keyword], Field(max_length=1000)]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class RateLimit(_Part):
    # A `user` limit with no principal holds for each caller that has no limit of their own.
    key: Literal["endpoint", "user", "user_group", "service_principal"] = "endpoint"
    principal: Annotated[str, Field(min_length=1, max_length=300)] | None = None
    calls: Count | None = None
    tokens: Count | None = None
    renewal_period: Literal["minute"] = "minute"

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.calls is None and self.tokens is None:
            raise ValueError("a limit needs `calls` or `tokens`")
        if self.key != "user" and (self.key == "endpoint") != (self.principal is None):
            raise ValueError(f"the key {self.key} {'takes no' if self.principal else 'needs a'} `principal`")
        return self


class PersonalData(_Part):
    behavior: Literal["NONE", "BLOCK", "MASK"] = "NONE"


class Guardrail(_Part):
    pii: PersonalData = PersonalData()
    # These block a turn.
    invalid_keywords: Keywords = []
    masked_keywords: Keywords = []
    # Databricks' own, which need a model of theirs.
    safety: Annotated[bool | None, Field(exclude=True)] = None
    valid_topics: Annotated[list[str] | None, Field(exclude=True)] = None

    @model_validator(mode="after")
    def _can_be_honoured(self) -> Self:
        if self.safety or self.valid_topics:
            raise ValueError(f"Roadstead has no `{'safety' if self.safety else 'valid_topics'}` guardrail")
        return self

    @property
    def rule(self) -> Rule:
        behavior = self.pii.behavior
        return Rule(behavior != "NONE", behavior == "BLOCK", self.masked_keywords, self.invalid_keywords)


class Guardrails(_Part):
    input: Guardrail = Guardrail()
    output: Guardrail = Guardrail()


class Gateway(_Part):
    rate_limits: Annotated[list[RateLimit], Field(max_length=200)] = []
    guardrails: Guardrails = Guardrails()

    @cached_property
    def input_mask(self) -> Mask | None:
        return Mask.of(self.guardrails.input.rule)

    @cached_property
    def output_mask(self) -> Mask | None:
        return Mask.of(self.guardrails.output.rule)

    @cached_property
    def storage_mask(self) -> Mask | None:
        """What is hidden in either direction is hidden in all that is stored."""
        return Mask.of(self.guardrails.input.rule, self.guardrails.output.rule)
