"""What `backup`, `restore` and `move` do with a server's settings, and how they treat its secret key."""

import asyncio
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy.exc import DBAPIError

from roadstead.cli.locks import sole_use
from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.serving.settings import Settings
from roadstead.store.backup.archive import Installation, Manifest
from roadstead.store.backup.restore import Backup, open_backup
from roadstead.store.backup.save import save
from roadstead.store.database import Database, first_line
from roadstead.store.storage import durable_file
from roadstead.store.storage_settings import StorageSettings
from roadstead.store.wiping import wipe


@dataclass
class Outcome:
    # How many rows each has.
    tables: dict[str, int]
    files: int
    notes: list[str]

    @classmethod
    def of(cls, manifest: Manifest, notes: list[str]) -> "Outcome":
        return cls({name: table.rows for name, table in manifest.tables.items()}, len(manifest.files), notes)


def back_up(settings: Settings, file: Path, *, with_key: bool) -> Outcome:
    if file.exists():
        raise bad_request(f"{file} exists already. Give the backup a new name.")
    if not file.parent.is_dir():
        raise bad_request(f"There is no folder {file.parent}.")
    with _opened(settings, StorageSettings()) as source, durable_file(file) as output:
        manifest = asyncio.run(save(source, output, _source_key(settings), with_key=with_key))
    if with_key:
        return Outcome.of(manifest, ["It holds the secret key: whoever has it can read the stored secrets."])
    note = f"It lacks the secret key, which a restore needs. Keep a copy of {_key_place(settings)} elsewhere."
    return Outcome.of(manifest, [note])


def restore(
    settings: Settings, file: Path, *, replace: bool, lose_secrets: bool, keep_access: bool
) -> Outcome:
    with _opened(settings, StorageSettings()) as target, open_backup(file) as backup:
        present = _key(settings)
        key, notes = present or backup.manifest.secret_key, []
        if not (key and backup.fits(key)):
            if not lose_secrets:
                problem = f"{_key_place(settings)} is another" if key else "there is none here"
                raise bad_request(
                    f"The backup needs the secret key of the server that it came from, and {problem}. Put it in "
                    f"ROADSTEAD_SECRET_KEY or {_key_file(settings)}. If it is lost, add --lose-secrets."
                )
            notes.append("Stored secrets cannot be read. Give models, connections and agents theirs again.")
        elif not present:
            settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
            with durable_file(_key_file(settings)) as output:
                output.write(f"{key}\n".encode())
            notes.append(f"The secret key is now in {_key_file(settings)}.")
        elif settings.secret_key:
            notes.append("Start the server with this same ROADSTEAD_SECRET_KEY.")
        if not replace:
            notes.append(
                "If people were erased or disabled, or lost grants, after the backup, do that again."
            )
        return _load(backup, target, notes, replace=replace, keep_access=keep_access)


def move(settings: Settings, to: str, storage: str | None, *, replace: bool) -> Outcome:
    old_storage = StorageSettings()
    new_storage = StorageSettings(storage=storage or old_storage.storage)
    # The shell may have the new installation's ROADSTEAD_DATABASE already.
    if not (settings.database or "").startswith("sqlite"):
        settings = settings.model_copy(update={"database": None})
    with (
        _opened(settings, old_storage) as source,
        _opened(settings.model_copy(update={"database": to}), new_storage) as target,
    ):
        if target.database.is_sqlite:
            raise bad_request("`move` takes a PostgreSQL URL. For SQLite, use `backup` and `restore`.")
        key = _source_key(settings)
        note = (
            f"Start each node with that --database, ROADSTEAD_STORAGE={target.storage.location}, and "
            f"ROADSTEAD_SECRET_KEY set to what is in {_key_place(settings)}."
        )
        if settings.secret_key and _kept_key(settings) not in (None, key):
            raise bad_request(
                f"ROADSTEAD_SECRET_KEY differs from {_key_file(settings)}. Unset or remove the one that the "
                "old server did not use."
            )
        with (
            sole_use(
                settings.data,
                settings.data / "lock",
                "Stop it first, or its next turns would be left behind.",
            ),
            tempfile.NamedTemporaryFile(dir=settings.data, prefix="move-") as file,
        ):
            asyncio.run(save(source, file.file, key))
            file.flush()
            with open_backup(Path(file.name)) as backup:
                return _load(backup, target, [note], replace=replace, keep_access=True)


def _load(
    backup: Backup, target: Installation, notes: list[str], *, replace: bool, keep_access: bool
) -> Outcome:
    carried = asyncio.run(backup.restore(target, replace=replace, keep_access=keep_access))
    if carried.erased_people:
        notes.append(f"{carried.erased_people:,} erasure(s) made since the backup were applied again.")
        if left := asyncio.run(wipe(target.database)):
            notes.append(f"That did not reach {left}")
    ended = ", ".join(f"{noun} {count:,}" for noun, count in carried.ended.items() if count)
    if ended and carried.is_same_installation:
        notes.append(f"Access that has ended since the backup stays ended: {ended}.")
    elif ended:
        notes.append(
            f"Revoked, since any of them may have been after the backup: {ended}. Make new ones, or restore into an "
            "empty database with --keep-access."
        )
    cleaned = [
        f"In {table}, {count:,} values held NUL or NaN, which PostgreSQL refuses. They have U+FFFD or null there."
        for table, count in backup.cleaned.items()
    ]
    return Outcome.of(backup.manifest, cleaned + notes)


@contextmanager
def _opened(settings: Settings, storage: StorageSettings) -> Iterator[Installation]:
    with closing(Database(settings.database_url)) as database:
        failures: tuple[type[Exception], ...] = (OSError, DBAPIError, *_driver_errors(database))
        try:
            yield Installation(database, storage.open(settings.data / "storage"))
        except failures as error:
            raise RoadsteadError(Code.INTERNAL_ERROR, f"Nothing was copied: {first_line(error)}") from error


def _driver_errors(database: Database) -> tuple[type[Exception], ...]:
    if database.is_sqlite:
        return (sqlite3.Error,)
    import psycopg

    return (psycopg.Error,)


def _source_key(settings: Settings) -> str:
    if settings.database is None and not (settings.data / "roadstead.db").exists():
        raise bad_request(f"There is no Roadstead database in {settings.data}. Give --data.")
    if key := _key(settings):
        return key
    raise bad_request(
        f"The server's secret key is in neither ROADSTEAD_SECRET_KEY nor {_key_file(settings)}. "
        "It is needed so that a restore can tell the right key from a wrong one."
    )


def _key(settings: Settings) -> str | None:
    return settings.secret_key or _kept_key(settings)


def _kept_key(settings: Settings) -> str | None:
    return _key_file(settings).read_text().strip() if _key_file(settings).exists() else None


def _key_file(settings: Settings) -> Path:
    return settings.data / "secret-key"


def _key_place(settings: Settings) -> str:
    return "ROADSTEAD_SECRET_KEY" if settings.secret_key else str(_key_file(settings))
