"""Finds personal data and keywords, and hides them: in a text, in JSON, and in a text that arrives in pieces."""

import json
import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from roadstead.core.personal_data import (
    AFTER_ESCAPE,
    KINDS,
    LETTER,
    LONGEST_SPACED,
    LONGEST_WORD,
    NOT_IN_ESCAPE,
    WORD_CHARACTER,
    personal_data_in,
)

_IS_LETTER = re.compile(f"[{LETTER}]")
_WORD = re.compile(f"{WORD_CHARACTER}*")
_BLOCKED, _MASKED = "BLOCKED", "MASKED"
_LABELS = {name: f"[{name}]" for name in (_MASKED, *(kind.label for kind in KINDS))} | {_BLOCKED: "[MASKED]"}
# Between the words of a phrase: enough for a line break and its indent.
_WIDEST_GAP = 12
# As far back as a pattern looks.
_CONTEXT = 6
# A search holds the interpreter, so a long text is searched a slice at a time.
_SLICE = 16_384
_FILE = re.compile(r"data:[\w/.+;=-]{0,200};base64,[A-Za-z0-9+/=]*+")
# A keyword such as "user" must not change what a message is.
_STRUCTURE = ("type", "role", "status", "object", "finish_reason", "model")
_NAME = re.compile(r"[a-z_.]{1,60}")
_IDS = ("conversation_id", "session_id", "thread_id", "user_id", "user", "client_request_id")
# Bytes as base64, which a chance match would spoil.
_ENCODED = ("embedding", "encrypted_content", "signature", "data", "file_data", "result")
_BASE64 = re.compile(r"(?=[^A-Za-z]*+[A-Za-z])[A-Za-z0-9+/_-]{200,}+={0,2}")
_SMALLEST_CARD = 2 * 10**13


@dataclass(frozen=True, slots=True)
class Rule:
    hides_personal_data: bool
    blocks_personal_data: bool
    masked_keywords: Sequence[str]
    blocked_keywords: Sequence[str]


@dataclass(slots=True)
class Match:
    start: int
    end: int
    # Several, where they overlap. The first gives the label.
    names: list[str]


