"""The sources that an answer cites, under whichever names its agent gave their fields."""

import contextlib
import json
from dataclasses import dataclass

from roadstead.core.items import Item, Json

_URI_KEYS = ("document_uri", "doc_uri", "url", "uri", "source", "filename", "file_id")
_TITLE_KEYS = ("title", "heading")
_TEXT_KEYS = ("chunk_text", "page_content", "content", "text", "quote", "snippet")


@dataclass(frozen=True, slots=True)
class Citation:
    uri: str
    title: str
    text: str


def citations_of(output: list[Item], custom_outputs: Json | None) -> list[Citation]:
    """One for each entry of `custom_outputs.citations`, so that the text's numbers stay right; else its annotations."""
    if (listed := (custom_outputs or {}).get("citations")) and isinstance(listed, list):
        return list(map(citation, listed))
    contents = (item.get("content") for item in output if item["type"] == "message")
    parts = (part for content in contents if isinstance(content, list) for part in content)
    # A source is annotated at each place where the text uses it.
    return list(dict.fromkeys(citation(note) for part in parts for note in part.get("annotations") or ()))


def citation(entry: object) -> Citation:
    if isinstance(entry, str):
        entry = {"uri" if entry.isascii() and len(entry.split()) == 1 else "text": entry}
    if not isinstance(entry, dict):
        entry = {}
    metadata = _object(entry.get("metadata"))
    places = [entry, metadata, _object(metadata.get("chunk_metadata"))]

    def first(keys: tuple[str, ...]) -> str:
        values = (place.get(key) for place in places for key in keys)
        return next((value for value in values if value and isinstance(value, str)), "")

    return Citation(first(_URI_KEYS), first(_TITLE_KEYS), first(_TEXT_KEYS))


def _object(value: object) -> Json:
    """Citations hold some of their fields as JSON text."""
    if isinstance(value, str):
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(value)
    return value if isinstance(value, dict) else {}
