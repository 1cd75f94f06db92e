"""Finds personal data and keywords, and hides them: in a text, in JSON, and in a text that arrives in pieces."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from roadstead.core.personal_data import (
    AFTER_ESCAPE,
    KINDS,
    LETTER,
    LONGEST_SPACED,
    LONGEST_WORD,
    NOT_IN_ESCAPE,
    WORD_CHARACTER,
)

_KINDS = {kind.label: kind for kind in KINDS}
_IS_LETTER = re.compile(f"[{LETTER}]")
_BLOCKED, _MASKED = "BLOCKED", "MASKED"
# As far back as a pattern looks.
_CONTEXT = 6
# A search holds the interpreter, so a long text is searched a slice at a time.
_SLICE = 16_384
_FILE = re.compile(r"data:[\w/.+;=-]{0,200};base64,[A-Za-z0-9+/=]*+")
# A keyword such as "user" must not change what a message is.
_STRUCTURE = ("type", "role", "status", "object", "finish_reason", "model")
_NAME = re.compile(r"[a-z_.]{1,60}")
_IDS = ("conversation_id", "session_id", "thread_id", "user_id", "user", "client_request_id")
_SMALLEST_CARD = 2 * 10**13


@dataclass(frozen=True, slots=True)
class Rule:
    hides_personal_data: bool
    blocks_personal_data: bool
    masked_keywords: Sequence[str]
    blocked_keywords: Sequence[str]


class Mask:
    """Each method adds to `found`, in words for an error, what it hid that is to block the turn."""

    def __init__(self, patterns: dict[str, str], blocking: dict[str, str], reach: int) -> None:
        self._pattern = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in patterns.items()))
        self._blocking = blocking
        self.reach = reach

    @classmethod
    def of(cls, *rules: Rule) -> "Mask | None":
        blocked = [word for rule in rules for word in rule.blocked_keywords]
        masked = [word for rule in rules for word in rule.masked_keywords]
        patterns = {name: _any_of(words) for name, words in ((_BLOCKED, blocked), (_MASKED, masked)) if words}
        blocking = {_BLOCKED: "a word that is not allowed"}
        if any(rule.hides_personal_data for rule in rules):
            # First, so that a keyword inside an address does not leave the rest of it.
            patterns = {kind.label: kind.pattern for kind in KINDS} | patterns
        if any(rule.blocks_personal_data for rule in rules):
            blocking |= {kind.label: kind.words for kind in KINDS}
        longest = max((len(json.dumps(word)) + 8 * word.count(" ") for word in blocked + masked), default=0)
        return cls(patterns, blocking, max(longest, LONGEST_SPACED)) if patterns else None

    def candidates(self, text: str, start: int = 0) -> Iterator[re.Match[str]]:
        return self._pattern.finditer(text, start)

    def text(self, text: str, found: set[str]) -> str:
        if len(text) <= _SLICE:
            return self._pattern.sub(lambda match: self.replacement(match, found), text)
        growing = MaskedText(self)
        pieces = [growing.add(text[start : start + _SLICE], found) for start in range(0, len(text), _SLICE)]
        return "".join(pieces) + growing.rest(found)

    def replacement(self, match: re.Match[str], found: set[str]) -> str:
        name = match.lastgroup or ""
        if (kind := _KINDS.get(name)) and not kind.is_valid(match[0]):
            # Its check digits are wrong, but a number may end where another begins.
            head, gap, last = match[0].rpartition(" ")
            return self.text(head, found) + gap + last if head else match[0]
        if name in self._blocking:
            found.add(self._blocking[name])
        return f"[{name if kind else _MASKED}]"

    def json(self, value: Any, found: set[str], ids: Collection[str | None] = ()) -> Any:
        """A masked copy. `ids` stay where they name a user or a conversation, or all of those would be one."""
        if isinstance(value, str):
            return value if _FILE.fullmatch(value) else self.text(value, found)
        if isinstance(value, list):
            return [self.json(entry, found, ids) for entry in value]
        if isinstance(value, dict):
            return self._object(value, found, ids)
        if (
            type(value) is int
            and value >= _SMALLEST_CARD
            and (text := self.text(str(value), found))[0] == "["
        ):
            return text
        return value

    def _object(self, given: dict[str, Any], found: set[str], ids: Collection[str | None]) -> dict[str, Any]:
        masked: dict[str, Any] = {}
        for key, value in given.items():
            is_text = isinstance(value, str)
            if is_text and ((key in _STRUCTURE and _NAME.fullmatch(value)) or (key in _IDS and value in ids)):
                masked[key] = value
            elif key == "logprobs" and isinstance(value, list | dict):
                # They spell the text out, a token at a time.
                masked[key] = type(value)()
            else:
                name = key if _NAME.fullmatch(key) else self.text(key, found)
                masked[f"{name} {len(masked)}" if name in masked else name] = self.json(value, found, ids)
        if isinstance(text := given.get("text"), str) and text != masked["text"]:
            self._move_annotations(text, masked.get("annotations"))
        return masked

    def _move_annotations(self, text: str, annotations: object) -> None:
        notes = (
            [note for note in annotations if isinstance(note, dict)] if isinstance(annotations, list) else []
        )
        shifts = [(m.end(), len(self.replacement(m, set())) - len(m[0])) for m in self.candidates(text)]
        for note in notes:
            for key in ("start_index", "end_index", "index"):
                if type(place := note.get(key)) is int:
                    note[key] = place + sum(shift for end, shift in shifts if end <= place)


class MaskedText:
    """Gives out a growing text as soon as no later piece can make it part of something to hide."""

    def __init__(self, mask: Mask) -> None:
        self._mask = mask
        self._before = ""
        self._held = ""

    def add(self, piece: str, found: set[str]) -> str:
        self._held += piece
        text, start = self._before + self._held, len(self._before)
        cut = len(text) - self._mask.reach
        earliest = max(start, cut - LONGEST_WORD)
        while cut > earliest and WORD_CHARACTER.match(text, cut - 1):
            cut -= 1
        return self._give_out(cut, found) if cut > start else ""

    def rest(self, found: set[str]) -> str:
        return self._give_out(len(self._before) + len(self._held), found)

    def _give_out(self, cut: int, found: set[str]) -> str:
        text, done, pieces = self._before + self._held, len(self._before), []
        for match in self._mask.candidates(text, done):
            if match.end() > cut:
                cut = min(cut, match.start())
                break
            pieces += [text[done : match.start()], self._mask.replacement(match, found)]
            done = match.end()
        self._before, self._held = text[max(cut - _CONTEXT, 0) : cut], text[cut:]
        return "".join(pieces) + text[done:cut]


def _any_of(keywords: list[str]) -> str:
    """Whole words in any letter case, also as JSON escapes them."""
    spellings = {spelling for word in keywords for spelling in (word, json.dumps(word)[1:-1])}
    bounded, free = [], []
    for spelling in sorted(spellings, key=lambda text: (-len(text), text)):
        pattern = r"(?:\s|\\[nrt]){1,4}".join(map(re.escape, spelling.split()))
        ends_a_word = _IS_LETTER.match(spelling[-1]) and not re.search(r"\\u[0-9a-f]{4}$", spelling)
        pattern += f"(?![{LETTER}])" if ends_a_word else ""
        (bounded if _IS_LETTER.match(spelling) else free).append(pattern)
    words = [rf"(?:(?<![{LETTER}])|{AFTER_ESCAPE}){NOT_IN_ESCAPE}(?:{'|'.join(bounded)})"] if bounded else []
    return f"(?i:{'|'.join(words + free)})"
