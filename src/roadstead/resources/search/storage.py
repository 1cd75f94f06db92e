"""One index in LanceDB: `chunks` is searched, `staged` holds uploads until their commit, `contents` lists files.

The server lets one writer in at a time, over all nodes. Searches write nothing, and read the newest version.
"""

import json
from datetime import timedelta
from typing import Any

import lancedb
import pyarrow as pa
from lancedb.index import FTS, IvfSq

from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.resources.search import rows
from roadstead.resources.search.access import Exposure, widened
from roadstead.resources.search.messages import MAX_CHUNKS, MAX_COLUMNS, Chunk, Commit, Contents

# Below this, comparing every vector is quick, and exact.
APPROXIMATE_FROM = 20_000
_STOP_WORDS = (
    "a an and are as at be but by can could did do does for from had has have how i if in into is it its many "
    "me much my of on or our s should so than that the their then there these they this to was we were what "
    "what's when where which who why will with would you your"
)
_FULL_TEXT = FTS(
    base_tokenizer="icu", stem=True, remove_stop_words=True, custom_stop_words=_STOP_WORDS.split()
)
_KEPT_FOR_SEARCHES = timedelta(minutes=2)


class IndexStore:
    def __init__(self, location: str, options: dict[str, str]) -> None:
        self._database: Any = lancedb.connect(
            location, storage_options=options, read_consistency_interval=timedelta(0)
        )
        self._chunks: Any = None

    @property
    def chunks(self) -> Any:
        """None until the first commit, which any node may make."""
        if self._chunks is None:
            self._chunks = self._table("chunks")
        return self._chunks

    def contents(self) -> Contents:
        table = self._table("contents")
        return (
            Contents() if table is None else Contents.model_validate_json(table.to_arrow()["json"][0].as_py())
        )

    def missing(self, keys: list[int]) -> list[int]:
        tables = [table for table in (self.chunks, self._table("staged")) if table is not None]
        held = {key for table in tables for key in _scan(table, ["key"])["key"].to_pylist()}
        return [key for key in keys if key not in held]

    def stage(self, chunks: list[Chunk], vectors: bytes) -> None:
        """`vectors` is each chunk's 32-bit numbers, one chunk after another, or nothing."""
        staged = [rows.row_of(chunk) for chunk in chunks]
        names = {name for row in staged for name in row}
        _require_few_columns(names)
        columns = {"key": pa.array([row["key"] for row in staged], pa.int64())}
        columns["row"] = pa.array([json.dumps(row) for row in staged])
        table = self._table("staged")
        if vectors:
            numbers = pa.Array.from_buffers(pa.float32(), len(vectors) // 4, [None, pa.py_buffer(vectors)])
            size = len(numbers) // len(chunks)
            for earlier in (self.chunks, table):
                require_dimensions(earlier, size)
            columns["vector"] = pa.FixedSizeListArray.from_arrays(numbers, size)
        if table is None:
            self._database.create_table("staged", pa.table(columns))
        else:
            table.add(pa.table(columns))

    def commit(self, commit: Commit) -> int:
        """Searches see all of the change or none of it. Returns how many chunks there are."""
        before = self.contents()
        if commit.revision != before.revision:
            raise _overtaken()
        if self.chunks is None:
            self._database.create_table("chunks", schema=rows.SCHEMA)
        if not self._has_index("searched"):
            self.chunks.create_index("searched", config=_FULL_TEXT)
        if (commit.sources, commit.rules) != (before.sources, before.rules):
            self._apply(commit, before)
        return int(self.chunks.count_rows())

    def _apply(self, commit: Commit, before: Contents) -> None:
        same = {name for name, digest in commit.sources.items() if before.sources.get(name) == digest}
        old = _scan(self.chunks, ["key", "source", "document", "text_key", "fences"]).to_pylist()
        wanted = set(commit.keys)
        leaving = {row["key"] for row in old if row["source"] not in same and row["key"] not in wanted}
        arriving = self._arriving(wanted - {row["key"] for row in old})
        if len(old) - len(leaving) + len(arriving) > MAX_CHUNKS:
            raise bad_request(f"An index holds at most {MAX_CHUNKS:,} chunks.")
        if not commit.widen:
            new = arriving.select(["document", "text_key", "fences"]).to_pylist()
            _refuse_wider(widened(((_exposure(r), r["key"] in leaving) for r in old), map(_exposure, new)))

        # After a crash between these steps, the next run reads the files in question again.
        unsure = {
            name: commit.sources[name] if name in same else "" for name in before.sources | commit.sources
        }
        self._record(
            Contents(revision=before.revision + 1, rules=before.rules | commit.rules, sources=unsure)
        )
        self._replace(leaving, arriving)
        self._refresh_indexes()
        self._record(Contents(revision=before.revision + 2, rules=commit.rules, sources=commit.sources))
        self._database.drop_table("staged", ignore_missing=True)

    def _arriving(self, keys: set[int]) -> Any:
        """The staged rows with these keys, with the columns that `chunks` has and those that it will need."""
        staged, parts = self._table("staged"), [self.chunks.schema.empty_table()]
        columns = set(parts[0].schema.names)
        for batch in staged.search().limit(None).to_batches(4096) if staged and keys else ():
            places = {key: place for place, key in enumerate(batch["key"].to_pylist()) if key in keys}
            keys.difference_update(places)
            batch = batch.take(pa.array(places.values(), pa.int64()))
            found = [json.loads(row) for row in batch["row"].to_pylist()]
            names = {name for row in found for name in row}
            columns |= names
            _require_few_columns(columns)
            part = pa.Table.from_pylist(found, pa.schema([*rows.SCHEMA, *rows.field_columns(names)]))
            parts.append(
                part.append_column("vector", batch["vector"]) if "vector" in batch.schema.names else part
            )
        if keys:
            raise _overtaken()
        return pa.concat_tables(parts, promote_options="default")

    def _replace(self, leaving: set[int], arriving: Any) -> None:
        if new_columns := [field for field in arriving.schema if field.name not in self.chunks.schema.names]:
            self.chunks.add_columns(new_columns)
        arriving = arriving.select(self.chunks.schema.names)
        is_leaving = f"key IN ({', '.join(map(str, leaving))})"
        if leaving and len(arriving):
            merge = self.chunks.merge_insert("key").when_not_matched_insert_all()
            merge.when_not_matched_by_source_delete(is_leaving).execute(arriving)
        elif leaving:
            self.chunks.delete(is_leaving)
        elif len(arriving):
            self.chunks.add(arriving)

    def _refresh_indexes(self) -> None:
        self.chunks.optimize(cleanup_older_than=_KEPT_FOR_SEARCHES)
        count = self.chunks.count_rows()
        if (
            count >= APPROXIMATE_FROM
            and "vector" in self.chunks.schema.names
            and not self._has_index("vector")
        ):
            self.chunks.create_index("vector", config=IvfSq("cosine", num_partitions=int(count**0.5 / 2)))

    def _record(self, contents: Contents) -> None:
        row = pa.table({"json": [contents.model_dump_json()]})
        table = self._database.create_table("contents", row, mode="overwrite")
        table.optimize(cleanup_older_than=_KEPT_FOR_SEARCHES)

    def _table(self, name: str) -> Any:
        # Not by listing: some S3 servers go on listing a dropped table's empty folder.
        try:
            return self._database.open_table(name)
        except ValueError as error:
            if "was not found" not in str(error):
                raise
            return None

    def _has_index(self, column: str) -> bool:
        return any(column in index.columns for index in self.chunks.list_indices())


def require_dimensions(table: Any, size: int) -> None:
    if table is not None and "vector" in table.schema.names:
        held = table.schema.field("vector").type.list_size
        if size != held:
            raise bad_request(
                f"The index holds vectors of {held} numbers, not {size}. If its model was replaced, "
                "delete the index and add it again."
            )


def _scan(table: Any, columns: list[str]) -> Any:
    return table.search().select(columns).limit(None).to_arrow()


def _exposure(row: dict[str, Any]) -> Exposure:
    return Exposure(row["document"], row["text_key"], json.loads(row["fences"]))


def _require_few_columns(names: set[str]) -> None:
    if len(rows.field_columns(names)) > 2 * MAX_COLUMNS:
        raise bad_request(f"An index's documents may have at most {MAX_COLUMNS} different fields.")


def _refuse_wider(documents: list[str]) -> None:
    if documents:
        named = ", ".join(documents[:10]) + (f" and {len(documents) - 10} more" if documents[10:] else "")
        raise bad_request(
            f"Nothing was changed, because more people could read restricted text in {named}. "
            "If that is meant, add --widen."
        )


def _overtaken() -> RoadsteadError:
    return RoadsteadError(
        Code.RESOURCE_ALREADY_EXISTS, "Someone else changed the index meanwhile. Run it again."
    )
