import asyncio
import importlib
import pkgutil
import sqlite3
import subprocess
import sys
import threading
import traceback

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect, text
from sqlalchemy.exc import DBAPIError, IntegrityError

import roadstead.store
from roadstead.core.errors import Code, RoadsteadError
from roadstead.store import database as database_module
from roadstead.store import tables
from roadstead.store.database import Database
from roadstead.store.migrations import upgrade
from tests.store.rows import execute, fetch, store, turn
from tests.support.postgres import PASSWORD

ADD_ONE = "INSERT INTO refusals VALUES (0, '', '', 401, 1)"
COUNT = "SELECT count(*) FROM refusals"
MIGRATE = (
    "import sys; from roadstead.store.database import Database; print(flush=True); sys.stdin.read();"
    "Database(sys.argv[1]).migrate(); print('alembic' in sys.modules)"
)


def test_migrations_arrive_at_the_declared_schema(database):
    def compare(connection):
        context = MigrationContext.configure(connection, opts={"version_table": upgrade.VERSION_TABLE})
        for module in pkgutil.iter_modules(roadstead.store.__path__):
            importlib.import_module(f"roadstead.store.{module.name}")
        assert compare_metadata(context, tables.metadata) == []
        for table in tables.metadata.tables.values():  # Alembic does not compare primary keys.
            key = inspect(connection).get_pk_constraint(table.name)
            assert key["constrained_columns"] == table.primary_key.columns.keys()

    asyncio.run(database.read(compare))


def test_file_names_give_the_same_revisions_as_alembic():
    scripts = ScriptDirectory(str(upgrade.FOLDER)).walk_revisions()
    assert [script.revision for script in scripts][::-1] == upgrade.known_revisions()


def test_processes_starting_together_migrate_once_and_the_others_skip_alembic(database_url):
    command = [sys.executable, "-c", MIGRATE, database_url]
    nodes = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(3)]
    for node in nodes:
        node.stdout.readline()
    for node in nodes:
        node.stdin.close()
    assert [node.wait() for node in nodes] == [0, 0, 0]
    assert sorted(node.stdout.read().strip() for node in nodes) == [b"False", b"False", b"True"]
    for node in nodes:
        node.stdout.close()


