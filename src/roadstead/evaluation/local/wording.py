"""The content words of a text, reduced so that forms of one word compare equal."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from roadstead.evaluation.local.quantities import Quantity, quantities

_FUNCTION_WORDS = """a an the and or but if then so as of in on at to for from by with about into onto than
    is are was were be been being am do does did has have had having will would can could may might shall should
    it its this that these those there here he she they them his her their him we us our you your
    who whom whose which what when where why how also too very just such s t d ll re ve m yes yeah"""
_IGNORED = frozenset(_FUNCTION_WORDS.split())
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_NUMERALS = {word: f"#{value}" for value, word in enumerate(_ORDINALS.split(), 1)} | {"one": "#1"}
_GUARD = re.compile(
    r"\b(?:not|no|non|never|none|neither|nor|cannot|without|false|untrue|incorrect(?:ly)?|wrong(?:ly)?|myth"
    r"|mistaken(?:ly)?|misconception|instead of|rather than|unlike|except|either|maybe|perhaps)\b|n't\b",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d_]+")


@dataclass(frozen=True)
class Wording:
    """`is_guarded` says that the text negates or hedges something."""

    stems: tuple[str, ...]
    quantities: tuple[Quantity, ...]
    is_guarded: bool

    @property
    def offered(self) -> set[str]:
        """The terms under which this text is found."""
        return {*self.stems, *(term for quantity in self.quantities for term in quantity.offered)}

    @property
    def sought(self) -> list[tuple[str, ...]]:
        """For each distinct word and quantity, the terms that match it."""
        return list(dict.fromkeys([*((stem,) for stem in self.stems), *(q.sought for q in self.quantities)]))

    def beyond(self, known: set[str]) -> list[tuple[str, ...]]:
        """What is sought apart from the known terms, or all of it if nothing else is left."""
        return [terms for terms in self.sought if known.isdisjoint(terms)] or self.sought


def wording(text: str) -> Wording:
    amounts = quantities(text)
    rest, start = [], 0
    for quantity in amounts:
        rest.append(text[start : quantity.start])
        start = quantity.start + len(quantity.text)
    every = words(" ".join([*rest, text[start:]]))
    content = [word for word in every if word.lower() not in _IGNORED] or ([] if amounts else every)
    return Wording(
        stems=tuple(map(_stem, content)),
        quantities=tuple(amounts),
        is_guarded=bool(_GUARD.search(text)),
    )


def words(text: str) -> list[str]:
    """The words, without their accents."""
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return _WORD.findall(text)


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    import snowballstemmer  # type: ignore[import-untyped,import-not-found,unused-ignore]

    word = word.lower()
    # A stemmer holds the word that it is working on, so threads cannot share one.
    return _NUMERALS.get(word) or str(snowballstemmer.stemmer("english").stemWord(word))
