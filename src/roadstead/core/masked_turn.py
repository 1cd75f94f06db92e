"""Applies a mask to the parts of a turn: its request, its events and its spans."""

import dataclasses
from typing import Any

import msgspec

from roadstead.core.answer import Answer
from roadstead.core.items import Event, Json
from roadstead.core.jsonio import dumps, loads, parse_body
from roadstead.core.masked_seams import MaskedSeams
from roadstead.core.masking import Mask, MaskedText
from roadstead.core.outputs import CHANNELS
from roadstead.core.request import Request
from roadstead.core.traces import Spans, without_tokens

_CONTENT = ("input", "custom_inputs", "context", "params", "body")


def masked_request(mask: Mask, request: Request, body: bytes, found: set[str]) -> tuple[Request, bytes]:
    ids = {request.conversation_id, request.user_id, request.client_request_id}
    parts = {name: mask.json(getattr(request, name), found, ids) for name in _CONTENT}
    given = parse_body(body)
    masked = mask.json(given, found, ids)
    return dataclasses.replace(request, **parts), body if masked == given else dumps(masked)


def masked_answer(mask: Mask, answer: Answer, found: set[str]) -> Answer:
    parts = {name: mask.json(getattr(answer, name), found) for name in ("items", "custom_outputs", "fields")}
    return dataclasses.replace(answer, **parts, revised=mask.json(answer.revised, found))


class MaskedEvents:
    """For events that have been repaired, so a text's deltas are always followed by its done event."""

    def __init__(self, mask: Mask) -> None:
        self.mask = mask
        self.found: set[str] = set()
        self._seams = [MaskedSeams(channel, mask, self.found) for channel in CHANNELS]
        # By item, then by the kind and place of the text. With each is an event to send its rest in.
        self._texts: dict[str, dict[str, tuple[MaskedText, Event]]] = {}

    def masked(self, events: list[Event]) -> list[Event]:
        return [masked for event in events for masked in self._joined(self._masked(event))]

    def rest(self) -> list[Event]:
        events: list[Event] = []
        for seams in self._seams:
            events = seams.passed(events) + seams.rest()
        return events

    def _joined(self, events: list[Event]) -> list[Event]:
        for seams in self._seams:
            events = events and seams.passed(events)
        return events

    def _masked(self, event: Event) -> list[Event]:
        kind = event["type"]
        if isinstance(event.get("delta"), str):
            return self._delta(event)
        if kind == "response.output_text.annotation.added":
            # Its place in the masked text is known when the part is done, and that event has it.
            return []
        is_done = kind.endswith(".done")
        rests = self._rests(str(event.get("item_id")), kind.removesuffix("done")) if is_done else []
        return [*rests, self.mask.json(event, self.found)]

    def _delta(self, event: Event) -> list[Event]:
        texts = self._texts.setdefault(str(event.get("item_id")), {})
        if event["type"] not in texts:
            bare = {key: value for key, value in event.items() if key != "custom_outputs"}
            texts[event["type"]] = MaskedText(self.mask), self.mask.json({**bare, "delta": ""}, self.found)
        text, blank = texts[event["type"]]
        delta = text.add(event["delta"], self.found)
        if "custom_outputs" in event:
            blank = {**blank, "custom_outputs": self.mask.json(event["custom_outputs"], self.found)}
        return [{**blank, "delta": delta}] if delta or "custom_outputs" in event else []

    def _rests(self, item_id: str, stem: str) -> list[Event]:
        if (open_text := self._texts.get(item_id, {}).pop(f"{stem}delta", None)) is None:
            return []
        rest = open_text[0].rest(self.found)
        return [{**open_text[1], "delta": rest}] if rest else []


def masked_spans(mask: Mask, spans: Spans) -> Spans:
    children = [msgspec.Raw(dumps(_span(mask, loads(child)))) for child in spans.children]
    return Spans(_span(mask, spans.root), children, mask.json(spans.info, set()), spans.usage)


def _span(mask: Mask, span: Json) -> Json:
    span = without_tokens(span)
    attributes = {key: _attribute(mask, value) for key, value in span["attributes"].items()}
    worded = {key: span[key] for key in ("name", "status", "events")}
    return {**span, **mask.json(worded, set()), "attributes": attributes}


def _attribute(mask: Mask, value: Any) -> Any:
    try:
        return dumps(mask.json(loads(value), set())).decode()
    except (TypeError, ValueError, RecursionError):
        return mask.json(value, set())
