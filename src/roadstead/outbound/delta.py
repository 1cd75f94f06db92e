"""A Delta table. One commit adds a file and moves the position, which is kept as application transactions."""

import json
from pathlib import Path

import pyarrow.parquet as pq
from deltalake import CommitProperties, DeltaTable, Schema, Transaction
from deltalake.exceptions import DeltaError
from deltalake.transaction import AddAction

from roadstead.core.errors import bad_request
from roadstead.core.ids import now_ms
from roadstead.outbound.parquet import ParquetFolder, Part, Position

# Readers skip files by the ranges of these.
_RANGED = ("timestamp_ms", "sequence_number")


class DeltaFolder(ParquetFolder):
    """A file that a killed export left without its commit is overwritten by the next."""

    _table: DeltaTable

    def position(self) -> Position:
        try:
            self._table = self._opened()
            seq, checksum = map(self._table.transaction_version, self._application_ids)
            if seq is None and self._table.file_uris():
                raise self._foreign()
            known = {field.name for field in self._table.schema().fields}
            if added := [field for field in Schema.from_arrow(self.schema).fields if field.name not in known]:
                self._table.alter.add_columns(added)
        except DeltaError as error:
            raise bad_request(f"The Delta table {self.folder} cannot be opened: {error}") from error
        return Position(seq or 0, checksum or 0)

    @property
    def _application_ids(self) -> tuple[str, str]:
        return f"roadstead/{self.endpoint_id}/seq", f"roadstead/{self.endpoint_id}/checksum"

    def _opened(self) -> DeltaTable:
        if DeltaTable.is_deltatable(self.folder.absolute().as_uri()):
            return DeltaTable(self.folder.absolute().as_uri())
        if any(self.folder.glob("*.parquet")):
            raise self._foreign()
        return DeltaTable.create(self.folder.absolute().as_uri(), self.schema)

    def _commit(self, path: Path, part: Part) -> None:
        added = AddAction(path.name, path.stat().st_size, {}, now_ms(), True, _statistics(path))
        marks = list(map(Transaction, self._application_ids, (part.end.seq, part.end.checksum)))
        properties = CommitProperties(app_transactions=marks)
        try:
            self._table.create_write_transaction(
                [added], "append", self._table.schema(), commit_properties=properties
            )
            self._table.update_incremental()
        except DeltaError as error:
            raise bad_request(f"The Delta table {self.folder} took no commit: {error}") from error


def _statistics(path: Path) -> str:
    columns = pq.read_table(path, columns=list(_RANGED))
    values = columns.to_pydict()
    return json.dumps(
        {
            "numRecords": columns.num_rows,
            "minValues": {name: min(column) for name, column in values.items()},
            "maxValues": {name: max(column) for name, column in values.items()},
            "nullCount": dict.fromkeys(values, 0),
        }
    )
