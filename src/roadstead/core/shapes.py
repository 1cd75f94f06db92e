"""Brings single values from an agent into the shape that the rest of Roadstead relies on.

A value that has no such shape raises KeyError, TypeError or ValueError.
"""

from typing import Any

from roadstead.core.items import Item, Json, as_text, reasoning_id, split_content, without_nulls
from roadstead.core.messages import is_parts

_MEDIA_RESULTS = ("input_text", "input_image", "input_file")


def shaped(given: Json) -> list[Item]:
    """One item, or two where a message's content holds reasoning."""
    item = without_nulls(given)
    for key in ("id", "call_id"):
        if item.get(key) == "":
            del item[key]
        elif key in item:
            item[key] = as_text(item[key])
    if "type" not in item and "content" in item:
        item["type"] = "message"
    match item["type"]:
        case "message":
            parts, reasoning = split_content(item.get("content"), "output_text")
            message = {
                **item,
                "role": as_text(item.get("role", "assistant")),
                "content": checked_parts(parts),
            }
            thought = without_nulls(
                {"type": "reasoning", "id": reasoning_id(item.get("id")), "summary": reasoning}
            )
            return [thought, message] if reasoning else [message]
        case "reasoning":
            item["summary"] = _texts(item.get("summary"), "summary_text")
            if "content" in item:
                item["content"] = _texts(item["content"], "reasoning_text")
        case "function_call":
            item.update(name=as_text(item["name"]), arguments=as_text(item.get("arguments", "")))
        case "function_call_output":
            output = given.get("output", "")
            item["output"] = (
                split_content(output, "input_text")[0]
                if is_parts(output, _MEDIA_RESULTS)
                else as_text(output)
            )
        case kind if not isinstance(kind, str):
            raise TypeError("an item's type is not a string")
    return [item]


def checked_parts(parts: list[Json]) -> list[Json]:
    for part in parts:
        if not isinstance(part["type"], str):
            raise TypeError("a part's type is not a string")
        if part["type"] == "refusal":
            part["refusal"] = as_text(part.get("refusal") or "")
        notes = part.get("annotations", [])
        if not isinstance(notes, list) or not all(isinstance(note, dict) for note in notes):
            raise TypeError("`annotations` is not a list of objects")
    return parts


def _texts(parts: Any, part_type: str) -> list[Json]:
    parts = parts if isinstance(parts, list) else [] if parts is None else [parts]
    texts = (part if isinstance(part, dict) else {"text": part} for part in parts)
    return [{**part, "type": part_type, "text": as_text(part.get("text") or "")} for part in texts]


def merge_custom_outputs(earlier: Json | None, later: Any) -> Json:
    """Later keys win, but lists add up, whether each chunk brings the whole list or only its news."""
    if not isinstance(later, dict):
        raise TypeError("`custom_outputs` is not an object")
    merged = {} if earlier is None else earlier
    for key, value in later.items():
        before = merged.get(key)
        if not isinstance(value, list):
            merged[key] = value
        elif isinstance(before, list) and value[: len(before)] != before:
            before.extend(value)
        else:
            merged[key] = value.copy()
    return merged


def sum_usage(earlier: Json | None, later: Json) -> Json:
    total = dict(earlier or {})
    for key, value in later.items():
        if isinstance(value, dict):
            total[key] = sum_usage(total.get(key), value)
        elif isinstance(value, int):
            total[key] = total.get(key, 0) + value
    return total
