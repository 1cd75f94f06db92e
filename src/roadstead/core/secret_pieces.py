"""Hides a secret that an agent streams in pieces, as a model does that has been talked into repeating one.

Events wait only from a word that starts as some secret does, until that word ends. How far the word goes on to
match makes no difference to the wait, or a caller could guess a secret one character at a time.
"""

import dataclasses
from bisect import bisect_right
from itertools import accumulate

from roadstead.core.answer import Answer
from roadstead.core.items import Event
from roadstead.core.jsonio import dumps, loads
from roadstead.core.secrecy import HIDDEN, OPENING_CHARS, Scrubber


class SecretPieces:
    """All of a turn's deltas count as one text, because some agents give each token an item of its own."""

    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber
        # The end of what has been sent: too little of a secret to matter, and enough to know it by.
        self._sent = ""
        self._held: list[Event] = []
        self._has_found_one = False

    def passed(self, events: list[Event]) -> list[Event]:
        events = self._held + events
        pieces = [self._sent, *[piece if type(piece := e.get("delta")) is str else "" for e in events]]
        text, count = "".join(pieces), len(events)
        if self._scrubber.openings.search(text):
            self._hide(pieces, events)
            text, ends = "".join(pieces), list(accumulate(map(len, pieces)))
            count = max(bisect_right(ends, self._scrubber.unfinished_from(text)) - 1, 0)
            text = text[: ends[count]]
        self._sent, self._held = text[1 - OPENING_CHARS :], events[count:]
        return self._whole(events[:count])

    def rest(self) -> list[Event]:
        events, self._held = self._held, []
        return self._whole(events)

    def answer(self, answer: Answer) -> Answer:
        joined = dumps([answer.items, answer.revised])
        if (scrubbed := self._scrubber.scrub(joined)) == joined:
            return answer
        items, revised = loads(scrubbed)
        return dataclasses.replace(answer, items=items, revised=revised)

    def _hide(self, pieces: list[str], events: list[Event]) -> None:
        """The label stands in the piece where the secret ends."""
        ends = list(accumulate(map(len, pieces)))
        starts = [0, *ends]
        for match in reversed(list(self._scrubber.secrets.finditer("".join(pieces)))):
            self._has_found_one = True
            first, last = max(bisect_right(ends, match.start()), 1), bisect_right(ends, match.end() - 1)
            for number in range(first, last + 1):
                piece, start = pieces[number], starts[number]
                rest = HIDDEN + piece[match.end() - start :] if number == last else ""
                if piece:
                    pieces[number] = piece[: max(match.start() - start, 0)] + rest
                    events[number - 1].update(delta=pieces[number], logprobs=[])

    def _whole(self, events: list[Event]) -> list[Event]:
        """The events that close a text repeat it in one piece."""
        return loads(self._scrubber.scrub(dumps(events))) if self._has_found_one else events
