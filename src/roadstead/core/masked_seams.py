"""Hides, in a stream, what runs from one item or part into the next. Some agents make one of each token."""

from roadstead.core.items import Event
from roadstead.core.masking import Mask
from roadstead.core.outputs import CHANNELS, PART_FIELDS, Channel

_DELTAS = {f"{channel.event}.delta" for channel in CHANNELS}
# A text's item and part, by their numbers.
Place = tuple[int, int]


class MaskedSeams:
    """For events whose texts are each masked by themselves, so that a text's end comes only with its done event.

    It joins the texts of one channel. From a text's end on, all events wait: until a further text is well under
    way, or something begins that is neither a message nor reasoning.
    """

    def __init__(self, channel: Channel, mask: Mask, found: set[str]) -> None:
        self._channel = channel
        self._delta, self._done = f"{channel.event}.delta", f"{channel.event}.done"
        self._part_added, self._part_done = f"{channel.part_event}.added", f"{channel.part_event}.done"
        self._mask = mask
        self._found = found
        self._held: list[Event] = []
        self._held_lengths: dict[Place, int] = {}
        # What other channels have said since this one last did.
        self._length_elsewhere = 0
        self._open: set[Place] = set()
        self._sent: dict[Place, list[str]] = {}
        self._changed: set[Place] = set()

    def passed(self, events: list[Event]) -> list[Event]:
        """`events` are all that one event of the agent's has become."""
        passed: list[Event] = []
        ends_a_text = any(event["type"] == self._done for event in events)
        for event in events:
            self._held.append(event)
            if self._note(event):
                # No text runs on past it. But an open one has yet to give its end to those that wait.
                if not (self._open and self._held_lengths):
                    self._open.clear()
                    passed += self.rest()
            elif not ends_a_text and self._is_past_seams(event):
                passed += self.rest()
        return passed

    def _note(self, event: Event) -> bool:
        """Whether the event ends this channel's run of texts."""
        kind = event["type"]
        if kind == self._delta:
            self._open.add(place := self._place(event))
            self._held_lengths[place] = self._held_lengths.get(place, 0) + len(event["delta"])
            self._length_elsewhere = 0
        elif kind in _DELTAS:
            self._length_elsewhere += len(event["delta"])
            return self._length_elsewhere >= self._mask.reach
        elif kind in (self._part_added, self._part_done) and event["part"]["type"] == self._channel.part_type:
            if kind == self._part_added:
                self._open.add(self._place(event))
                self._length_elsewhere = 0
            else:
                self._open.discard(self._place(event))
        return kind == "response.output_item.added" and event["item"]["type"] not in PART_FIELDS

    def _is_past_seams(self, event: Event) -> bool:
        if event["type"] == self._delta and self._open == {place := self._place(event)}:
            return len(self._held_lengths) == 1 or self._held_lengths[place] >= self._mask.reach
        return not self._held_lengths

    def rest(self) -> list[Event]:
        events, self._held, self._held_lengths = self._held, [], {}
        deltas: dict[Place, list[Event]] = {}
        for event in events:
            if event["type"] == self._delta:
                deltas.setdefault(self._place(event), []).append(event)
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
        channel, kind = self._channel, event["type"]
        if kind == self._done:
            holders = {self._place(event): event}
        elif kind == self._part_done:
            holders = {self._place(event): event["part"]}
        elif kind == "response.output_item.done" and event["item"]["type"] == channel.item_type:
            parts = event["item"].get(channel.field) or ()
            holders = {(event["output_index"], number): part for number, part in enumerate(parts)}
        else:
            return
        for place in holders.keys() & self._changed:
            holders[place][channel.text_key] = "".join(self._sent[place])

    def _place(self, event: Event) -> Place:
        return event["output_index"], event[self._channel.index_key]
