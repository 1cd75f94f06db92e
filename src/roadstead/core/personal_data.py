"""The kinds of personal data that have a form of their own. Every pattern has a bounded length."""

import re
from collections.abc import Callable
from dataclasses import dataclass

# No match that holds a space is longer, with the characters after it that decide it.
LONGEST_SPACED = 48
LONGEST_WORD = 640
WORD_CHARACTER = re.compile(r"[\w.%+@\\-]")

# Text is often JSON, where an escape such as \n ends a word and must stay whole.
AFTER_ESCAPE = r"(?<=\\[nrt])|(?<=\\u[0-9a-fA-F]{4})"
NOT_IN_ESCAPE = r"(?!(?<=\\)[nrtu])"
# Scripts that put spaces between words. In the others a word may begin anywhere.
LETTER = r"0-9A-Za-z\u00c0-\u024f\u0370-\u052f"
_START = rf"(?:(?<![{LETTER}])(?<![0-9A-Fa-f][.-])|{AFTER_ESCAPE})"
_END = rf"(?![{LETTER}]|[.-]\d)"
_GAP = r"[ \u00a0\u202f-]"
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
    Kind("SSN", "a social security number", rf"{_START}(?!000|666|9)\d{{3}}-\d\d-\d{{4}}{_END}"),
    Kind(
        "PHONE",
        "a phone number",
        rf"{_START}(?:\+[1-9](?:[ .()\u00a0-]{{0,2}}\d){{7,14}}"
        rf"|(?:1[ .-])?(?:\(\d{{3}}\) ?|\d{{3}}[ .-])\d{{3}}[.-]\d{{4}}|\(\d{{3}}\) ?\d{{3}} \d{{4}}"
        rf"|0\d{{1,4}}[ -]\d{{3,4}}[ -]?\d{{3,4}}){_END}",
    ),
    Kind("IP", "an IP address", rf"{_START}{_OCTET}(?:\.{_OCTET}){{3}}{_END}"),
)
