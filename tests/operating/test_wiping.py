"""No deleted byte stays in SQLite's files, and turns are stored meanwhile."""

import asyncio
import random
import sqlite3
from contextlib import closing
from functools import partial

import pytest

from roadstead.core.ids import new_id
from roadstead.store import personal, wiping
from roadstead.store.database import Database
from roadstead.store.turns import TurnLog
from roadstead.store.whereabouts import Person
from tests.operating.looking import is_on_disk, wordy_turn
from tests.store.rows import execute, fetch, store, turn


@pytest.fixture
def file(tmp_path):
    return tmp_path / "wiped.db"


@pytest.fixture
def opened(file):
    with closing(Database(f"sqlite:///{file}")) as database:
        yield database


def delete_until_bytes_stay(database, file):
    """Returns the words of someone whom `secure_delete` has missed."""
    chance = random.Random(3)
    database.migrate()
    store(database, *(wordy_turn(chance, chance.randrange(6)) for _ in range(3000)))
    for person in range(5):
        asyncio.run(database.write(partial(personal.erase_at_once, Person(label=f"p{person}"))))
        assert asyncio.run(database.empty_log())
        if person > 1 and is_on_disk(file, words := f"<WORDS-OF-{person}>"):
            return words
    pytest.fail("No copy was left, so this shows nothing.")


def test_turns_are_stored_between_the_slices_and_no_row_changes(opened, file, monkeypatch):
    monkeypatch.setattr(wiping, "SLICE_BYTES", 2**16)
    words = delete_until_bytes_stay(opened, file)
    before = fetch(opened, "SELECT * FROM turn_bodies")

    async def wipe_among_turns():
        wipe, log, chance, stored = (
            asyncio.create_task(wiping.wipe(opened)),
            TurnLog(opened),
            random.Random(4),
            0,
        )
        while not wipe.done():
            await log.store(wordy_turn(chance, 9))
            stored += 1
        await log.close()
        return wipe.result(), stored

    left, stored = asyncio.run(wipe_among_turns())
    assert left is None and not is_on_disk(file, words)
    assert stored > 10
    with closing(sqlite3.connect(file)) as afresh:
        assert afresh.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        after = afresh.execute("SELECT * FROM turn_bodies").fetchall()
    assert set(before) <= set(after) and len(after) == len(before) + stored
    assert asyncio.run(opened.write(lambda db: db.exec_driver_sql("PRAGMA wal_autocheckpoint").scalar())) > 0


def test_no_writer_puts_back_the_pages_that_it_remembers(opened, file):
    words = delete_until_bytes_stay(opened, file)
    with closing(sqlite3.connect(file, isolation_level=None)) as other:
        other.execute("PRAGMA cache_size = 100000")
        other.execute("SELECT * FROM turn_bodies").fetchall()
        assert asyncio.run(wiping.wipe(opened)) is None
        other.execute("UPDATE turn_bodies SET response = '[]'")
    execute(opened, "UPDATE turn_bodies SET response = '{}'")
    assert not is_on_disk(file, words)


def test_a_file_with_auto_vacuum_is_rewritten_instead(opened, file):
    with closing(sqlite3.connect(file, isolation_level=None)) as made:
        made.executescript("PRAGMA auto_vacuum = FULL; CREATE TABLE theirs (a)")
    words = delete_until_bytes_stay(opened, file)
    assert asyncio.run(wiping.wipe(opened)) is None and not is_on_disk(file, words)
    assert fetch(opened, "PRAGMA integrity_check") == [("ok",)]


def test_a_long_read_that_holds_the_log_is_reported(opened, file, monkeypatch):
    opened.migrate()
    with closing(sqlite3.connect(file)) as reader, monkeypatch.context() as impatient:
        impatient.setattr(wiping, "LOCK_WAIT_SECONDS", 0.2)
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM turns").fetchall()
        store(opened, turn(new_id()))
        assert "long read" in asyncio.run(wiping.wipe(opened))
    assert asyncio.run(wiping.wipe(opened)) is None
    assert file.with_name("wiped.db-wal").stat().st_size == 0
