"""Decides whether a text supports a claim: by its words where they settle it, and otherwise by a model.

The more of the claim's words the text has, the less sure the model needs to be.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from roadstead.evaluation.local.evidence import Evidence
from roadstead.evaluation.local.models import ENTAILMENT_MODEL
from roadstead.evaluation.local.prose import quote, tidy
from roadstead.evaluation.local.rounds import Judging
from roadstead.evaluation.local.wording import Wording, wording, words

_STATEMENT_BAR = 1.2
_ANSWER_BAR = 0.75
_SURE = 0.9
_LIKELY = 0.5
_ANSWER_WINDOW = 200
_QUESTION_LENGTH = 300
_ASIDE = re.compile(r"(?<=\S) \([^()]*\)")
_INITIALS = re.compile(r"\b[A-Z]\.?[A-Z]")
_LIST = re.compile(r"\band\b|[&;]|,.*,", re.IGNORECASE)


@dataclass(frozen=True)
class Finding:
    """How well one claim is supported, from 0 to 1, and what is wrong with it if that is known."""

    claim: str
    score: float
    fault: str = ""

    @property
    def holds(self) -> bool:
        return self.score >= 0.5


@dataclass(frozen=True)
class Probe:
    """A claim that the words leave open. It holds if the entailment reaches `needed`, and is not denied."""

    claim: str
    premise: str
    hypothesis: str
    needed: float
    closest: str

    def finding(self, entailment: float, contradiction: float) -> Finding:
        if contradiction > _LIKELY:
            return Finding(self.claim, entailment, f"contradicted; the closest text is {quote(self.closest)}")
        return Finding(self.claim, min(1.0, 0.5 + (entailment - self.needed) / 2))


Check = Finding | Probe


def settle(checks: Sequence[Check]) -> Judging[list[Finding]]:
    probes = [check for check in checks if isinstance(check, Probe)]
    scores = yield ENTAILMENT_MODEL, [(probe.premise, probe.hypothesis) for probe in probes]
    findings = {}
    for probe, parts in zip(probes, scores, strict=True):
        best = max(parts, key=lambda part: part["entailment"])
        findings[probe] = probe.finding(best["entailment"], best["contradiction"])
    return [findings[check] if isinstance(check, Probe) else check for check in checks]


def check_statement(claim: str, evidence: Evidence, question: str, *, is_reply: bool = False) -> Check:
    """`is_reply` says that the evidence answers the question, so may be a fragment such as "Paris"."""
    said, asked = wording(claim), wording(question).offered
    if missing := _missing_quantity(said, evidence, asked):
        return Finding(claim, 0.0, f"{quote(missing)} is not there")
    window, closest = evidence.window(said)
    premise = evidence.text(window)
    if premise == claim:
        return Finding(claim, 1.0)
    if is_reply:
        needed = _LIKELY
        premise = _after(question, premise)
    else:
        needed = min(_SURE, _STATEMENT_BAR - evidence.coverage(said.sought, window))
    return Probe(claim, premise, claim, needed, closest)


def check_answers(answers: Sequence[str], evidence: Evidence, question: str) -> Check:
    """Checks the one of these names, figures or phrases that the evidence comes closest to giving."""
    asked = wording(question)
    options = [(answer, wording(_ASIDE.sub("", answer))) for answer in answers]
    given = [terms for found in evidence.wordings for terms in found.beyond(asked.offered)]

    def closeness(said: Wording) -> tuple[bool, float]:
        if _is_year_of(given, said):
            return True, 1.0
        sought = said.beyond(asked.offered)
        return not _missing_quantity(said, evidence, asked.offered), evidence.coverage(sought)

    answer, said = max(options, key=lambda option: closeness(option[1]))
    has_quantities, coverage = closeness(said)
    if not has_quantities:
        missing = _missing_quantity(said, evidence, asked.offered)
        return Finding(answer, 0.0, f"{quote(missing)} is not there")
    window, closest = evidence.window(said, _ANSWER_WINDOW, asked)
    is_doubted = _casts_doubt(wording(closest), said, asked)
    is_alone = len(evidence.sentences) == 1 and set(given) == set(said.beyond(asked.offered))
    if is_alone and not is_doubted and answer.lower() in closest.lower():
        return Finding(answer, 1.0)
    if not coverage and _is_absent_name(answer, evidence.text(window)):
        return Finding(answer, 0.0)
    is_partial = coverage < 1 and _LIST.search(answer)
    needed = _LIKELY if is_doubted or is_partial else min(_LIKELY, _ANSWER_BAR - coverage)
    hypothesis = f"The answer is {_ASIDE.sub('', answer).rstrip('.')}."
    return Probe(answer, _after(question, evidence.text(window)), hypothesis, needed, closest)


def _casts_doubt(sentence: Wording, answer: Wording, question: Wording) -> bool:
    """Whether the sentence might have the answer's words without giving that answer."""
    if sentence.is_guarded != answer.is_guarded:
        return True
    if answer.stems or any(q.dimension == "calendar" or q.is_year for q in answer.quantities):
        return False
    dimensions, known = {q.dimension for q in answer.quantities}, answer.offered | question.offered
    return any(
        q.dimension in dimensions and not q.is_year and q.key not in known for q in sentence.quantities
    )


def _is_year_of(given: Sequence[tuple[str, ...]], date: Wording) -> bool:
    """Whether all that was given is the date's year, as "1977" for "September 19, 1977"."""
    is_date = any(quantity.dimension == "calendar" for quantity in date.quantities)
    return is_date and any(given == [q.sought] for q in date.quantities if q.is_year)


def _is_absent_name(answer: str, text: str) -> bool:
    """Whether the answer is a name that the text does not have in any spelling, nor perhaps as initials."""
    name = words(answer)
    if not answer.istitle() or len(name) < 2 or _INITIALS.search(text):
        return False
    letters = " ".join(words(text)).lower()
    return not any(word[:4].lower() in letters for word in name)


def _missing_quantity(said: Wording, evidence: Evidence, asked: set[str]) -> str:
    absent = (q for q in said.quantities if not evidence.has(q.sought) and asked.isdisjoint(q.sought))
    return next((quantity.text for quantity in absent if quantity.is_exact), "")


def _after(question: str, reply: str) -> str:
    question = tidy(question).strip()[-_QUESTION_LENGTH:]
    return f"{question.rstrip('?.')}? {reply}" if question else reply
