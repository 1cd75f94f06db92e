"""One output item on its way out: announced, streamed part by part, and closed, in the order clients need."""

from dataclasses import dataclass, field

from roadstead.core.items import Event, Item, Json, is_spoken, part_text


@dataclass(frozen=True, slots=True)
class Channel:
    """A kind of text that can be streamed, and the names that the Responses format has for it."""

    item_type: str
    field: str
    part_type: str
    event: str
    part_event: str = "response.content_part"
    index_key: str = "content_index"
    text_key: str = "text"


TEXT = Channel("message", "content", "output_text", "response.output_text")
REFUSAL = Channel("message", "content", "refusal", "response.refusal", text_key="refusal")
THOUGHT = Channel("reasoning", "content", "reasoning_text", "response.reasoning_text")
SUMMARY = Channel(
    "reasoning",
    "summary",
    "summary_text",
    "response.reasoning_summary_text",
    "response.reasoning_summary_part",
    "summary_index",
)
CHANNELS = (TEXT, REFUSAL, THOUGHT, SUMMARY)
PART_FIELDS = {"message": ("content",), "reasoning": ("summary", "content")}
_BY_PART_TYPE = {channel.part_type: channel for channel in CHANNELS}


@dataclass(slots=True)
class Part:
    channel: Channel
    # The index under which the agent streams this part, if it gave one.
    source_index: object
    address: Json
    delta_fields: Json
    chunks: list[str] = field(default_factory=list)
    annotations: list[Json] = field(default_factory=list)

    _measured: tuple[int, int] = (0, 0)

    def length(self) -> int:
        """Counted on demand, so that a delta pays nothing for it."""
        count, length = self._measured
        self._measured = len(self.chunks), length + sum(map(len, self.chunks[count:]))
        return self._measured[1]

    def whole(self) -> Json:
        part: Json = {"type": self.channel.part_type, self.channel.text_key: "".join(self.chunks)}
        if self.channel is TEXT:
            part.update(annotations=list(self.annotations), logprobs=[])
        return part