class Mask:
    """Each method adds to `found`, in words for an error, what it hid that is to block the turn."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        blocked = [word for rule in rules for word in rule.blocked_keywords if word.split()]
        masked = [word for rule in rules for word in rule.masked_keywords if word.split()]
        lists = {_BLOCKED: blocked, _MASKED: masked}
        self._keywords = {name: re.compile(_any_of(words)) for name, words in lists.items() if words}
        self._hides_personal_data = any(rule.hides_personal_data for rule in rules)
        self._blocking = {_BLOCKED: "a word that is not allowed"}
        if any(rule.blocks_personal_data for rule in rules):
            self._blocking |= {kind.label: kind.words for kind in KINDS}
        lengths = (len(json.dumps(w)) + 2 * _WIDEST_GAP * (len(w.split()) - 1) for w in blocked + masked)
        self.reach = max([LONGEST_SPACED, *lengths])

    @classmethod
    def of(cls, *rules: Rule) -> "Mask | None":
        mask = cls(rules)
        return mask if mask._keywords or mask._hides_personal_data else None

    def matches(self, text: str, start: int = 0) -> list[Match]:
        """Each list is searched by itself, so that a masked word cannot cover up a blocked one."""
        places = list(personal_data_in(text, start)) if self._hides_personal_data else []
        for name, pattern in self._keywords.items():
            spans = (match.span() for match in pattern.finditer(text, start))
            # A stored history has been masked before, and the keyword "card" is not in "[CARD]".
            places += [(a, b, name) for a, b in spans if text[a - 1 : b + 1] not in _LABELS.values()]
        matches: list[Match] = []
        for begin, end, name in sorted(places, key=lambda place: (place[0], -place[1])):
            if matches and begin < matches[-1].end:
                matches[-1].end = max(matches[-1].end, end)
                matches[-1].names.append(name)
            else:
                matches.append(Match(begin, end, [name]))
        return matches

    def text(self, text: str, found: set[str]) -> str:
        if len(text) <= _SLICE:
            return self.replaced(text, self.matches(text), found)
        growing = MaskedText(self)
        pieces = [growing.add(text[start : start + _SLICE], found) for start in range(0, len(text), _SLICE)]
        return "".join(pieces) + growing.rest(found)

    def replaced(self, text: str, matches: list[Match], found: set[str], start: int = 0) -> str:
        pieces = []
        for match in matches:
            pieces += [text[start : match.start], self._label(match, found)]
            start = match.end
        return "".join(pieces) + text[start:]

    def across(self, texts: list[str], found: set[str]) -> list[str]:
        """Hides what runs from one text into the next. The label stands where the match began."""
        whole, ends = "".join(texts), list(accumulate(map(len, texts)))
        kept: list[list[str]] = [[] for _ in texts]
        done = 0

        def keep(until: int) -> None:
            place = done
            while place < until:
                number = bisect_right(ends, place)
                kept[number].append(whole[place : min(until, ends[number])])
                place = ends[number]

        for match in self.matches(whole):
            if match.end > ends[first := bisect_right(ends, match.start)]:
                keep(match.start)
                kept[first].append(self._label(match, found))
                done = match.end
        keep(len(whole))
        return list(map("".join, kept))

    def _label(self, match: Match, found: set[str]) -> str:
        found.update(self._blocking[name] for name in match.names if name in self._blocking)
        return _LABELS[match.names[0]]

    def json(self, value: Any, found: set[str], ids: Collection[str | None] = ()) -> Any:
        """A masked copy. `ids` stay where they name a user or a conversation, or all of those would be one."""
        if isinstance(value, str):
            return value if _FILE.fullmatch(value) else self.text(value, found)
        if isinstance(value, list):
            entries = [self.json(entry, found, ids) for entry in value]
            self._join_texts(entries, found)
            return entries
        if isinstance(value, dict):
            return self._object(value, found, ids)
        if (
            type(value) is int
            and value >= _SMALLEST_CARD
            and (text := self.text(str(value), found))[0] == "["
        ):
            return text
        return value

    def _join_texts(self, entries: list[Any], found: set[str]) -> None:
        """Some agents make an item, or a part, of each token. What is said and what is thought are read apart."""
        runs: dict[str, list[tuple[dict[str, Any], str]]] = {}
        for entry in [*entries, None]:
            if isinstance(entry, dict) and (
                entry.get("role") == "assistant" or entry.get("type") == "reasoning"
            ):
                for channel, holder, key in _texts_in(entry):
                    runs.setdefault(channel, []).append((holder, key))
            elif runs:
                for run in (run for run in runs.values() if run[1:]):
                    texts = self.across([holder[key] for holder, key in run], found)
                    for (holder, key), text in zip(run, texts, strict=True):
                        holder[key] = text
                runs = {}

    def _object(self, given: dict[str, Any], found: set[str], ids: Collection[str | None]) -> dict[str, Any]:
        masked: dict[str, Any] = {}
        for key, value in given.items():
            if isinstance(value, str) and (
                (key in _STRUCTURE and _NAME.fullmatch(value))
                or (key in _IDS and value in ids)
                or (key in _ENCODED and _BASE64.fullmatch(value))
            ):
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
        matches = self.matches(text) if notes else []
        ends = [match.end for match in matches]
        shifts = [0, *accumulate(len(self._label(m, set())) - (m.end - m.start) for m in matches)]
        for note in notes:
            for key in ("start_index", "end_index", "index"):
                if type(place := note.get(key)) is int:
                    note[key] = place + shifts[bisect_right(ends, place)]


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
        if cut > start and (word := _WORD.match(text[max(start, cut - LONGEST_WORD) : cut][::-1])):
            cut -= word.end()
        return self._give_out(cut, found) if cut > start else ""

    def rest(self, found: set[str]) -> str:
        return self._give_out(len(self._before) + len(self._held), found)

    def _give_out(self, cut: int, found: set[str]) -> str:
        text, start = self._before + self._held, len(self._before)
        matches = self._mask.matches(text, start)
        cut = min([cut, *(match.start for match in matches if match.end > cut)])
        self._before, self._held = text[max(cut - _CONTEXT, 0) : cut], text[cut:]
        return self._mask.replaced(text[:cut], [m for m in matches if m.end <= cut], found, start)


def _texts_in(entry: dict[str, Any], kind: str = "message") -> Iterator[tuple[str, dict[str, Any], str]]:
    """The channel, holder and key of each text in a message or in reasoning, which a message may hold too."""
    kind = "reasoning" if entry.get("type") == "reasoning" else kind
    for key in ("content", "summary", "text", "refusal", "reasoning_content"):
        value = entry.get(key)
        if isinstance(value, str):
            yield kind if key in ("content", "text") else key, entry, key
        elif isinstance(value, list):
            for part in (part for part in value if isinstance(part, dict)):
                yield from _texts_in(part, key if key == "summary" else kind)


def _any_of(keywords: list[str]) -> str:
    """Whole words in any letter case, also as JSON escapes them."""
    spellings = {spelling for word in keywords for spelling in (word, json.dumps(word)[1:-1])}
    # By their first character, so that a place in the text is not tried against every keyword.
    bounded: dict[str, list[str]] = {}
    free: dict[str, list[str]] = {}
    for spelling in sorted(map(str.strip, spellings), key=lambda text: (-len(text), text)):
        first, lower = spelling[0], spelling[0].lower()
        pattern = rf"(?:\s|\\[nrt]){{1,{_WIDEST_GAP}}}".join(map(re.escape, spelling.split()))
        ends_a_word = _IS_LETTER.match(spelling[-1]) and not re.search(r"\\u[0-9a-f]{4}$", spelling)
        pattern += f"(?![{LETTER}])" if ends_a_word else ""
        rests = (bounded if _IS_LETTER.match(first) else free).setdefault(
            re.escape(lower if len(lower) == 1 else first), []
        )
        rests.append(pattern.removeprefix(re.escape(first)))
    starts = ((rf"(?:(?<![{LETTER}])|{AFTER_ESCAPE}){NOT_IN_ESCAPE}", bounded), ("", free))
    choices = [f"(?=[{''.join(words)}]){start}(?:{_branches(words)})" for start, words in starts if words]
    return f"(?i:{'|'.join(choices)})"


def _branches(words: dict[str, list[str]]) -> str:
    return "|".join(f"{first}(?:{'|'.join(rests)})" for first, rests in words.items())
