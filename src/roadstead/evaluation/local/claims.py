"""The judges that check claims against a text: correctness, groundedness, sufficiency and citations."""

import re
from collections.abc import Sequence

from roadstead.evaluation.local.cases import CitationCase, CorrectnessCase, GroundednessCase, SufficiencyCase
from roadstead.evaluation.local.evidence import Evidence
from roadstead.evaluation.local.prose import Sentence, assertion, is_refusal, quote, sentences
from roadstead.evaluation.local.rounds import USE_A_MODEL, Judging, NotScored, require_english, require_size
from roadstead.evaluation.local.support import Check, Finding, check_answers, check_statement, settle
from roadstead.evaluation.verdict import Verdict

MAX_CLAIMS = 300
_NAMED_FAULTS = 3
_PHRASE_WORDS = 10
_YES_OR_NO = re.compile(r"(yes|no)(?: ?[,.!:;—–]| -|$) ?", re.IGNORECASE)
_VERB = re.compile(r"\S (?:is|are|was|were|has|have|can|cannot|must|will|do|does|did)(?:n't)?\b")


def correctness(case: CorrectnessCase) -> Judging[Verdict]:
    _require_expected(case, "response", [case.response])
    response = sentences(case.response)
    if not response:
        return Verdict("no", "The response is empty.", 0.0)
    # "I do not know whether it is Paris" names the answer without giving it. A refusal counts only where the
    # expected response is one too.
    expects_refusal = any(is_refusal(sentences(text)) for text in (*case.alternatives, *case.facts))
    if not expects_refusal:
        if is_refusal(response):
            expected = quote((*case.facts, *case.alternatives)[0])
            return Verdict("no", f"The response declines to answer, so does not give {expected}.", 0.0)
        response = [sentence for sentence in response if not is_refusal([sentence])]
    elif is_refusal(response) and not case.facts:
        return Verdict("yes", "The response declines to answer, as expected.", 1.0)
    return (yield from _holds_expected(case, "response", Evidence([response])))


def context_sufficiency(case: SufficiencyCase) -> Judging[Verdict]:
    _require_expected(case, "context", case.contexts)
    evidence = Evidence(map(sentences, case.contexts))
    if not evidence.sentences:
        return Verdict("no", "The context is empty.", 0.0)
    return (yield from _holds_expected(case, "context", evidence))


def groundedness(case: GroundednessCase) -> Judging[Verdict]:
    require_size(case.request, case.response, *case.contexts)
    require_english("response", case.response)
    require_english("context", *case.contexts)
    claims = [claim for claim, _ in _claims(sentences(case.response))]
    if not claims:
        raise NotScored("The response makes no statement that could be checked.")
    evidence = Evidence(map(sentences, case.contexts))
    if not evidence.sentences:
        raise NotScored("There is no context to check the response against.")
    findings = yield from settle([check_statement(claim, evidence, case.request) for claim in claims])
    return _verdict(findings, "The context supports every statement.", "The context does not support")


def citation_support(case: CitationCase) -> Judging[Verdict]:
    require_size(case.request, case.response, *case.passages.values())
    require_english("response", case.response)
    cited = [(claim, markers) for claim, markers in _claims(sentences(case.response)) if markers]
    if not cited:
        raise NotScored("No statement of the response has a citation.")
    used = {number for _, markers in cited for number in markers} & case.passages.keys()
    require_english("cited passage", *(case.passages[number] for number in sorted(used)))
    passages = {number: sentences(case.passages[number]) for number in used}
    checks: list[Check] = []
    for claim, markers in cited:
        if unknown := [number for number in markers if not passages.get(number)]:
            checks.append(Finding(claim, 0.0, f"there is no passage [{unknown[0]}]"))
        else:
            checks.append(check_statement(claim, Evidence(passages[n] for n in markers), case.request))
    findings = yield from settle(checks)
    return _verdict(findings, "Every citation supports its sentence.", "The cited passage does not support")


def _claims(text: Sequence[Sentence]) -> list[tuple[str, tuple[int, ...]]]:
    """Each statement, with its citation markers. A leading "Yes" or "No" is no statement without its question."""
    claims = []
    for sentence in text:
        if claim := _without_yes_or_no(assertion(sentence)):
            # "Knives" says nothing without the "You may bring:" above it.
            is_fragment = sentence.heading.endswith(":") and not _is_statement(claim)
            claims.append((f"{sentence.heading} {claim}" if is_fragment else claim, sentence.markers))
    if len(claims := list(dict.fromkeys(claims))) > MAX_CLAIMS:
        raise NotScored(
            f"The text has {len(claims):,} statements; the local judges check up to {MAX_CLAIMS}."
        )
    return claims


