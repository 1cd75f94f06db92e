"""OpenAI's Chat Completions format, which has room for one assistant message."""

from collections import Counter
from functools import partial
from typing import Any

from roadstead.core.answer import Answer
from roadstead.core.items import (
    Event,
    Item,
    Json,
    chat_usage,
    is_assistant_message,
    reasoning_text,
    runs_on,
    text_of,
    without_nulls,
)
from roadstead.core.messages import Transcript, tool_call
from roadstead.wire.base import Format, Heading
from roadstead.wire.chat_request import decode_messages
from roadstead.wire.responses import unknown_fields

_CUT_SHORT = ("length", "content_filter")


class _Paragraphs:
    """Joins the texts of several items, the same way in a stream and in a single reply."""

    def __init__(self) -> None:
        self.length = 0
        self._index = -1
        self._last_character = ""
        self._held: dict[int, list[str]] = {}

    def add(self, index: int, text: str) -> str:
        if index < self._index:
            # Two messages are written at once. The earlier one's rest waits, or their words would mix.
            self._held.setdefault(index, []).append(text)
            return ""
        if not text:
            return ""
        if index > self._index and self.length:
            is_token = index == self._index + 1 and runs_on(self._last_character, text)
            text = text if is_token else "\n\n" + text
        self._index, self._last_character = index, text[-1]
        self.length += len(text)
        return text

    def rest(self) -> str:
        return "".join("\n\n" + "".join(texts) for texts in self._held.values())


def _offered_calls(heading: Heading, items: list[Item]) -> list[Item]:
    """The calls that the client is to run: those with no result, unless the agent has gone on without it."""
    tools = heading.request.params.get("tools", ())
    theirs = {tool["name"] for tool in tools if tool["type"] == "function"}
    results: Counter[str] = Counter()
    offered, has_gone_on = [], False
    for item in reversed(items):
        if item["type"] == "function_call_output":
            results[item["call_id"]] += 1
        elif item["type"] != "function_call":
            has_gone_on = has_gone_on or (is_assistant_message(item) and bool(text_of(item)))
        elif results[item["call_id"]]:
            results[item["call_id"]] -= 1
        elif item["name"] in theirs or not has_gone_on:
            offered.append(item)
    return offered[::-1]


def _citation(annotation: Any, offset: int, length: int) -> Any:
    if not isinstance(annotation, dict) or annotation.get("type") != "url_citation":
        return annotation
    span = {"start_index": 0, "end_index": length}
    span = {
        key: offset + (annotation[key] if type(annotation.get(key)) is int else span[key]) for key in span
    }
    return {"type": "url_citation", "url_citation": without_nulls({**annotation, **span, "type": None})}


def _message(items: list[Item], calls: list[Item]) -> Json:
    content, thoughts = _Paragraphs(), _Paragraphs()
    texts, reasoning, annotations = [], [], []
    attachments: Json = {}
    for index, item in enumerate(items):
        if item["type"] == "reasoning":
            reasoning.append(thoughts.add(index, reasoning_text(item)))
        elif is_assistant_message(item):
            text, fields = text_of(item), Transcript().fields(item)
            texts.append(content.add(index, text))
            offset = content.length - len(text)
            annotations += [_citation(note, offset, len(text)) for note in fields.get("annotations", ())]
            for name, source in fields.get("attachments", {}).items():
                attachments[f"{index}_{name}" if name in attachments else name] = source
    extras = {
        "tool_calls": [tool_call(call) for call in calls],
        "reasoning_content": "".join(reasoning),
        "annotations": annotations,
        "attachments": attachments,
    }
    message = {"role": "assistant", "content": "".join(texts) or (None if calls else ""), "refusal": None}
    return message | {key: value for key, value in extras.items() if value}


def _reply(heading: Heading, answer: Answer) -> Json:
    calls = _offered_calls(heading, answer.items)
    offered = {call["id"] for call in calls}
    reason = answer.finish_reason if answer.finish_reason in _CUT_SHORT else "tool_calls" if calls else "stop"
    choice = {"index": 0, "message": _message(answer.items, calls), "finish_reason": reason, "logprobs": None}
    steps = [
        item
        for item in answer.items
        if item["id"] not in offered and item["type"] != "reasoning" and not is_assistant_message(item)
    ]
    usage = answer.usage and {
        **chat_usage(answer.usage),
        "prompt_tokens_details": answer.usage["input_tokens_details"],
        "completion_tokens_details": answer.usage["output_tokens_details"],
    }
    extras = {"usage": usage, "custom_outputs": answer.custom_outputs, "steps": steps or None}
    return {
        **unknown_fields(answer),
        **_head(heading, "chat.completion"),
        "choices": [choice],
        **without_nulls(extras),
    }


def _head(heading: Heading, kind: str) -> Json:
    return {"id": heading.id, "object": kind, "created": heading.created_at, "model": heading.model}


class _Stream:
    def __init__(self, heading: Heading) -> None:
        self._head = _head(heading, "chat.completion.chunk")
        self._usage_apart = bool(heading.request.params.get("stream_options", {}).get("include_usage"))
        self._fields = {"content": _Paragraphs(), "reasoning_content": _Paragraphs()}
        self._field_of: dict[int, str] = {}

    def start(self) -> list[Json]:
        return [self._chunk({"role": "assistant", "content": ""})]

    def encode(self, events: list[Event]) -> list[Json]:
        chunks = []
        for event in events:
            match event["type"]:
                case (
                    "response.output_text.delta"
                    | "response.refusal.delta"
                    | "response.reasoning_text.delta"
                    | "response.reasoning_summary_text.delta"
                ):
                    field = self._field_of.get(event["output_index"])
                    if field and (text := self._fields[field].add(event["output_index"], event["delta"])):
                        chunks.append(self._chunk({field: text}))
                case "response.output_item.added" if is_assistant_message(event["item"]):
                    self._field_of[event["output_index"]] = "content"
                case "response.output_item.added" if event["item"]["type"] == "reasoning":
                    self._field_of[event["output_index"]] = "reasoning_content"
        return chunks

    def finish(self, answer: Answer, reply: Json) -> list[Json]:
        choice = reply["choices"][0]
        message = choice["message"]
        rest: Json = {field: text for field, joined in self._fields.items() if (text := joined.rest())}
        # Only now is it known which calls the agent has not run itself.
        if calls := message.get("tool_calls"):
            rest["tool_calls"] = [{"index": index, **call} for index, call in enumerate(calls)]
        rest.update({key: message[key] for key in ("annotations", "attachments") if key in message})
        last = self._chunk({}, choice["finish_reason"])
        last.update({key: value for key, value in reply.items() if key not in last})
        if answer.revised:
            last["revised_items"] = answer.revised
        chunks = [self._chunk(rest), last] if rest else [last]
        if self._usage_apart and "usage" in last:
            chunks.append({**self._head, "choices": [], "usage": last.pop("usage")})
        return chunks

    def fail(self, reply: Json, error: Json) -> list[Json]:
        return [{"error": error}]

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> Json:
        return {**self._head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


CHAT_COMPLETIONS = Format("chat_completions", partial(decode_messages, "chat_completions"), _reply, _Stream)
