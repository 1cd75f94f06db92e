"""Every value of every table survives the way from SQLite to PostgreSQL and back."""

import asyncio
import json
import random
import zipfile
from contextlib import ExitStack, closing

import pytest
from sqlalchemy import JSON, Boolean, Float, Integer, LargeBinary, inspect, null, select

from roadstead.core.errors import RoadsteadError
from roadstead.store.backup.archive import Installation
from roadstead.store.backup.restore import open_backup
from roadstead.store.backup.save import save
from roadstead.store.backup.schema import all_tables
from roadstead.store.database import Database
from roadstead.store.migrations.upgrade import VERSION_TABLE, known_revisions, revision_of
from roadstead.store.storage import FolderStorage
from roadstead.store.views import drop_views, view_names
from tests.store.rows import add_endpoint, execute, fetch, store, turn

TEXTS = ["", "NaN", "\\N", "\\.", "a\tb\r\nc\\", "\u2028é😀", "%s '\" ?", "null", "007"]
VALUES = {
    Boolean: [True, False],
    Integer: [0, -1, 2**31 - 1],
    Float: [0.1234567890123456, -1e300],
    LargeBinary: [b"", bytes(range(256))],
    JSON: [None, True, 3, 0.1234567890123456, *TEXTS, {"a": [1, "é\n", None], "NaN": 1}],
}
# A backup reads meaning into their rows, so test_backup.py has real ones.
NOT_RANDOM = {"endpoints", "versions", "resources"}


@pytest.fixture
def installation(tmp_path):
    with ExitStack() as stack:

        def make(name, url=None):
            database = stack.enter_context(closing(Database(url or f"sqlite:///{tmp_path / name}.db")))
            return Installation(database, FolderStorage(tmp_path / name))

        yield make


def copy(source, target, folder):
    with (folder / "backup.zip").open("wb") as file:
        asyncio.run(save(source, file, "key"))
    with open_backup(folder / "backup.zip") as backup:
        asyncio.run(backup.restore(target, keep_access=True))
    return backup


def fill(connection):
    chance = random.Random(8)

    def value(column, number):
        if keys := list(column.foreign_keys):
            return connection.scalar(select(keys[0].column).offset(number))
        unique = [key for key in column.table.constraints if column.name in key.columns]
        unique += [index for index in column.table.indexes if index.unique and column.name in index.columns]
        if unique:
            return 5 + number if isinstance(column.type, Integer) else f"{column.table.name}-{number}"
        choices = next((values for kind, values in VALUES.items() if isinstance(column.type, kind)), TEXTS)
        return chance.choice([*choices, null()] if column.nullable else choices)

    for table in all_tables():
        needed = {key.column.table.name for key in table.foreign_keys}
        for number in range(0 if NOT_RANDOM & {table.name, *needed} else 30):
            connection.execute(table.insert().values({c.name: value(c, number) for c in table.c}))


def everything(installation):
    def read(connection):
        names = set(inspect(connection).get_table_names()) - {VERSION_TABLE}
        assert names == {table.name for table in all_tables()}
        nulls = lambda table: (column.is_(None) for column in table.c)  # noqa: E731
        return {
            table.name: sorted(map(repr, connection.execute(select(table, *nulls(table)))))
            for table in all_tables()
        }

    return asyncio.run(installation.database.read(read))


def test_there_and_back(installation, postgres_server, tmp_path):
    first, second, third = (
        installation("a"),
        installation("b", postgres_server.fresh_url()),
        installation("c"),
    )
    first.database.migrate()
    asyncio.run(first.database.write(fill))
    assert not copy(first, second, tmp_path).cleaned
    copy(second, third, tmp_path)
    assert everything(first) == everything(second) == everything(third)
    assert store(second.database, turn("next")) == [None]
    assert fetch(second.database, "SELECT seq FROM turns WHERE id = 'next'") == [(35,)]


def test_what_postgresql_refuses_is_mended_and_counted(installation, postgres_server, tmp_path):
    old, new = installation("a"), installation("b", postgres_server.fresh_url())
    old.database.migrate()
    columns = "audit_log (at, actor, action, target, details)"
    execute(old.database, f"INSERT INTO {columns} VALUES (0, 'a' || char(0) || 'b', '', '', '[NaN, 1]')")
    assert copy(old, new, tmp_path).cleaned == {"audit_log": 2}
    assert fetch(new.database, "SELECT actor, details FROM audit_log") == [("a\ufffdb", [None, 1])]


def test_purged_views_stay_away_and_numbers_are_not_given_twice(installation, postgres_server, tmp_path):
    old, new = (installation(name, postgres_server.fresh_url()) for name in "ab")
    old.database.migrate()
    for name in ("kept", "purged"):
        add_endpoint(old.database, name, name)
    asyncio.run(old.database.write(lambda connection: drop_views(connection, "purged")))
    store(old.database, turn("a"), turn("b"))
    execute(old.database, "DELETE FROM turns WHERE id = 'b'")
    copy(old, new, tmp_path)
    store(new.database, turn("c"))
    assert fetch(new.database, "SELECT seq FROM turns ORDER BY seq") == [(1,), (3,)]
    views = fetch(new.database, "SELECT viewname FROM pg_views WHERE schemaname = 'public'")
    assert {name for (name,) in views} == set(view_names("kept"))


def test_numbers_that_sqlite_gave_out_stay_used(installation, database_url, tmp_path):
    old, new = installation("a"), installation("b", database_url)
    old.database.migrate()
    store(old.database, turn("a"), turn("b"))
    execute(old.database, "DELETE FROM turns WHERE id = 'b'")
    copy(old, new, tmp_path)
    store(new.database, turn("c"))
    assert fetch(new.database, "SELECT seq FROM turns ORDER BY seq") == [(1,), (3,)]


def restore_manifest(target, folder, members=None, **fields):
    manifest = {"created_at": 0, "revision": "0001", "tables": {}, "view_prefixes": [], "files": []}
    with zipfile.ZipFile(folder / "made.zip", "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest | {"key_check": ""} | fields))
        for name, content in (members or {}).items():
            archive.writestr(name, content)
    with open_backup(folder / "made.zip") as backup:
        asyncio.run(backup.restore(target))


def test_a_backup_of_an_older_schema_is_migrated(installation, database_url, tmp_path):
    target = installation("a", database_url)
    table = {"columns": ["id", "name", "kind", "is_admin", "created_at"], "rows": 1}
    members = {"tables/principals.jsonl": '["1", "analyst", "user", false, 0]\n'}
    restore_manifest(target, tmp_path, members, tables={"principals": table})
    assert asyncio.run(target.database.read(revision_of)) == known_revisions()[-1]
    assert fetch(target.database, "SELECT name FROM principals") == [("analyst",)]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"revision": "9999"}, "newer Roadstead"),
        ({"files": ["indexes/a/../../../b"]}, "outside the storage"),
        ({"tables": {"principals": {"columns": ["id"], "rows": 1}}}, "0 rows instead of 1"),
    ],
)
def test_a_backup_that_cannot_be_right_is_refused(installation, tmp_path, fields, cause):
    target = installation("a")
    with pytest.raises(RoadsteadError, match=cause):
        restore_manifest(target, tmp_path, {"tables/principals.jsonl": ""}, **fields)
    assert not (tmp_path / "b").exists()
