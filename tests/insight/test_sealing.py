"""Lists and charts stay exact whatever happens around the background indexing."""

import asyncio
from functools import partial

import psycopg

from roadstead.store import blocks, feeds, seals, traffic_charts, turn_search
from roadstead.store.block_tables import BLOCK_TURNS
from roadstead.store.database import Database
from roadstead.store.periods import periods_of
from roadstead.store.sealing import seal_full_blocks
from roadstead.store.tallies import Slot
from roadstead.store.turn_filter import TurnFilter
from tests.insight.history import START, write
from tests.store.rows import fetch, store, turn


def add(database, label, count):
    rows = [turn(f"{label}-{n}", question=f"{label} {n}.", started_at=START + n) for n in range(count)]
    assert not any(store(database, *rows))
    return [row.id for row in rows]


def seal(database):
    asyncio.run(seal_full_blocks(database))


def pages(database, words, limit=5000):
    wanted, found = TurnFilter(endpoint_id="endpoint-1", search=words), []
    while not found or found[-1].next:
        find = partial(turn_search.find, wanted=wanted, limit=limit, before=found[-1].next if found else None)
        found.append(asyncio.run(database.read(find)))
    return [page.seqs for page in found]


def matches(database, words):
    return sum(map(len, pages(database, words)))


def charted(database):
    def read(connection):
        return traffic_charts.by_version(
            connection, "endpoint-1", periods_of(START, START + 3_600_000), False
        )

    return sum(lines[:, Slot.TURNS].sum() for lines in asyncio.run(database.read(read)).values())


def test_deleted_turns_leave_the_index_and_the_charts(database):
    ids = add(database, "old", BLOCK_TURNS + 10)
    seal(database)
    write(database, partial(blocks.delete_turns, ids=ids[:100]))
    assert fetch(database, "SELECT count(*) FROM turn_signatures") == [(0,)]
    for _ in ("before it is sealed again", "and after"):
        assert matches(database, "old") == charted(database) == len(ids) - 100
        seal(database)
    assert fetch(database, "SELECT block FROM turn_blocks") == [(0,)]


def test_turns_stored_after_the_newest_were_deleted_are_found(database):
    ids = add(database, "old", BLOCK_TURNS + 10)
    write(database, partial(blocks.delete_turns, ids=ids[-50:-10]))
    seal(database)
    write(database, partial(blocks.delete_turns, ids=ids[-10:]))
    add(database, "new", 80)
    seal(database)
    assert matches(database, "new") == 80
    assert charted(database) == len(ids) - 50 + 80


def test_a_seal_is_dropped_if_a_turn_was_deleted_meanwhile(database):
    ids = add(database, "old", BLOCK_TURNS + 10)
    made = asyncio.run(database.read(partial(seals.make, 0)))
    write(database, partial(blocks.delete_turns, ids=ids[5:6]))
    write(database, partial(seals.save, made))
    assert charted(database) == len(ids) - 1


def test_two_nodes_count_each_turn_once(database, database_url):
    count = len(add(database, "old", 2 * BLOCK_TURNS + 10))
    other = Database(database_url)

    async def both():
        await asyncio.gather(seal_full_blocks(database), seal_full_blocks(other))

    asyncio.run(both())
    other.close()
    assert fetch(database, "SELECT count(*) FROM turn_blocks") == [(2,)]
    assert matches(database, "old") == charted(database) == count


def test_a_slow_search_goes_on_where_it_stopped(database, monkeypatch):
    add(database, "old", 2 * BLOCK_TURNS + 10)
    seal(database)
    [whole] = pages(database, "7")
    monkeypatch.setattr(turn_search, "PATIENCE_SECONDS", -1)
    short = pages(database, "7")
    assert len(short) > 1
    assert [seq for page in short for seq in page] == whole


def test_a_late_commit_on_postgresql_is_waited_for(postgres_server, monkeypatch):
    url = postgres_server.fresh_url()
    database = Database(url)
    database.migrate()
    looks, open_writers = [], feeds._open_writers
    with psycopg.connect(url) as late:
        late.execute(
            "INSERT INTO turns (id, endpoint_id, requester, origin, streamed, started_at, duration_ms, status_code)"
            f" VALUES ('late', 'endpoint-1', 'analyst', 'api', false, {START}, 1, 200)"
        )
        late.execute("INSERT INTO turn_bodies VALUES ('late', 'tardy', '', '', '{}', '{}', NULL)")
        add(database, "old", BLOCK_TURNS + 10)

        def commit_at_the_third_look(connection, feed):
            looks.append(open_writers(connection, feed))
            if len(looks) == 3:
                late.commit()
            return looks[-1]

        monkeypatch.setattr(feeds, "_open_writers", commit_at_the_third_look)
        seal(database)
    assert fetch(database, "SELECT block FROM turn_blocks") == [(0,)]
    assert matches(database, "tardy") == 1
    assert charted(database) == BLOCK_TURNS + 11
    database.close()
