"""The kinds of personal data that have a form of their own. Every pattern has a bounded length."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

# No match that holds a space is longer, with the characters after it that decide it.
LONGEST_SPACED = 48
LONGEST_WORD = 640

# Text is often JSON, where an escape such as \n ends a word and must stay whole.
AFTER_ESCAPE = r"(?<=\\[nrt])|(?<=\\u[0-9a-fA-F]{4})"
NOT_IN_ESCAPE = r"(?!(?<=\\)[nrtu])"
# Scripts that put spaces between words. In the others a word may begin anywhere.
LETTER = r"0-9A-Za-z\u00c0-\u024f\u0370-\u052f"
WORD_CHARACTER = rf"[{LETTER}_.%+@\\-]"
# Not in the middle of a longer number, or of a UUID.
_START = rf"(?:(?<![{LETTER}])(?<!\d[.-])(?<![0-9A-Fa-f]{{4}}-)|{AFTER_ESCAPE})"
_END = rf"(?![{LETTER}]|[.-]\d)"
# Language models and word processors like the kinds that do not break.
_SPACES, _DASHES = r" \u00a0\u202f", r"\u2010-\u2013\-"
_GAP, _DASH, _DOT_OR_GAP = f"[{_SPACES}{_DASHES}]", f"[{_DASHES}]", f"[.{_SPACES}{_DASHES}]"
_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"


def _passes_luhn(text: str) -> bool:
    digits = [int(character) for character in reversed(text) if character.isdigit()]
    return sum(sum(divmod(digit * (1 + place % 2), 10)) for place, digit in enumerate(digits)) % 10 == 0


def _passes_mod_97(text: str) -> bool:
    code = "".join(filter(str.isalnum, text))
    return len(code) >= 15 and int("".join(str(int(c, 36)) for c in code[4:] + code[:4])) % 97 == 1


@dataclass(frozen=True, slots=True)
class Kind:
    label: str
    words: str
    pattern: str
    is_valid: Callable[[str], bool] = bool


KINDS = (
    Kind(
        "EMAIL",
        "an email address",
        rf"(?:(?<![{LETTER}_.%+-])|{AFTER_ESCAPE}){NOT_IN_ESCAPE}"
        rf"(?:[{LETTER}_.%+-]|\\u00[c-f][0-9a-f]){{1,64}}+@"
        rf"(?:[{LETTER}-]{{1,40}}\.){{1,5}}[A-Za-z]{{2,24}}",
    ),
    Kind(
        "IBAN",
        "a bank account number",
        rf"{_START}[A-Z]{{2}}\d\d(?:{_GAP}?[A-Z0-9]{{4}}){{2,7}}(?:{_GAP}?[A-Z0-9]{{1,3}})?{_END}",
        _passes_mod_97,
    ),
    Kind(
        "CARD",
        "a payment card number",
        rf"{_START}(?:[2-6]\d{{13,18}}|[2-6]\d{{3}}(?:{_GAP}\d{{4}}){{3}}|3\d{{3}}{_GAP}\d{{6}}{_GAP}\d{{4,5}}){_END}",
        _passes_luhn,
    ),
    Kind("SSN", "a social security number", rf"{_START}(?!000|666|9)\d{{3}}{_DASH}\d\d{_DASH}\d{{4}}{_END}"),
    Kind(
        "PHONE",
        "a phone number",
        rf"{_START}(?:\+[1-9](?:[.(){_SPACES}{_DASHES}]{{0,2}}\d){{7,14}}"
        rf"|(?:1{_DOT_OR_GAP})?(?:\(\d{{3}}\){_GAP}?|\d{{3}}{_DOT_OR_GAP})\d{{3}}{_DOT_OR_GAP}\d{{4}}"
        rf"|0\d{{1,4}}{_GAP}\d{{3,4}}{_GAP}?\d{{3,4}}){_END}",
    ),
    Kind(
        "IP",
        "an IP address",
        rf"(?:(?<![{LETTER}])(?<!\d\.)|{AFTER_ESCAPE}){_OCTET}(?:\.{_OCTET}){{3}}(?![{LETTER}]|\.\d)",
    ),
)

_IS_VALID = {kind.label: kind.is_valid for kind in KINDS}


def personal_data_in(text: str, start: int) -> Iterator[tuple[int, int, str]]:
    """Where each piece begins and ends, and its label."""
    pattern = _compiled()
    while candidate := pattern.search(text, start):
        match: re.Match[str] | None = candidate
        # Its check digits may be wrong only because another number or word stands after it, or before it.
        while match and not _IS_VALID[str(match.lastgroup)](match[0]):
            gap = text.rfind(" ", match.start(), match.end())
            match = pattern.match(text, match.start(), gap) if gap > 0 else None
        if match:
            yield match.start(), match.end(), str(match.lastgroup)
        start = match.end() if match else candidate.start() + 1


@cache
def _compiled() -> re.Pattern[str]:
    return re.compile("|".join(f"(?P<{kind.label}>{kind.pattern})" for kind in KINDS))
