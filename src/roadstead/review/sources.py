"""The passages behind an answer: those it cites or, failing that, those that its agent last retrieved."""

import base64
import contextlib
from typing import Any

from pydantic import BaseModel

from roadstead.core.items import Item, Json
from roadstead.core.jsonio import loads

MOST_SOURCES = 100
_URI_KEYS = ("document_uri", "doc_uri", "url", "uri", "source", "filename", "file_id")
_TEXT_KEYS = ("chunk_text", "page_content", "content", "text", "quote", "snippet")
_TITLE_KEYS = ("title", "heading")


class Source(BaseModel):
    uri: str
    title: str
    text: str
    # The retriever's span, if that is where it was found.
    step_id: str | None = None


def sources_of(output: list[Item], custom_outputs: Json | None, trace: str | None) -> list[Source]:
    cited = _sources((custom_outputs or {}).get("citations"))
    if not cited:
        # A source is annotated at each place where the text uses it.
        cited = list({(s.uri, s.text): s for s in _sources(_annotations(output))}.values())
    if cited and all(source.text for source in cited):
        return cited[:MOST_SOURCES]
    retrieved = _retrieved(trace) if trace else []
    passages = {source.uri: source.text for source in reversed(retrieved) if source.uri}
    for source in cited:
        source.text = source.text or passages.get(source.uri, "")
    return (cited or retrieved)[:MOST_SOURCES]


def _annotations(output: list[Item]) -> list[Any]:
    contents = (item.get("content") for item in output if item["type"] == "message")
    parts = (part for content in contents if isinstance(content, list) for part in content)
    return [annotation for part in parts for annotation in part.get("annotations") or ()]


def _retrieved(trace: str) -> list[Source]:
    retrievers = [
        span
        for span in loads(trace)["data"]["spans"]
        if span["attributes"].get("mlflow.spanType") == '"RETRIEVER"'
        and "mlflow.spanOutputs" in span["attributes"]
    ]
    if not retrievers:
        return []
    last = max(retrievers, key=lambda span: span["end_time_unix_nano"] or 0)
    try:
        documents = loads(last["attributes"]["mlflow.spanOutputs"])
    except ValueError:
        # Cut short for its size.
        return []
    return _sources(documents, base64.b64decode(last["span_id"]).hex())


def _sources(entries: object, step_id: str | None = None) -> list[Source]:
    """One for each entry, so that the numbers in the answer's text stay right."""
    return [_source(entry, step_id) for entry in entries] if isinstance(entries, list) else []


def _object(value: object) -> Json:
    """Citations hold some of their fields as JSON text."""
    if isinstance(value, str):
        with contextlib.suppress(ValueError, RecursionError):
            value = loads(value)
    return value if isinstance(value, dict) else {}


def _source(entry: object, step_id: str | None) -> Source:
    if isinstance(entry, str):
        entry = {"uri" if entry.isascii() and len(entry.split()) == 1 else "text": entry}
    if not isinstance(entry, dict):
        entry = {}
    metadata = _object(entry.get("metadata"))
    places = [entry, metadata, _object(metadata.get("chunk_metadata"))]

    def first(keys: tuple[str, ...]) -> str:
        values = (place.get(key) for place in places for key in keys)
        return next((value for value in values if value and isinstance(value, str)), "")

    return Source(uri=first(_URI_KEYS), title=first(_TITLE_KEYS), text=first(_TEXT_KEYS), step_id=step_id)
