"""Hides, in a stream, what runs from one message or part into the next. Some agents make one of each token."""

from roadstead.core.items import Event
from roadstead.core.masking import Mask

_DELTA, _DONE = "response.output_text.delta", "response.output_text.done"
# A text's item and part, by their numbers.
Place = tuple[int, int]


class MaskedSeams:
    """For events whose texts are each masked by themselves, so that a text's end comes only with its done event.

    From there on events wait, until the next text is well under way or something else than a message begins.
    """

    def __init__(self, mask: Mask, found: set[str]) -> None:
        self._mask = mask
        self._found = found
        self._held: list[Event] = []
        self._held_lengths: dict[Place, int] = {}
        self._open: set[Place] = set()
        self._sent: dict[Place, list[str]] = {}
        self._changed: set[Place] = set()

    def passed(self, events: list[Event]) -> list[Event]:
        """`events` are all that one event of the agent's has become."""
        passed: list[Event] = []
        ends_a_text = any(event["type"] == _DONE for event in events)
        for event in events:
            self._held.append(event)
            match event:
                case {"type": "response.content_part.added", "part": {"type": "output_text"}}:
                    self._open.add(_place(event))
                case {"type": "response.content_part.done"}:
                    self._open.discard(_place(event))
                case {"type": "response.output_text.delta", "delta": delta}:
                    self._open.add(place := _place(event))
                    self._held_lengths[place] = self._held_lengths.get(place, 0) + len(delta)
                case {"type": "response.output_item.added", "item": item} if item["type"] != "message":
                    # No text runs on past it. But an open one has yet to give its end to those that wait.
                    if not (self._open and self._held_lengths):
                        self._open.clear()
                        passed += self.rest()
            if not ends_a_text and self._is_past_seams(event):
                passed += self.rest()
        return passed

    def _is_past_seams(self, event: Event) -> bool:
        if event["type"] == _DELTA and self._open == {place := _place(event)}:
            return len(self._held_lengths) == 1 or self._held_lengths[place] >= self._mask.reach
        return not self._held_lengths

    def rest(self) -> list[Event]:
        events, self._held, self._held_lengths = self._held, [], {}
        deltas: dict[Place, list[Event]] = {}
        for event in events:
            if event["type"] == _DELTA:
                deltas.setdefault(_place(event), []).append(event)
        places = sorted(deltas)
        texts = ["".join(event["delta"] for event in deltas[place]) for place in places]
        masked = self._mask.across(texts, self._found) if len(texts) > 1 else texts
        for place, before, after in zip(places, texts, masked, strict=True):
            self._sent.setdefault(place, []).append(after)
            if after != before:
                self._changed.add(place)
                for number, event in enumerate(deltas[place]):
                    event["delta"] = "" if number else after
        for event in events if self._changed else ():
            self._amend(event)
        return events

    def _amend(self, event: Event) -> None:
        """The events that repeat a text must say what its deltas said."""
        match event["type"]:
            case "response.output_text.done":
                holders = {_place(event): event}
            case "response.content_part.done":
                holders = {_place(event): event["part"]}
            case "response.output_item.done" if event["item"]["type"] == "message":
                holders = {
                    (event["output_index"], n): part for n, part in enumerate(event["item"]["content"])
                }
            case _:
                return
        for place in holders.keys() & self._changed:
            holders[place]["text"] = "".join(self._sent[place])


def _place(event: Event) -> Place:
    return event["output_index"], event["content_index"]
