"""Writes a backup: every table from one snapshot, and the files that the snapshot refers to."""

import io
from collections.abc import Iterator
from contextlib import closing
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from sqlalchemy import Connection, Table

from roadstead.core.errors import bad_request
from roadstead.core.ids import now_ms
from roadstead.core.jsonio import dumps
from roadstead.core.levels import ResourceType
from roadstead.store import catalog
from roadstead.store.backup import rows, schema
from roadstead.store.backup.archive import MANIFEST, Installation, Manifest, TableEntry, member_for
from roadstead.store.migrations.upgrade import known_revisions, revision_of
from roadstead.store.resources import list_resources
from roadstead.store.secrets import Vault
from roadstead.store.storage import BUNDLES, PIECE_BYTES, Storage, index_folder
from roadstead.store.storage_lock import StorageLock


async def save(source: Installation, file: IO[bytes], secret_key: str, *, with_key: bool = False) -> Manifest:
    def write(connection: Connection) -> Manifest:
        revision = _current_revision(connection, source.database.label)
        files = sorted(set(_files_in_use(connection, source.storage)))
        with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            for key in files:
                # Bundles are compressed already, and vectors hardly shrink.
                with archive.open(ZipInfo(key), "w", force_zip64=True) as member:
                    member.writelines(source.storage.read(key))
            lock.confirm()
            lock.close()
            manifest = Manifest(
                created_at=created_at,
                revision=revision,
                tables={table.name: _save_table(connection, table, archive) for table in schema.all_tables()},
                view_prefixes=schema.view_prefixes(connection),
                files=files,
                key_check=Vault(secret_key).seal(MANIFEST),
                secret_key=secret_key if with_key else None,
            )
            archive.writestr(MANIFEST, manifest.model_dump_json(indent=2))
        return manifest

    with closing(StorageLock(source.database)) as lock:
        # Before the snapshot begins, so that every index stays as the snapshot describes it.
        lock.take()
        created_at = now_ms()
        return await source.database.read(write)


def _current_revision(connection: Connection, label: str) -> str:
    revision, ours = revision_of(connection), known_revisions()[-1]
    if revision is None:
        raise bad_request(f"There is no Roadstead installation in {label}.")
    if revision != ours:
        raise bad_request(
            f"{label} has schema {revision}, and this Roadstead has {ours}. Use the version that its server runs."
        )
    return revision


def _files_in_use(connection: Connection, storage: Storage) -> Iterator[str]:
    stored, absent = set(storage.files(BUNDLES)), []
    for endpoint in catalog.load_endpoints(connection):
        for version in (version for version in endpoint.versions if version.spec.bundle):
            if (key := f"{BUNDLES}/{version.spec.bundle}") in stored:
                yield key
            else:
                absent.append(f"the bundle of {endpoint.name} {version.name}")
    for index in list_resources(connection, ResourceType.INDEX):
        keys = list(storage.files(index_folder(index)))
        if index.settings.get("chunks") and not keys:
            absent.append(f"the index {index.name}")
        yield from keys
    if absent:
        raise bad_request(
            f"{storage.location} lacks {', '.join(absent[:5])}, so the copy would not be whole. "
            "Give the --data and ROADSTEAD_STORAGE that its server has, and no other."
        )


def _save_table(connection: Connection, table: Table, archive: ZipFile) -> TableEntry:
    count = 0
    member = archive.open(member_for(table.name), "w", force_zip64=True)
    with io.BufferedWriter(member, PIECE_BYTES) as lines:
        for row in rows.read_rows(connection, table):
            lines.write(dumps(row) + b"\n")
            count += 1
    return TableEntry(columns=table.c.keys(), rows=count, sequences=rows.read_sequences(connection, table))
