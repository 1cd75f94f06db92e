"""Puts a backup into an installation: first the files, where nothing uses them, then the rows in one transaction."""

import io
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import msgspec
import pydantic
from sqlalchemy import Connection, MetaData, Table, delete, select
from sqlalchemy.exc import OperationalError

from roadstead.core.errors import RoadsteadError, bad_request
from roadstead.core.ids import new_id
from roadstead.core.jsonio import loads
from roadstead.core.levels import ResourceType
from roadstead.store import views
from roadstead.store.backup import rows, schema
from roadstead.store.backup.archive import FILE_KEY, MANIFEST, Installation, Manifest, member_for
from roadstead.store.backup.since import Carrying, Present
from roadstead.store.migrations import upgrade
from roadstead.store.migrations.upgrade import migrate_to, revision_of
from roadstead.store.resources import list_resources, put_resource
from roadstead.store.secrets import Vault
from roadstead.store.storage import INDEXES, PIECE_BYTES, index_folder
from roadstead.store.storage_lock import StorageLock
from roadstead.store.tables import endpoints, turns

_LOCK_ATTEMPTS = 100


class Backup:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self.manifest = Manifest.model_validate_json(archive.read(MANIFEST))
        if not all(map(FILE_KEY.fullmatch, self.manifest.files)):
            raise BadZipFile("it names a file outside the storage")
        if self.manifest.revision not in upgrade.known_revisions():
            raise bad_request("A newer Roadstead made this backup. Upgrade Roadstead to restore it.")
        # By table, the values that PostgreSQL could not take as they were.
        self.cleaned: Counter[str] = Counter()
        # New names for the indexes' folders, since the storage may hold these very indexes, in use.
        self._folders: dict[str, str] = defaultdict(new_id)

    def fits(self, secret_key: str) -> bool:
        with suppress(RoadsteadError):
            return Vault(secret_key).unseal(self.manifest.key_check) == MANIFEST
        return False

    async def restore(
        self, target: Installation, *, replace: bool = False, keep_access: bool = False
    ) -> Carrying:
        def load(connection: Connection) -> tuple[list[str], Carrying]:
            is_occupied = self._check_room(connection, target, replace)
            replaced, present = _clear(connection, self.manifest) if is_occupied else ([], Present())
            self._load_tables(connection)
            carrying = Carrying(connection, present, keeps_access=keep_access)
            carrying.run()
            lock.confirm()
            # If the commit's reply is lost it may still have happened, so from here the new files stay.
            self._folders.clear()
            return replaced, carrying

        # A write, because that makes a new SQLite file.
        await target.database.write(lambda connection: self._check_room(connection, target, replace))
        target.storage.check()
        with closing(StorageLock(target.database)) as lock:
            lock.take()
            unused: list[str] = []
            try:
                self._load_files(target)
                unused, carrying = await target.database.write(load)
            finally:
                with suppress(RoadsteadError):
                    for folder in unused + [f"{INDEXES}/{name}" for name in self._folders.values()]:
                        target.storage.remove(folder)
        return carrying

    def _check_room(self, connection: Connection, target: Installation, replace: bool) -> bool:
        """Whether there is an installation to replace."""
        revision = revision_of(connection)
        if revision and not replace:
            raise bad_request(
                f"{target.database.label} holds an installation already. "
                "Use an empty database, or add --replace to erase that one."
            )
        if revision and {revision, self.manifest.revision} != {upgrade.known_revisions()[-1]}:
            raise bad_request(
                "--replace needs a backup and a database of this Roadstead's version. Use an empty database."
            )
        return revision is not None

    def _load_files(self, target: Installation) -> None:
        for key in self.manifest.files:
            parts = key.split("/")
            if parts[0] == INDEXES:
                parts[1] = self._folders[parts[1]]
            with self._archive.open(key) as member:
                target.storage.write("/".join(parts), member)

    def _load_tables(self, connection: Connection) -> None:
        # An older backup is loaded into the schema of its day, and then migrated like any database.
        migrate_to(connection, self.manifest.revision)
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA defer_foreign_keys = ON")
        reflected = MetaData()
        for name, entry in self.manifest.tables.items():
            table = Table(name, reflected, autoload_with=connection)
            # A migration may have put rows there, which the backup has too.
            connection.execute(delete(table))
            with io.BufferedReader(self._archive.open(member_for(name)), PIECE_BYTES) as lines:  # type: ignore[type-var]
                rows.write_rows(connection, table, entry.columns, map(loads, lines), self.cleaned)
            if (count := rows.count_rows(connection, table)) != entry.rows:
                raise BadZipFile(f"{name} has {count:,} rows instead of {entry.rows:,}")
            rows.advance_sequences(connection, table, entry.sequences)
            if count:
                connection.exec_driver_sql(f"ANALYZE {connection.dialect.identifier_preparer.quote(name)}")
        upgrade.to_head(connection)
        self._link(connection)

    def _link(self, connection: Connection) -> None:
        for endpoint_id, prefix in connection.execute(select(endpoints.c.id, endpoints.c.table_prefix)).all():
            if prefix in self.manifest.view_prefixes:
                views.create_views(connection, endpoint_id, prefix)
        for index in list_resources(connection, ResourceType.INDEX):
            settings = index.settings | {"folder": self._folders[index_folder(index).partition("/")[2]]}
            put_resource(connection, ResourceType.INDEX, index.name, settings, index.creator)


@contextmanager
def open_backup(path: Path) -> Iterator[Backup]:
    try:
        archive = ZipFile(path)
    except OSError as error:
        raise bad_request(f"{path} cannot be read: {error.strerror}.") from None
    except BadZipFile:
        raise bad_request(f"{path} is cut short, or is not a Roadstead backup.") from None
    try:
        with archive:
            yield Backup(archive)
    except (
        BadZipFile,
        EOFError,
        KeyError,
        zlib.error,
        msgspec.DecodeError,
        pydantic.ValidationError,
    ) as error:
        cause = str(error).partition("\n")[0]
        raise bad_request(f"{path} is damaged, or is not a Roadstead backup: {cause:.200}") from None


def _clear(connection: Connection, manifest: Manifest) -> tuple[list[str], Present]:
    """Empties the tables, and returns the folders of the indexes that were there, and what is carried over."""
    tables = schema.all_tables()
    if connection.dialect.name == "postgresql":
        _shut_out_writers(connection, tables)
    present = Present.read(connection, manifest.created_at)
    folders = [index_folder(index) for index in list_resources(connection, ResourceType.INDEX)]
    for prefix in set(schema.view_prefixes(connection)) - set(manifest.view_prefixes):
        views.drop_views(connection, prefix)
    for table in reversed(tables):
        connection.execute(delete(table))
    return folders, present


def _shut_out_writers(connection: Connection, tables: list[Table]) -> None:
    """Readers go on. Giving up sooner than PostgreSQL looks for deadlocks means that no turn loses one."""
    names = ", ".join(connection.dialect.identifier_preparer.quote(table.name) for table in (turns, *tables))
    for _ in range(_LOCK_ATTEMPTS):
        with suppress(OperationalError), connection.begin_nested():
            connection.exec_driver_sql("SET LOCAL lock_timeout = '200ms'")
            connection.exec_driver_sql(f"LOCK TABLE {names} IN EXCLUSIVE MODE")
            connection.exec_driver_sql("SET LOCAL lock_timeout = '30s'")
            return
    raise bad_request("The database is too busy to be replaced. Stop the servers, and try again.")
