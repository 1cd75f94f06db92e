"""Adds to a folder the rows of an endpoint's tables that it does not hold yet."""

import fcntl
import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from roadstead.client import Client, path
from roadstead.core.errors import bad_request
from roadstead.core.items import Json
from roadstead.core.specs import checked_name
from roadstead.outbound.parquet import ParquetFolder, Position

# Before compression. It is also the most work that an interruption undoes.
FILE_BYTES = 512 * 2**20
_TYPES = {
    "text": pa.string(),
    "int": pa.int32(),
    "long": pa.int64(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "empty_list": pa.list_(pa.string()),
}


@dataclass(frozen=True, slots=True)
class Exported:
    table: str
    path: str
    rows: int
    files: int


@dataclass(frozen=True, kw_only=True)
class Export:
    client: Client
    endpoint: str
    format: type[ParquetFolder]
    rows_per_file: int
    on_wait: Callable[[Path], None]

    def run(self, destination: Path, only: Sequence[str] = ()) -> list[Exported]:
        plan = self.client.call("GET", path("endpoints", self.endpoint, "export"))
        tables = [table for table in plan["tables"] if not only or table["table"] in only]
        try:
            return [self._add_rows(plan["endpoint_id"], table, destination) for table in tables]
        except OSError as error:
            raise bad_request(f"{destination} cannot be written: {error.strerror or error}.") from error

    def _add_rows(self, endpoint_id: str, table: Json, destination: Path) -> Exported:
        folder = destination / checked_name(table["view"], "a table")
        # As private as the database that the rows come from.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        schema = pa.schema({name: _TYPES[kind] for name, kind in table["columns"].items()})
        rows = files = 0
        with self._locked(folder):
            target = self.format(folder, endpoint_id, schema)
            pages = self._pages(endpoint_id, table, target.position())
            for first in pages:
                with target.new_part(first["columns"]["sequence_number"][0]) as part:
                    for page in itertools.chain([first], pages):
                        part.add(_batch(page.pop("columns"), schema), Position(**page["last"]))
                        if part.rows >= self.rows_per_file or part.bytes >= FILE_BYTES:
                            break
                rows, files = rows + part.rows, files + 1
        return Exported(table["table"], str(folder), rows, files)

    def _pages(self, endpoint_id: str, table: Json, start: Position) -> Iterator[Json]:
        """The pages that have rows. The server reads each while the one before is being written."""
        address = path("endpoints", self.endpoint, "export", table["table"])
        fixed = {"endpoint_id": endpoint_id, "until": table["until"], "limit": self.rows_per_file}

        def fetch(**place: int) -> Json:
            page: Json = self.client.call("GET", address, params=fixed | place)
            return page

        page = fetch(after=start.seq, checksum=start.checksum)
        with ThreadPoolExecutor(1) as ahead:
            while True:
                coming = ahead.submit(fetch, after=page["end"]) if page["end"] < table["until"] else None
                if page["last"]:
                    yield page
                if coming is None:
                    return
                page = coming.result()

    @contextmanager
    def _locked(self, folder: Path) -> Iterator[None]:
        """The system frees the lock when its holder dies."""
        with (folder / ".lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self.on_wait(folder)
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def _batch(columns: Json, schema: pa.Schema) -> pa.RecordBatch:
    return pa.record_batch([_array(columns[field.name], field.type) for field in schema], schema=schema)


def _array(values: list[object], kind: pa.DataType) -> pa.Array:
    if pa.types.is_timestamp(kind):
        return pa.array(values, pa.timestamp("ms", "UTC")).cast(kind)
    if pa.types.is_boolean(kind):
        # SQLite gives 0 and 1.
        return pa.array(values).cast(kind)
    return pa.array([[]] * len(values) if pa.types.is_list(kind) else values, kind)
