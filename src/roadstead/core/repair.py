"""The state machine that turns what agents really emit into one valid stream and one answer.

What comes out holds these rules, whatever went in:
- every item is added once, under the next index and an id of its own, and is done once;
- parts and deltas stand between their item's two events;
- text is sent once: a done event adds only what its deltas left out;
- no event speaks of the response as a whole. The encoders write those, from the answer.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from roadstead.core.answer import Answer
from roadstead.core.errors import Code, RoadsteadError, nonsense
from roadstead.core.items import (
    REPLY_EVENT,
    Event,
    Item,
    Json,
    as_text,
    is_spoken,
    part_text,
    reasoning_id,
    responses_usage,
    split_content,
    text_of,
)
from roadstead.core.outputs import CHANNELS, REFUSAL, SUMMARY, TEXT, THOUGHT, Channel, Output
from roadstead.core.shapes import checked_parts, merge_custom_outputs, shaped, sum_usage

_DELTAS = {f"{channel.event}.delta": channel for channel in CHANNELS} | {"response.reasoning.delta": THOUGHT}
_TEXT_DONES = {f"{channel.event}.done": channel for channel in CHANNELS} | {
    "response.reasoning.done": THOUGHT
}
_REWRITTEN = {
    "response.created",
    "response.queued",
    "response.in_progress",
    "response.function_call_arguments.done",
    *(f"{channel.part_event}.{step}" for channel in CHANNELS for step in ("added", "done")),
}
_ID_PREFIXES = {"message": "msg", "function_call": "fc", "function_call_output": "fco", "reasoning": "rs"}
# A type is written into the stream's `event:` line, where a line break would start an event of its own.
_EVENT_TYPE = re.compile(r"[\w.:/-]{1,200}")


class Repair:
    def __init__(self, turn_id: str) -> None:
        # What the agent did wrong, as short words for `roadstead check`.
        self.faults: set[str] = set()
        self._id_stem = turn_id.replace("-", "")
        self._answer = Answer()
        self._events: list[Event] = []
        self._outputs: list[Output] = []
        self._by_id: dict[str, Output] = {}
        # By item type and the agent's id for it; under None, the latest of that type.
        self._known: dict[tuple[str, object], Output] = {}
        self._calls: dict[str, Output] = {}
        self._outputs_before_model_call = 0
        # If the last event was a plain delta: that event, what it became, and the text that it joined.
        self._last_delta: tuple[Event, Event, list[str]] | None = None

    def feed(self, events: list[Any]) -> None:
        """Raises at the first event that is an error or makes no sense; what came before it stands."""
        for event in events:
            # Nearly every event differs from the one before in its text alone, and so goes the same way.
            if self._last_delta and type(event) is dict and type(text := event.get("delta")) is str and text:
                given, made, chunks = self._last_delta
                given["delta"] = made["delta"] = text
                if event == given:
                    chunks.append(text)
                    self._events.append(made.copy())
                    continue
            try:
                self._feed(event)
            except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
                raise nonsense(f"{type(error).__name__}: {error}, in {event!r:.2000}") from error

    def take(self) -> list[Event]:
        events = self._events.copy()
        self._events.clear()
        return events

    def close(self, *, whole: bool = True) -> Answer:
        for output in self._outputs:
            if output.is_open:
                if whole:
                    self.faults.add("missing_done")
                output.close(None, "completed" if whole else "incomplete")
        self._answer.items = [output.item for output in self._outputs]
        self._answer.revised = [output.item for output in self._outputs if output.was_revised]
        return self._answer

    def _feed(self, event: Any) -> None:
        if type(event) is str:
            event = {"type": "response.output_text.delta", "delta": event}
        kind, emitted, self._last_delta = event.get("type"), len(self._events), None
        custom_outputs = event.pop("custom_outputs", None)
        if custom_outputs is not None:
            self._answer.custom_outputs = merge_custom_outputs(self._answer.custom_outputs, custom_outputs)
        if channel := _DELTAS.get(kind):
            if chunks := self._delta(channel, event):
                self._last_delta = event, self._events[-1].copy(), chunks
        elif kind is not None:
            _HANDLERS.get(kind, Repair._unknown)(self, event)
        elif custom_outputs is None:
            raise ValueError("the event has no type")
        if custom_outputs:
            if len(self._events) == emitted:
                self._events.append({"type": "response.in_progress"})
            self._events[-1]["custom_outputs"] = custom_outputs

    def _open(self, item_type: str, source_id: object) -> Output | None:
        output = self._known.get((item_type, source_id)) or self._find(item_type, source_id)
        return output if output and output.is_open else None

    def _find(self, item_type: str, source_id: object) -> Output | None:
        """An id may come as a number, or empty; items are known by the text that `shaped` makes of it."""
        return self._known.get((item_type, None if source_id in (None, "") else as_text(source_id)))

    def _add(self, item: Item) -> Output:
        kind, source_id, index = item["type"], item.get("id"), len(self._outputs)
        item_id = source_id
        if item_id in self._by_id:
            self.faults.add("repeated_id")
        if item_id is None or item_id in self._by_id:
            item_id = f"{_ID_PREFIXES.get(kind, 'item')}_{self._id_stem}_{index}"
        if kind == "function_call":
            item.setdefault("call_id", f"call_{self._id_stem}_{index}")
        output = Output({**item, "id": item_id}, index, self._events)
        self._by_id[item_id] = output
        self._outputs.append(output)
        self._known[kind, source_id] = self._known[kind, None] = output
        if kind == "function_call":
            self._calls[item["call_id"]] = output
        return output

    def _streaming(self, channel: Channel, source_id: Any) -> Output:
        kind = channel.item_type
        return self._open(kind, source_id) or self._add(shaped({"type": kind, "id": source_id})[0])

    def _delta(self, channel: Channel, event: Event) -> list[str] | None:
        text, source_id = event.get("delta"), event.get("item_id")
        if type(text) is str:
            if text:
                return self._streaming(channel, source_id).write(channel, text, event)
        elif text is not None:
            self._blocks(channel, source_id, text)
        return None

    def _blocks(self, channel: Channel, source_id: object, content: Any) -> None:
        """A delta that holds content parts instead of text."""
        parts, reasoning = split_content(content, "output_text")
        in_message = channel.item_type == "message"
        for block in reasoning:
            thought_id = reasoning_id(source_id) if in_message else source_id
            self._delta(SUMMARY, {"item_id": thought_id, "delta": block["text"]})
        for part in checked_parts(parts):
            if not in_message or is_spoken(part):
                part_channel = REFUSAL if in_message and part["type"] == "refusal" else channel
                self._delta(part_channel, {"item_id": source_id, "delta": part_text(part)})
                for annotation in part.get("annotations", ()) if in_message else ():
                    self._annotation({"item_id": source_id, "annotation": annotation})
            else:
                self._streaming(TEXT, source_id).attach(part)

    def _text_done(self, event: Event) -> None:
        channel = _TEXT_DONES[event["type"]]
        output = self._find(channel.item_type, event.get("item_id"))
        if output is None or (output.is_open and not output.has_streamed(channel.field)):
            self._delta(channel, {"item_id": event.get("item_id"), "delta": event.get(channel.text_key)})

    def _annotation(self, event: Event) -> None:
        annotation, source_id = dict(event["annotation"]), event.get("item_id")
        (self._find("message", source_id) or self._streaming(TEXT, source_id)).annotate(annotation)

    def _arguments(self, event: Event) -> None:
        # Without its `added` event a call has no name yet; its done event brings everything.
        if (output := self._open("function_call", event.get("item_id"))) and event.get("delta"):
            output.write_arguments("" + event["delta"])

    def _item_added(self, event: Event) -> None:
        for item in shaped(event["item"]):
            if item.get("id") and (output := self._continued(item)):
                attachments = {**output.item.get("attachments", {}), **item.get("attachments", {})}
                output.item = {**item, **output.item} | ({"attachments": attachments} if attachments else {})
            elif item["type"] != "function_call_output":
                self._add(item)

    def _item_done(self, event: Event) -> None:
        if event.get("item") is not None:
            for item in shaped(event["item"]):
                self._finish(item)
            return
        source_id = event.get("item_id")
        for output in (self._open("reasoning", reasoning_id(source_id)), self._open("message", source_id)):
            if output:
                output.close(None)

    def _finish(self, item: Item) -> None:
        if item["type"] == "function_call_output":
            item.setdefault("call_id", next(reversed(self._calls), f"call_{self._id_stem}"))
            if (call := self._calls.get(item["call_id"])) and call.is_open:
                call.close(None)
        output = self._continued(item)
        if output is None and item["type"] == "message":
            if self._was_just_said(item):
                self.faults.add("repeated_text")
                return
            output = self._streamed_under_another_id(item)
        (output or self._add(item)).close(item)

    def _continued(self, item: Item) -> Output | None:
        """The open item that `item` speaks of."""
        if item["type"] == "function_call" and "call_id" in item:
            # MLflow's own helper gives all the calls of one message the same id.
            call = self._calls.get(item["call_id"])
            return call if call and call.is_open else None
        return self._open(item["type"], item.get("id"))

    def _streamed_under_another_id(self, item: Item) -> Output | None:
        output = self._open("message", None)
        if output and output.is_start_of(text_of(item)):
            self.faults.add("done_under_another_id")
            return output
        return None

    def _was_just_said(self, item: Item) -> bool:
        """Whether `item` repeats the last message, or sums up deltas that each came under a new id."""
        if not self._outputs or not (text := text_of(item)):
            return False
        last = self._outputs[-1]
        if not last.is_open:
            return (
                "id" in item
                and self._known.get(("message", item["id"])) is last
                and text_of(last.item) == text
            )
        pieces = []
        for output in reversed(self._outputs):
            if not output.is_open or output.item["type"] != "message":
                break
            pieces.append(output.streamed())
        return len(pieces) > 1 and "".join(reversed(pieces)) == text

    def _unprefixed(self, event: Event) -> None:
        self.faults.add("unprefixed_event")
        if event["type"] == "output_item.done":
            self._item_done(event)
            return
        delta = event.get("delta")
        while isinstance(delta, dict):
            delta = delta.get("delta", delta.get("text"))
        self._delta(TEXT, {"item_id": event.get("item_id"), "delta": delta})

    def _model_call_ended(self, event: Event) -> None:
        """A forwarded end of one model call. Its other fields, such as the prompt, are not for the caller."""
        response, answer = event.get("response") or {}, self._answer
        was_silent = len(self._outputs) == self._outputs_before_model_call
        for item in _items(response.get("output")):
            if self._is_news(item, was_silent):
                self._finish(item)
        self._outputs_before_model_call = len(self._outputs)
        if response.get("usage"):
            answer.usage = sum_usage(answer.usage, responses_usage(response["usage"]))
        if response.get("custom_outputs") is not None:
            answer.custom_outputs = merge_custom_outputs(answer.custom_outputs, response["custom_outputs"])
        answer.finish_reason = _finish_reason(response)

    def _is_news(self, item: Item, was_silent: bool) -> bool:
        """Whether an item in a closing summary says more than the events before it did."""
        known = self._calls.get(item.get("call_id", "")) if item["type"] == "function_call" else None
        known = known or (self._known.get((item["type"], item["id"])) if "id" in item else None)
        if known is None:
            return was_silent or (item["type"] == "function_call" and "call_id" in item)
        if known.is_open or item.get("call_id") != known.item.get("call_id", item.get("call_id")):
            return True
        return was_silent and item["type"] == "message" and text_of(item) != text_of(known.item)

    def _reply(self, event: Event) -> None:
        reply, answer = event["reply"], self._answer
        if not isinstance(reply, dict):
            raise TypeError("the reply is not an object")
        if reply.get("error") or reply.get("status") == "failed":
            self._failure(reply)
        if event.get("whole") and "output" not in reply and "custom_outputs" not in reply:
            raise ValueError("the reply has neither `output` nor `custom_outputs`")
        for item in _items(reply.pop("output", None)):
            self._finish(item)
        if (custom_outputs := reply.pop("custom_outputs", None)) is not None:
            answer.custom_outputs = merge_custom_outputs(answer.custom_outputs, custom_outputs)
        if usage := reply.pop("usage", None):
            answer.usage = responses_usage(usage)
        answer.finish_reason = _finish_reason(reply) or answer.finish_reason
        reply.pop("finish_reason", None)
        answer.fields.update(reply)

    def _failure(self, event: Event) -> None:
        raise RoadsteadError(Code.AGENT_FAILED, "The agent reported an error.", detail=f"{event!r:.20000}")

    def _unknown(self, event: Event) -> None:
        if not _EVENT_TYPE.fullmatch(event["type"]):
            raise ValueError("the event's type is not a name")
        if output := self._by_id.get(event.get("item_id", "")):
            event["output_index"] = output.index
        self._events.append(event)


_HANDLERS: dict[str, Callable[[Repair, Event], None]] = {
    "response.output_item.added": Repair._item_added,
    "response.output_item.done": Repair._item_done,
    "response.output_text.annotation.added": Repair._annotation,
    "response.function_call_arguments.delta": Repair._arguments,
    "response.completed": Repair._model_call_ended,
    "response.incomplete": Repair._model_call_ended,
    "output_item.delta": Repair._unprefixed,
    "output_item.done": Repair._unprefixed,
    REPLY_EVENT: Repair._reply,
    **dict.fromkeys(("error", "response.error", "response.failed"), Repair._failure),
    **dict.fromkeys(_TEXT_DONES, Repair._text_done),
    **dict.fromkeys(_REWRITTEN, lambda repair, event: None),
}


def _items(output: Any) -> Iterator[Item]:
    if output is not None and not isinstance(output, list):
        raise TypeError("`output` is not a list")
    return (item for given in output or () for item in shaped(given))


def _finish_reason(reply: Json) -> str | None:
    if reply.get("status") == "incomplete":
        filtered = (reply.get("incomplete_details") or {}).get("reason") == "content_filter"
        return "content_filter" if filtered else "length"
    return None if reply.get("finish_reason") is None else str(reply["finish_reason"])
