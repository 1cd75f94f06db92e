"""Finds the few sentences of a long text that bear on a claim."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from roadstead.evaluation.local.prose import Sentence
from roadstead.evaluation.local.wording import Wording, wording

_WINDOW = 600
_CANDIDATES = 40
_MAX_POSTINGS = 500


class Evidence:
    """The sentences of some passages, indexed by word, so that a claim costs the same however many there are."""

    def __init__(self, passages: Iterable[Sequence[Sentence]]) -> None:
        self.sentences: list[Sentence] = []
        self._passage: list[int] = []
        for number, passage in enumerate(dict.fromkeys(map(tuple, passages))):
            self.sentences += passage
            self._passage += [number] * len(passage)
        self.wordings = [wording(sentence.text) for sentence in self.sentences]
        self._terms = [found.offered for found in self.wordings]
        self._postings: dict[str, list[int]] = defaultdict(list)
        for position, sentence in enumerate(self.sentences):
            if sentence.heading:
                self._terms[position] |= wording(sentence.heading).offered
            for term in self._terms[position]:
                self._postings[term].append(position)
        self._length = sum(len(sentence.text) for sentence in self.sentences)

    def has(self, terms: Iterable[str]) -> bool:
        return any(term in self._postings for term in terms)

    def coverage(self, sought: Sequence[tuple[str, ...]], positions: Iterable[int] | None = None) -> float:
        """The share of the sought words and quantities that those sentences have, or else the whole text."""
        offered = (
            self._postings.keys() if positions is None else {t for p in positions for t in self._terms[p]}
        )
        return sum(not offered.isdisjoint(terms) for terms in sought) / len(sought) if sought else 0.0

    def window(
        self, claim: Wording, size: int = _WINDOW, topic: Wording | None = None
    ) -> tuple[list[int], str]:
        """Positions of the sentences to read for the claim, in order, and the text of the closest one.

        Words of the `topic` only choose between sentences that the claim's own words do not.
        """
        chosen = self._best(claim, size, topic) or [0]
        first = chosen[0]
        if self._length <= size:
            chosen = list(range(len(self.sentences)))
        elif first and self._passage[first - 1] == self._passage[first]:
            chosen.append(first - 1)  # The closest sentence may refer back to it.
        return sorted(set(chosen)), self.sentences[first].text

    def _best(self, claim: Wording, size: int, topic: Wording | None) -> list[int]:
        """Positions of the sentences that cover most of the claim in about `size` characters, best first."""
        shares = dict.fromkeys(topic.sought if topic else [], 0.1) | dict.fromkeys(claim.sought, 1.0)
        weights: dict[tuple[str, ...], float] = {}
        matches: dict[int, list[tuple[str, ...]]] = defaultdict(list)
        for terms, share in shares.items():
            postings = [self._postings.get(term, []) for term in terms]
            if count := sum(map(len, postings)):
                weights[terms] = share * math.log(1 + len(self.sentences) / count)
                for position in sorted({p for posting in postings for p in posting[:_MAX_POSTINGS]}):
                    matches[position].append(terms)

        def gain(position: int) -> float:
            return sum(weight for t, weight in weights.items() if not self._terms[position].isdisjoint(t))

        candidates = heapq.nlargest(
            _CANDIDATES, matches, key=lambda p: sum(map(weights.__getitem__, matches[p]))
        )
        chosen: list[int] = []
        while candidates and size > 0:
            position = max(candidates, key=gain)
            candidates.remove(position)
            chosen.append(position)
            size -= len(self.sentences[position].text)
            # Words that are covered count for less from now on, so the next sentence adds something.
            for terms in matches[position]:
                weights[terms] /= 4
        return chosen

    def text(self, positions: Iterable[int]) -> str:
        parts: dict[tuple[int, str], None] = {}
        for position in positions:
            sentence = self.sentences[position]
            for part in filter(None, (sentence.heading, sentence.text)):
                parts[self._passage[position], part if part[-1] in '.!?:"' else f"{part}."] = None
        return " ".join(part for _, part in parts)
