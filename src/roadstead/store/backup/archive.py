"""A backup is a ZIP file: `manifest.json`, `tables/NAME.jsonl` with an array for each row, and the storage's files."""

import re
from dataclasses import dataclass

from pydantic import BaseModel

from roadstead.store.database import Database
from roadstead.store.storage import BUNDLES, INDEXES, Storage

MANIFEST = "manifest.json"
# No key can lead out of the storage.
FILE_KEY = re.compile(rf"{BUNDLES}/[0-9a-f]{{64}}|{INDEXES}(/[^./][^/]*){{2,}}")


@dataclass(frozen=True, slots=True)
class Installation:
    database: Database
    storage: Storage


class TableEntry(BaseModel):
    columns: list[str]
    rows: int
    # By column, the last number that PostgreSQL gave out, whose row may be gone.
    sequences: dict[str, int] = {}


class Manifest(BaseModel):
    created_at: int
    revision: str
    # Each table comes after those that it refers to.
    tables: dict[str, TableEntry]
    # The endpoints that have views. A deleted one keeps them until its logs are purged.
    view_prefixes: list[str]
    files: list[str]
    # Only the secret key opens it.
    key_check: str
    secret_key: str | None = None

    @property
    def rows(self) -> int:
        return sum(table.rows for table in self.tables.values())


def member_for(table: str) -> str:
    return f"tables/{table}.jsonl"
