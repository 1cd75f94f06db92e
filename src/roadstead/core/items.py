"""Responses items, the one form in which conversations travel inside Roadstead.

They are plain dictionaries, so that fields and types that we do not know pass through.
"""

import json
from typing import Any

Json = dict[str, Any]
Item = Json
Event = Json

# The event in which a worker hands over an agent's whole reply, or the closing fields of a stream.
REPLY_EVENT = "roadstead.reply"

TEXT_PARTS = ("text", "input_text", "output_text")
_WORDED_PARTS = (*TEXT_PARTS, "refusal", "summary_text", "reasoning_text")
_REASONING_PARTS = {"reasoning", "thinking"}
# Far past any real count, and small enough that sums fit the row's columns.
_MAX_TOKENS = 10**12


def without_nulls(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def part_text(part: Json) -> str:
    kind = part.get("type", "text")
    text = part.get("refusal" if kind == "refusal" else "text")
    return text if isinstance(text, str) and kind in _WORDED_PARTS else ""


def is_spoken(part: Json) -> bool:
    """Whether a message's part belongs to its text, unlike an image or a file."""
    return part["type"] in TEXT_PARTS or part["type"] == "refusal"


def runs_on(before: str, after: str) -> bool:
    """Whether two texts meet as the tokens of one sentence do. Some agents send each under a new id."""
    return before[-1].isspace() or after[0].isspace() or after[0] in ",.;:!?)'’、。"


def reasoning_id(message_id: object) -> str | None:
    """For reasoning that came inside a message, which keeps its own id."""
    return None if message_id in (None, "") else f"rs_{message_id}"


def text_of(item: Item) -> str:
    content = item.get("content") or ""
    if isinstance(content, str):
        return content
    texts: list[str] = []
    for part in content:
        if is_spoken(part) and (text := part_text(part)):
            # A caller's parts are separate blocks; an assistant's are pieces of one text.
            is_block = part["type"] == "input_text" and texts and not runs_on(texts[-1], text)
            texts.append("\n" + text if is_block else text)
    return "".join(texts)


def reasoning_text(item: Item) -> str:
    return "".join(part_text(part) for field in ("summary", "content") for part in item.get(field) or ())


def is_assistant_message(item: Item) -> bool:
    return item["type"] == "message" and item.get("role") == "assistant"


def split_content(content: str | list[Any] | None, text_type: str) -> tuple[list[Json], list[Json]]:
    """Separate a message's content, in any vendor's spelling, into Responses parts and reasoning parts."""
    parts: list[Json] = []
    reasoning: list[Json] = []
    for part in content if isinstance(content, list) else [] if content is None else [content]:
        if not isinstance(part, dict) or not part.keys() & {"type", "text"}:
            parts.append({"type": text_type, "text": as_text(part)})
        elif part.get("type", "text") in TEXT_PARTS:
            parts.append({**without_nulls(part), "type": text_type, "text": as_text(part.get("text") or "")})
        elif part["type"] in _REASONING_PARTS:
            reasoning.extend({"type": "summary_text", "text": text} for text in _thoughts(part))
        else:
            parts.append(_media_part(part))
    return parts, reasoning


def _thoughts(block: Json) -> list[str]:
    if block.get("summary") and isinstance(block["summary"], list):
        return [part_text(part) if isinstance(part, dict) else as_text(part) for part in block["summary"]]
    return [as_text(block.get(block["type"]) or block.get("text") or "")]


def _media_part(part: Json) -> Json:
    match part:
        case {"type": "image_url", "image_url": {"url": url} as image}:
            return {"type": "input_image", "image_url": url, "detail": image.get("detail") or "auto"}
        case {"type": "image_url", "image_url": str(url)}:
            return {"type": "input_image", "image_url": url, "detail": "auto"}
        case {"type": "file", "file": dict(file)}:
            return {**file, "type": "input_file"}
        case {"type": "input_image"}:
            return {**part, "detail": part.get("detail") or "auto"}
    return part


def responses_usage(usage: Json) -> Json:
    """Token counts in the Responses form, given either form."""

    def count(counts: Json, *names: str) -> int:
        tokens = next((int(counts[name]) for name in names if counts.get(name) is not None), 0)
        return tokens if 0 <= tokens <= _MAX_TOKENS else 0

    inputs = count(usage, "input_tokens", "prompt_tokens")
    outputs = count(usage, "output_tokens", "completion_tokens")
    input_details = usage.get("input_tokens_details") or usage.get("prompt_tokens_details") or {}
    output_details = usage.get("output_tokens_details") or usage.get("completion_tokens_details") or {}
    return {
        "input_tokens": inputs,
        "input_tokens_details": {
            **input_details,
            **{name: count(input_details, name) for name in ("cached_tokens", "cache_write_tokens")},
        },
        "output_tokens": outputs,
        "output_tokens_details": {
            **output_details,
            "reasoning_tokens": count(output_details, "reasoning_tokens"),
        },
        "total_tokens": count(usage, "total_tokens") or inputs + outputs,
    }


def chat_usage(usage: Json) -> Json:
    return {
        "prompt_tokens": usage["input_tokens"],
        "completion_tokens": usage["output_tokens"],
        "total_tokens": usage["total_tokens"],
    }