class Output:
    def __init__(self, item: Item, index: int, events: list[Event]) -> None:
        self.item = item
        self.index = index
        self.is_open = True
        self.was_revised = False
        self._events = events
        self._address = {"item_id": item["id"], "output_index": index}
        self._parts: dict[str, list[Part]] = {name: [] for name in PART_FIELDS.get(item["type"], ())}
        self._arguments: list[str] = []
        self._media: list[Json] = []
        opening = {**item, **{name: [] for name in self._parts if name in item}, "status": "in_progress"}
        if item["type"] == "function_call":
            opening["arguments"] = ""
        events.append({"type": "response.output_item.added", "output_index": index, "item": opening})

    def streamed(self, field: str = "content") -> str:
        return "".join(["".join(part.chunks) for part in self._parts[field]])

    def has_streamed(self, field: str) -> bool:
        return any(part.chunks for part in self._parts[field])

    def is_start_of(self, text: str) -> bool:
        """Whether `text` begins with what was streamed. This reads no further than `text` goes."""
        chunks, length = [], 0
        for chunk in (chunk for part in self._parts["content"] for chunk in part.chunks):
            chunks.append(chunk)
            length += len(chunk.strip())
            if length > len(text):
                return False
        return length > 0 and text.strip().startswith("".join(chunks).strip())

    def attach(self, part: Json) -> None:
        """An image or a file among the deltas. It follows the text, when the message closes."""
        self._media.append(part)

    def write(self, channel: Channel, text: str, event: Event) -> list[str]:
        """Returns the part's pieces, to which more of the same text may be added."""
        part = self._part(channel, event.get(channel.index_key))
        part.chunks.append(text)
        self._events.append({"logprobs": [], **event, **part.delta_fields, "delta": text})
        return part.chunks

    def write_arguments(self, text: str) -> None:
        self._arguments.append(text)
        self._events.append(
            {"type": "response.function_call_arguments.delta", **self._address, "delta": text}
        )

    def annotate(self, annotation: Json) -> None:
        if self.is_open:
            part = self._part(TEXT, None)
            self._annotate(part, _placed(annotation, part.length()))
        elif texts := [part for part in self.item["content"] if part["type"] == "output_text"]:
            # Too late for an event, but the final reply carries it.
            late = _placed(annotation, len(texts[-1]["text"]))
            texts[-1]["annotations"] = [*texts[-1]["annotations"], late]

    def close(self, final: Item | None, status: str = "completed") -> None:
        """`final` is the agent's last word on the item. What it holds beyond the stream is sent first."""
        item = {**self.item, **(final or {}), "id": self.item["id"]}
        if item["type"] == "message":
            # The deltas have gone out under the role that was announced.
            item["role"] = self.item["role"]
        for name, parts in self._parts.items():
            given = (final or {}).get(name) or ([] if parts else self.item.get(name) or [])
            if missing := [part for part in self._media if part not in given]:
                given = [*(given or [part.whole() for part in parts]), *missing]
            if (closed := self._close_parts(name, given)) or name in item:
                item[name] = closed
        if item["type"] == "function_call":
            streamed = "".join(self._arguments)
            item["arguments"] = (final or {}).get("arguments") or streamed or self.item["arguments"]
            if item["arguments"].startswith(streamed) and item["arguments"] != streamed:
                self.write_arguments(item["arguments"][len(streamed) :])
            done = {"name": item["name"], "arguments": item["arguments"]}
            self._events.append({"type": "response.function_call_arguments.done", **self._address, **done})
        if item.get("status") in (None, "in_progress"):
            item["status"] = status
        self.item, self.is_open = item, False
        self._events.append({"type": "response.output_item.done", "output_index": self.index, "item": item})

    def _part(self, channel: Channel, source_index: object) -> Part:
        parts = self._parts[channel.field]
        if parts:
            last = parts[-1]
            if last.channel is channel and (source_index is None or source_index == last.source_index):
                return last
            self._close_part(last, last.whole())
        parts.append(self._open_part(channel, len(parts), source_index or 0))
        return parts[-1]

    def _open_part(self, channel: Channel, position: int, source_index: object = None) -> Part:
        address = {**self._address, channel.index_key: position}
        part = Part(channel, source_index, address, {"type": f"{channel.event}.delta", **address})
        self._events.append({"type": f"{channel.part_event}.added", **address, "part": part.whole()})
        return part

    def _annotate(self, part: Part, annotation: Json) -> None:
        note = {"annotation_index": len(part.annotations), "annotation": annotation}
        self._events.append({"type": "response.output_text.annotation.added", **part.address, **note})
        part.annotations.append(annotation)

    def _close_part(self, part: Part, whole: Json) -> None:
        channel = part.channel
        done = {channel.text_key: part_text(whole), "logprobs": []}
        self._events.append({"type": f"{channel.event}.done", **part.address, **done})
        self._events.append({"type": f"{channel.part_event}.done", **part.address, "part": whole})

    def _close_parts(self, field: str, given: list[Json]) -> list[Json]:
        parts = self._parts[field]
        if not given:
            if parts:
                self._close_part(parts[-1], parts[-1].whole())
            return [part.whole() for part in parts]
        streamed, whole = self.streamed(field), "".join(map(self._text, given))
        self.was_revised |= not whole.startswith(streamed)
        sent = len(streamed) if whole.startswith(streamed) else len(whole)
        closed = [_filled(part, parts[n] if n < len(parts) else None) for n, part in enumerate(given)]
        end = sum(len(self._text(part)) for part in closed[: len(parts)])
        if parts:
            same_place = (
                len(closed) >= len(parts) and closed[len(parts) - 1]["type"] == parts[-1].whole()["type"]
            )
            self._complete(parts[-1], whole[sent:end], closed[len(parts) - 1] if same_place else None)
        for position, part in enumerate(closed[len(parts) :], start=len(parts)):
            start, end = end, end + len(self._text(part))
            channel = _BY_PART_TYPE.get(part["type"])
            if channel and (channel.item_type, channel.field) == (self.item["type"], field):
                self._complete(self._open_part(channel, position), whole[max(sent, start) : end], part)
            else:
                address = {**self._address, "content_index": position, "part": part}
                self._events.extend(
                    {"type": f"response.content_part.{step}", **address} for step in ("added", "done")
                )
        return closed

    def _text(self, part: Json) -> str:
        return part_text(part) if self.item["type"] == "reasoning" or is_spoken(part) else ""

    def _complete(self, part: Part, missing: str, whole: Json | None) -> None:
        if missing:
            part.chunks.append(missing)
            self._events.append({"logprobs": [], **part.delta_fields, "delta": missing})
        if whole and part.channel is TEXT:
            for annotation in whole["annotations"][len(part.annotations) :]:
                self._annotate(part, annotation)
        self._close_part(part, whole or part.whole())


def _filled(part: Json, streamed: Part | None) -> Json:
    if part["type"] != "output_text":
        return part
    annotations = part.get("annotations") or (list(streamed.annotations) if streamed else [])
    return {"logprobs": [], **part, "annotations": [_placed(note, len(part["text"])) for note in annotations]}


def _placed(annotation: Json, length: int) -> Json:
    """MLflow lets a URL citation go without a place in the text; the format does not."""
    if annotation.get("type") != "url_citation":
        return annotation
    defaults = {"start_index": 0, "end_index": length, "title": ""}
    return annotation | {key: value for key, value in defaults.items() if annotation.get(key) is None}