def test_a_database_from_a_newer_release_is_refused(database):
    execute(database, f"UPDATE {upgrade.VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(RoadsteadError, match=r"newer Roadstead.*9999"):
        database.migrate()


def test_a_failed_migration_says_why_and_leaves_nothing(database_url):
    database = Database(database_url)
    execute(database, "CREATE TABLE turns (other integer)")
    with pytest.raises(RoadsteadError, match=r"could not be set up.*turns.*already exists"):
        database.migrate()
    assert asyncio.run(database.read(lambda connection: inspect(connection).get_table_names())) == ["turns"]
    database.close()


def test_a_write_that_raises_is_rolled_back(database):
    def fail(connection):
        connection.execute(text(ADD_ONE))
        raise KeyError("stop")

    with pytest.raises(KeyError):
        asyncio.run(database.write(fail))
    assert fetch(database, COUNT) == [(0,)]


def test_foreign_keys_hold(database):
    with pytest.raises(IntegrityError):
        execute(database, "INSERT INTO grants VALUES ('endpoint', 'e', 'missing', 'CAN_VIEW')")


def test_a_read_cannot_write(database):
    for _ in range(2):  # A new connection, then a reused one.
        with pytest.raises(DBAPIError, match=r"read-?only"):
            fetch(database, ADD_ONE)


def test_a_read_sees_one_snapshot_and_does_not_hold_up_writes(database):
    def count_around_a_write(connection):
        before = connection.scalar(text(COUNT))
        execute(database, ADD_ONE)
        return before, connection.scalar(text(COUNT))

    assert asyncio.run(database.read(count_around_a_write)) == (0, 0)
    assert fetch(database, COUNT) == [(1,)]


def test_close_finishes_queued_writes(database, database_url):
    async def main():
        gate = threading.Event()
        writes = [lambda _: gate.wait(), lambda connection: connection.execute(text(ADD_ONE)).close()]
        queued = asyncio.gather(*map(database.write, writes))
        await asyncio.sleep(0)
        gate.set()
        database.close()
        await queued

    asyncio.run(main())
    reopened = Database(database_url)
    assert fetch(reopened, COUNT) == [(1,)]
    reopened.close()


def test_sqlite_is_private_and_durable(tmp_path):
    folder = tmp_path / "new folder é"
    database = Database(f"sqlite:///{folder}/a.db")
    database.migrate()
    modes = {path.name: path.stat().st_mode & 0o777 for path in folder.iterdir()}
    assert modes == {"a.db": 0o600, "a.db-wal": 0o600, "a.db-shm": 0o600}
    settings = text("SELECT * FROM pragma_journal_mode, pragma_synchronous")
    assert asyncio.run(database.write(lambda connection: connection.execute(settings).one())) == ("wal", 2)
    database.close()
    assert [path.name for path in folder.iterdir()] == ["a.db"]


def test_a_locked_sqlite_file_fails_turns_until_it_is_released(tmp_path, monkeypatch):
    monkeypatch.setattr(database_module, "LOCK_WAIT_SECONDS", 0.01)
    database = Database(f"sqlite:///{tmp_path}/a.db")
    database.migrate()
    other = sqlite3.connect(tmp_path / "a.db")
    other.execute("BEGIN IMMEDIATE")
    assert ["locked" in error.detail for error in store(database, turn("a"), turn("b"))] == [True, True]
    other.close()
    assert store(database, turn("a")) == [None]
    database.close()


def test_a_file_that_is_not_a_database_is_named(tmp_path):
    (tmp_path / "notes").write_text("words " * 100)
    with pytest.raises(RoadsteadError, match="notes: file is not a database"):
        Database(f"sqlite:///{tmp_path}/notes").migrate()


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("a.db", "cannot be read"),
        ("sqlite://", "must be a file"),
        ("sqlite:///:memory:", "must be a file"),
        ("mysql://user:hidden@127.0.0.1/a", "mysql"),
        ("postgresql://user:hidden@127.0.0.1:port/a", "cannot be read"),
        ("postgresql://user:a@hidden@127.0.0.1/a", "%40"),
    ],
)
def test_bad_urls_are_explained(url, words):
    with pytest.raises(RoadsteadError, match=words) as caught:
        Database(url)
    assert "hidden" not in caught.value.message


def test_a_missing_driver_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(RoadsteadError, match="the `postgres` extra"):
        Database("postgres://user@127.0.0.1/a")


def test_a_failed_login_is_explained_without_the_password(postgres_server):
    url = postgres_server.url("postgres").replace(PASSWORD, "mistaken")
    for form in (url, url.replace(":mistaken", "") + "?password=mistaken"):
        with pytest.raises(RoadsteadError, match="password authentication failed") as caught:
            Database(form).migrate()
        assert "mistaken" not in "".join(traceback.format_exception(caught.value))


def test_postgres_commits_are_durable_whatever_the_default(postgres_server):
    database = Database(postgres_server.fresh_url() + "?options=-csynchronous_commit%3Doff")
    setting = text("SHOW synchronous_commit")
    assert asyncio.run(database.write(lambda connection: connection.scalar(setting))) == "on"
    database.close()


def test_postgres_may_restart(postgres_server):
    database = Database(postgres_server.fresh_url().replace("postgresql:", "postgres:"))
    database.migrate()
    assert fetch(database, COUNT) == [(0,)]
    postgres_server.stop()
    postgres_server.start()
    assert store(database, turn("after a restart")) == [None]
    assert fetch(database, COUNT) == [(0,)]

    postgres_server.stop()
    try:
        assert [error.code for error in store(database, turn("a"), turn("b"))] == [Code.NOT_STORED] * 2
        with pytest.raises(RoadsteadError) as caught:
            fetch(database, COUNT)
    finally:
        postgres_server.start()
    assert caught.value.code is Code.TEMPORARILY_UNAVAILABLE
    assert "127.0.0.1" not in caught.value.message
    assert PASSWORD not in caught.value.detail
    assert store(database, turn("after an outage")) == [None]
    assert fetch(database, "SELECT count(*) FROM turns") == [(2,)]
    database.close()
