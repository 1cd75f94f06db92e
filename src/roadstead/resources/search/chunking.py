"""Turns a file's bytes into chunks."""

import json
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from roadstead.resources.search.access import reader_list
from roadstead.resources.search.formats import READERS, Document
from roadstead.resources.search.messages import MAX_FENCES, Chunk, Fences, number_for

CHUNK_CHARS = 1000
# Rows are often chunks already, which should keep their ids.
WHOLE_ROW_CHARS = 4000
_URI_NAMES = ("doc_uri", "document_uri", "url", "uri")


def split(text: str, longest: int = CHUNK_CHARS) -> Iterator[str]:
    """Exact quotations, cut at a paragraph's end if one is near, or else a line's, a sentence's or a word's."""
    start = 0
    while start < len(text):
        end = start + longest
        if end < len(text):
            found = (text.rfind(mark, start + longest // 3, end) for mark in ("\n\n", ". ", "。", "\n", " "))
            end = next((place + 1 for place in found if place >= 0), end)
        if piece := text[start:end].strip():
            yield piece
        start = end


def chunks_of(source: str, data: bytes, fences: Fences, text_column: str | None) -> dict[int, Chunk]:
    """By key. Raises ValueError if the file cannot be read."""
    chunks, lines = {}, dict[str, int]()
    for document in READERS[PurePosixPath(source).suffix.lower()](data, text_column):
        try:
            chunks.update({chunk.key: chunk for chunk in _chunks(source, document, fences)})
            if document.line and (row_id := document.fields.get("id")) is not None:
                first = lines.setdefault(str(row_id), document.line)
                if first != document.line:
                    raise ValueError(f"the id {row_id!r:.80} is already on line {first}")
        except ValueError as error:
            raise ValueError(f"line {document.line}: {error}" if document.line else error) from None
    return chunks


def _chunks(source: str, document: Document, fences: Fences) -> Iterator[Chunk]:
    metadata, own_fences = _fields(document.fields)
    if len(fences := fences + own_fences) > MAX_FENCES:
        raise ValueError(f"more than {MAX_FENCES} lists of readers apply to it")
    row_id = metadata.get("id") if document.line else None
    uri = next((metadata[name] for name in _URI_NAMES if isinstance(metadata.get(name), str)), None)
    name = source if row_id is None else f"{source}#{row_id}"
    for section in document.sections:
        is_whole = document.line is not None and len(section.text) <= WHOLE_ROW_CHARS
        for text in split(section.text, WHOLE_ROW_CHARS if is_whole else CHUNK_CHARS):
            mark = number_for([section.headings, section.page, text, metadata], 48)
            yield Chunk(
                id=str(row_id) if is_whole and row_id is not None else f"{name}#{mark:012x}",
                source=source,
                document=name,
                doc_uri=uri or name,
                text=text,
                headings=section.headings,
                page=section.page,
                metadata=metadata,
                fences=fences,
            )


def _fields(given: dict[str, Any]) -> tuple[dict[str, Any], Fences]:
    """The columns and the readers. LangChain and MLflow nest both under `metadata`."""
    nested = given.get("metadata")
    if isinstance(nested, str) and nested.lstrip().startswith("{"):
        # A table's export holds it as JSON text.
        nested = json.loads(nested, parse_constant=lambda _: None)
    pairs = list(given.items())
    if isinstance(nested, dict):
        pairs = [*nested.items(), *(pair for pair in pairs if pair[0] != "metadata")]
    metadata, fences = {}, []
    for name, value in pairs:
        if name.strip().lower() in ("readers", "reader"):
            fences.append(reader_list(value))
        else:
            metadata[name] = value
    return dict(sorted(metadata.items())), fences
