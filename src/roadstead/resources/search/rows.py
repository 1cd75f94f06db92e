"""How a chunk lies in its LanceDB table, and which columns a caller sees."""

import json
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from roadstead.core.items import Json
from roadstead.resources.search.filters import FENCE_COLUMNS, Stored, as_number, tag
from roadstead.resources.search.messages import BUILT_IN, TEXT_NAMES, Chunk, number_for

SCHEMA = pa.schema(
    [
        *((name, pa.int64()) for name in ("key", "text_key", "content_id", "file_id")),
        *((name, pa.string()) for name in ("source", "document", "searched", "id", "text", "doc_uri")),
        *((name, pa.string()) for name in ("heading", "metadata", "chunk_metadata", "fences")),
        ("tags", pa.list_(pa.int64())),
        *((name, pa.list_(pa.string())) for name in FENCE_COLUMNS),
    ]
)
_FORMATS = {"md": "markdown", "mdx": "markdown", "txt": "text", "htm": "html", "ndjson": "jsonl"}


def row_of(chunk: Chunk) -> Json:
    suffix = PurePosixPath(chunk.source).suffix[1:].lower()
    heading = chunk.headings[-1] if chunk.headings else None
    place = {name: value for name, value in (("heading", heading), ("page", chunk.page)) if value}
    fields = {"format": _FORMATS.get(suffix, suffix), **chunk.metadata}
    if chunk.page:
        fields["page"] = chunk.page
    row: Json = {
        "key": chunk.key,
        "text_key": number_for(chunk.text, 63),
        # Small enough for JavaScript's numbers.
        "content_id": number_for([chunk.source, chunk.id], 53),
        "file_id": number_for(chunk.source, 53),
        **{
            name: getattr(chunk, name) for name in ("source", "document", "searched", "id", "text", "doc_uri")
        },
        "heading": heading or (own if isinstance(own := fields.get("heading"), str) else None),
        "metadata": json.dumps(fields),
        "chunk_metadata": json.dumps(place),
        "fences": json.dumps(chunk.fences),
        "tags": [],
        # No name is empty. A fence without names must not be stored as no fence.
        **dict(zip_longest(FENCE_COLUMNS, (fence or [""] for fence in chunk.fences))),
    }
    for name, value in fields.items():
        if name not in BUILT_IN:
            values = value if isinstance(value, list) else [value]
            row["tags"] += [tag(name, each) for each in values if isinstance(each, str | int | float)]
            number = as_number(value)
            is_number = type(number) in (int, float) and abs(number) <= 1e300
            row[f"s_{name.encode().hex()}"] = value if isinstance(value, str) else None
            row[f"n_{name.encode().hex()}"] = float(number) if is_number else None
    return row


def field_columns(names: Iterable[str]) -> list[Any]:
    kinds = {"s_": pa.string(), "n_": pa.float64()}
    return [pa.field(name, kinds[name[:2]]) for name in sorted(names) if name[:2] in kinds]


def columns_of(schema: Any, text_column: str | None) -> dict[str, Stored]:
    """What callers can ask for and filter on. Who may read a chunk is not among it."""
    columns = {name: Stored(None, name) if name.endswith("_id") else Stored(name, None) for name in BUILT_IN}
    for stored in schema.names:
        if stored.startswith("s_"):
            columns[bytes.fromhex(stored[2:]).decode()] = Stored(stored, f"n_{stored[2:]}", is_field=True)
    for name in (text_column,) if text_column else TEXT_NAMES:
        columns.setdefault(name, columns["text"])
    return columns


def values_of(row: Json, names: list[str], columns: dict[str, Stored]) -> list[Any]:
    fields = json.loads(row["metadata"])
    stored = ((name, columns[name]) for name in names)
    return [fields.get(name) if at.is_field else row[at.text or at.number or ""] for name, at in stored]
