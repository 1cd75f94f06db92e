"""Decides whether a text supports a claim: by its words where they settle it, and otherwise by a model."""

import re
from dataclasses import dataclass

from roadstead.evaluation.local.evidence import Evidence
from roadstead.evaluation.local.wording import Wording, wording

THRESHOLD = 0.5
_QUESTION_LENGTH = 300


@dataclass(frozen=True)
class Finding:
    """How well one claim is supported, from 0 to 1, and what is wrong with it if that is known."""

    claim: str
    score: float
    fault: str = ""

    @property
    def holds(self) -> bool:
        return self.score >= THRESHOLD


@dataclass(frozen=True)
class Probe:
    """A claim that the words leave open. `coverage` is the share of its words that the premise has."""

    claim: str
    premise: str
    hypothesis: str
    coverage: float
    kind: str = "statement"

    def finding(self, entailment: float, contradiction: float) -> Finding:
        if contradiction > 0.5:
            return Finding(self.claim, min(entailment, 1 - contradiction), "contradicted")
        return Finding(self.claim, (entailment + self.coverage) / 2 - 0.1)


Check = Finding | Probe


def check_statement(claim: str, evidence: Evidence, question: str) -> Check:
    said = wording(claim)
    asked = wording(question).offered
    for q in said.quantities:
        if q.is_exact and not evidence.has(q.sought) and asked.isdisjoint(q.sought):
            return Finding(claim, 0, f'"{q.text}" is not there')
    window = evidence.window(said)
    return Probe(claim, evidence.text(window), claim, evidence.coverage(said.sought, window))


def check_answer(claim: str, evidence: Evidence, question: str) -> Check:
    said = wording(claim)
    window = evidence.window(said)
    return Probe(
        claim,
        f"{question} {evidence.text(window)}",
        f"{question} {claim}",
        evidence.coverage(said.sought, window),
        "answer",
    )
