import asyncio
import random
import threading
import time

import pytest
from sqlalchemy import insert

from roadstead.core.errors import RoadsteadError
from roadstead.store import feeds
from roadstead.store.database import Database
from roadstead.store.tables import turns
from tests.store.rows import fetch, store, turn

FACTS = {"requester": "a", "origin": "api", "streamed": False, "started_at": 1, "duration_ms": 1}


async def read_on(database, after, endpoint_id=None, most=7):
    until, stretches = (await feeds.all_settled(database))[feeds.TURNS], []
    while after < until:
        stretch = await database.read(
            lambda db, after=after: feeds.next_stretch(db, feeds.TURNS, endpoint_id, after, until, most)
        )
        stretches.append(stretch.seqs)
        after = stretch.end
    return stretches, after


def test_a_reader_beside_writers_that_commit_out_of_order_sees_each_row_once(database, database_url):
    async def write(number):
        node, chance = Database(database_url), random.Random(number)

        def add(connection):
            row = {
                "id": f"{number}-{chance.random()}",
                "endpoint_id": chance.choice("ab"),
                "status_code": 200,
            }
            connection.execute(insert(turns).values(**row, **FACTS))
            time.sleep(chance.choice([0, 0, 0.005, 0.03]))
            if chance.random() < 0.1:
                raise KeyError("rolled back")

        await asyncio.gather(*(node.write(add) for _ in range(30)), return_exceptions=True)
        node.close()

    async def main():
        writing, seen, after, is_last = asyncio.gather(*map(write, range(4))), [], 0, False
        while not is_last:
            is_last = writing.done()
            stretches, after = await read_on(database, after, "a")
            seen += [seq for stretch in stretches for seq in stretch]
        return seen

    seen = asyncio.run(main())
    assert len(seen) > 30
    assert seen == [
        seq for (seq,) in fetch(database, "SELECT seq FROM turns WHERE endpoint_id = 'a' ORDER BY 1")
    ]


def test_large_rows_come_a_few_at_a_time(database):
    store(database, *(turn(str(n), trace="é" * (feeds.STRETCH_BYTES // 4)) for n in range(5)))
    assert asyncio.run(read_on(database, 0))[0] == [[1, 2], [3, 4], [5]]


def test_a_writer_that_hangs_gives_an_error_and_no_position(postgres_server, monkeypatch):
    monkeypatch.setattr(feeds, "WRITER_WAIT_SECONDS", 0.2)
    database, drawn, go = Database(postgres_server.fresh_url()), threading.Event(), threading.Event()
    database.migrate()

    def hang(connection):
        connection.execute(insert(turns).values(id="x", endpoint_id="a", status_code=200, **FACTS))
        drawn.set()
        go.wait(30)

    async def main():
        hanging = asyncio.ensure_future(database.write(hang))
        await asyncio.to_thread(drawn.wait)
        with pytest.raises(RoadsteadError, match="writes turns has been open"):
            await feeds.all_settled(database)
        go.set()
        await hanging

    asyncio.run(main())
    database.close()
