"""The judges that check claims against a text: correctness, groundedness, sufficiency and citations."""

from collections.abc import Sequence

from roadstead.evaluation.local.cases import CitationCase, CorrectnessCase, GroundednessCase, SufficiencyCase
from roadstead.evaluation.local.evidence import Evidence
from roadstead.evaluation.local.prose import Sentence, assertion, is_refusal, quote, sentences
from roadstead.evaluation.local.rounds import Judging, NotScored, require_english, require_size
from roadstead.evaluation.local.support import Check, Finding, Probe, check_answer, check_statement
from roadstead.evaluation.verdict import Verdict

_NAMED_FAULTS = 3


def correctness(case: CorrectnessCase) -> Judging[Verdict]:
    return (yield from _holds_expected(case, "response", [case.response]))


def context_sufficiency(case: SufficiencyCase) -> Judging[Verdict]:
    return (yield from _holds_expected(case, "context", case.contexts))


def groundedness(case: GroundednessCase) -> Judging[Verdict]:
    require_size(case.request, case.response, *case.contexts)
    require_english("response", case.response)
    require_english("context", *case.contexts)
    evidence = Evidence(map(sentences, case.contexts))
    claims = [c for s in sentences(case.response) if (c := assertion(s))]
    if not claims or not evidence.sentences:
        raise NotScored("There is no statement or no context.")
    findings = yield from _settle([check_statement(c, evidence, case.request) for c in claims])
    return _verdict(findings, "The context supports every statement.", "The context does not support")


def citation_support(case: CitationCase) -> Judging[Verdict]:
    checks = [
        check_statement(
            s.text, Evidence(sentences(case.passages.get(n, "none")) for n in s.markers), case.request
        )
        for s in sentences(case.response)
        if s.markers
    ]
    if not checks:
        raise NotScored("The response cites nothing.")
    findings = yield from _settle(checks)
    return _verdict(findings, "Every citation supports its sentence.", "The cited passage does not support")


def _holds_expected(
    case: CorrectnessCase | SufficiencyCase, part: str, texts: Sequence[str]
) -> Judging[Verdict]:
    require_english("request", case.request)
    require_english(part, *texts)
    evidence = Evidence(map(sentences, texts))
    if not case.facts and not case.alternatives:
        raise NotScored("There is no expected response and no expected fact.")
    if not evidence.sentences:
        return Verdict("no", f"The {part} is empty.", 0.0)
    findings = yield from _settle([check_statement(f, evidence, case.request) for f in case.facts])
    if case.alternatives:
        options = yield from _settle([check_answer(f, evidence, case.request) for f in case.alternatives])
        findings.append(max(options, key=lambda f: f.score))
    return _verdict(findings, f"The {part} gives what was expected.", f"The {part} does not give")


def _settle(checks: Sequence[Check]) -> Judging[list[Finding]]:
    scores = iter((yield [(check.premise, check.hypothesis) for check in checks if isinstance(check, Probe)]))
    findings = []
    for check in checks:
        if isinstance(check, Probe):
            best = max(next(scores), key=lambda part: part["entailment"])
            findings.append(check.finding(best["entailment"], best["contradiction"]))
        else:
            findings.append(check)
    return findings


def _verdict(findings: Sequence[Finding], success: str, failure: str) -> Verdict:
    score = min(finding.score for finding in findings)
    failed = [finding for finding in findings if not finding.holds]
    if not failed:
        return Verdict("yes", success, score)
    named = [quote(f.claim) + (f" ({f.fault})" if f.fault else "") for f in failed[:_NAMED_FAULTS]]
    more = f"; and {len(failed) - len(named)} more" if len(failed) > len(named) else ""
    return Verdict("no", f"{failure} {'; '.join(named)}{more}.", score)