def _require_expected(case: CorrectnessCase | SufficiencyCase, part: str, texts: Sequence[str]) -> None:
    require_size(case.request, *texts, *case.alternatives, *case.facts)
    if not any(text.strip() for text in (*case.facts, *case.alternatives)):
        raise NotScored("There is no expected response and no expected fact.")
    require_english("request", case.request)
    require_english(part, *texts)
    require_english("expected fact", *filter(_is_statement, case.facts))
    if all(map(_is_statement, case.alternatives)):
        require_english("expected response", " ".join(case.alternatives))


def _holds_expected(
    case: CorrectnessCase | SufficiencyCase, part: str, evidence: Evidence
) -> Judging[Verdict]:
    is_reply = isinstance(case, CorrectnessCase)
    facts = [text for fact in case.facts if (text := sentences(fact))]
    options = [text for alternative in case.alternatives if (text := sentences(alternative))]
    phrases = [text[0].text for text in options if _is_phrase(text)]
    ways = [[check_answers(phrases, evidence, case.request)]] if phrases else []
    ways += filter(None, (_checks(t, evidence, case.request, is_reply) for t in options if not _is_phrase(t)))
    required = [_checks(text, evidence, case.request, is_reply) for text in facts]
    if (options and not ways) or not all(required):
        raise NotScored(f"The local judge cannot tell whether the {part} means yes or no. {USE_A_MODEL}")
    if not required and not ways:
        raise NotScored("What is expected has no statement that could be checked.")
    findings = yield from settle([check for checks in required for check in checks])
    findings += yield from _best_of(ways)
    return _verdict(findings, f"The {part} gives what was expected.", f"The {part} does not give")


def _best_of(ways: Sequence[Sequence[Check]]) -> Judging[list[Finding]]:
    """The findings of the first way that holds, or else of the one that comes closest."""
    outcomes = []
    for way in ways:
        outcomes.append((yield from settle(way)))
        if all(finding.holds for finding in outcomes[-1]):
            break
    return max(outcomes, key=lambda found: min(finding.score for finding in found), default=[])


def _checks(expected: Sequence[Sentence], evidence: Evidence, request: str, is_reply: bool) -> list[Check]:
    """All that one fact or expected response demands: nothing, if it is a bare yes or no that has no like."""
    if _is_phrase(expected):
        return [check_answers([expected[0].text], evidence, request)]
    checks: list[Check] = []
    wanted, given = (_YES_OR_NO.match(assertion(text[0])) for text in (expected, evidence.sentences))
    if is_reply and wanted and given:
        agrees = wanted[1].lower() == given[1].lower()
        checks.append(Finding(wanted[1], float(agrees), "" if agrees else f"it says {quote(given[1])}"))
    claims = [claim for claim, _ in _claims(expected)]
    if not claims and not wanted:
        claims = [sentence.text for sentence in expected[:MAX_CLAIMS]]
    return checks + [check_statement(claim, evidence, request, is_reply=is_reply) for claim in claims]


def _is_phrase(text: Sequence[Sentence]) -> bool:
    return len(text) == 1 and not _is_statement(text[0].text) and not _YES_OR_NO.match(text[0].text)


def _is_statement(text: str) -> bool:
    """Whether it reads as a sentence, rather than as a name, a figure or a phrase."""
    length = len(text.split())
    return length > _PHRASE_WORDS or bool(_VERB.search(text)) or (length > 2 and text.endswith("."))


def _without_yes_or_no(text: str) -> str:
    return text[match.end() :] if (match := _YES_OR_NO.match(text)) else text


def _verdict(findings: Sequence[Finding], success: str, failure: str) -> Verdict:
    score = min(finding.score for finding in findings)
    failed = [finding for finding in findings if not finding.holds]
    if not failed:
        return Verdict("yes", success, score)
    named = [quote(f.claim) + (f" ({f.fault})" if f.fault else "") for f in failed[:_NAMED_FAULTS]]
    more = f"; and {len(failed) - len(named)} more" if len(failed) > len(named) else ""
    return Verdict("no", f"{failure} {'; '.join(named)}{more}.", score)
