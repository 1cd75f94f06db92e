"""A folder of Parquet files. Each file says how far it reaches, so rows and position appear in one rename."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from roadstead.core.errors import RoadsteadError, bad_request

ROW_GROUP_BYTES = 16 * 2**20
# Readers of Parquet and Delta pass over names that start with a dot.
UNFINISHED = ".unfinished"
DELTA_LOG = "_delta_log"
_POSITION_KEY = b"roadstead.position"


@dataclass(frozen=True, slots=True)
class Position:
    """The last row that was exported."""

    seq: int = 0
    checksum: int = 0


class Part:
    """The file that is being written."""

    def __init__(self, writer: pq.ParquetWriter) -> None:
        self.rows = 0
        self.bytes = 0
        self.end = Position()
        self._writer = writer
        self._waiting: list[pa.RecordBatch] = []

    def add(self, batch: pa.RecordBatch, end: Position) -> None:
        self._waiting.append(batch)
        self.rows += batch.num_rows
        self.bytes += batch.nbytes
        self.end = end
        if sum(waiting.nbytes for waiting in self._waiting) >= ROW_GROUP_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            self._writer.write_table(pa.Table.from_batches(self._waiting))
            self._waiting = []


class ParquetFolder:
    """Whoever uses it holds the folder's lock."""

    def __init__(self, folder: Path, endpoint_id: str, schema: pa.Schema) -> None:
        self.folder = folder
        self.endpoint_id = endpoint_id
        self.schema = schema

    def position(self) -> Position:
        if (self.folder / DELTA_LOG).exists():
            raise bad_request(
                f"{self.folder} is a Delta table. Add --format delta, or choose another folder."
            )
        newest = max(self.folder.glob("part-*.parquet"), default=None)
        if newest is None:
            return Position()
        try:
            noted = json.loads((pq.read_metadata(newest).metadata or {}).get(_POSITION_KEY, "{}"))
        except pa.ArrowInvalid as error:
            raise bad_request(f"{newest} is damaged. Delete it, and its rows are exported again.") from error
        if noted.pop("endpoint_id", None) != self.endpoint_id:
            raise self._foreign()
        return Position(**noted)

    @contextmanager
    def new_part(self, first_seq: int) -> Iterator[Part]:
        """The part is there whole if the block ends well, and otherwise not at all."""
        unfinished, path = self.folder / UNFINISHED, self.folder / f"part-{first_seq:019}.parquet"
        try:
            with unfinished.open("wb") as file:
                with pq.ParquetWriter(file, self.schema, compression="zstd", write_batch_size=128) as writer:
                    yield (part := Part(writer))
                    part.flush()
                    noted = {"endpoint_id": self.endpoint_id, **asdict(part.end)}
                    writer.add_key_value_metadata({_POSITION_KEY: json.dumps(noted)})
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
        self._commit(path, part)

    def _commit(self, path: Path, part: Part) -> None:
        """Here the rename has done it."""

    def _foreign(self) -> RoadsteadError:
        return bad_request(
            f"{self.folder} holds other data than an export of this endpoint in this format."
            " Choose another folder."
        )
