"""What metrics add to a turn, and how long erasure and retention take.

python benchmarks/upkeep.py [--turns 50000] [--database URL]
"""

import argparse
import asyncio
import tempfile
import time
import timeit
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

from roadstead.core.ids import new_id
from roadstead.store import personal, retention, whereabouts
from roadstead.store.database import Database
from roadstead.store.turns import TurnLog, TurnRow, insert_turns
from roadstead.store.wiping import wipe
from roadstead.upkeep import erasing

PEOPLE = 50


def row(number: int) -> TurnRow:
    return TurnRow(
        id=new_id(),
        endpoint_id="endpoint",
        version_id="version",
        requester=f"person-{number % PEOPLE}",
        streamed=True,
        started_at=number,
        duration_ms=900,
        first_token_ms=200,
        status_code=200,
        input_tokens=300,
        output_tokens=80,
        request="q" * 500,
        response="a" * 500,
        trace="t" * 3000,
    )


@contextmanager
def timed(what: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    print(f"{what}: {time.perf_counter() - wall:.2f} s, {time.process_time() - cpu:.2f} s of CPU")


async def measure(database: Database, turns: int) -> None:
    log, sample = TurnLog(database), row(0)

    def count() -> None:
        asked_at = time.perf_counter()
        log.figures.commit.add(time.perf_counter() - asked_at)
        log._count(sample, 200)

    best = min(timeit.repeat(count, timer=time.process_time, number=20_000))
    print(f"Counting a turn: {best / 20_000 * 1e6:.1f} µs of CPU")
    for start in range(0, turns, 1000):
        await database.write(partial(insert_turns, list(map(row, range(start, start + 1000)))))
    whereabouts.all_tables()
    person = whereabouts.Person(name="person-0")
    with timed(f"Finding one person among {turns:,} turns"):
        found = await database.read(partial(personal.find, person))
    with timed(f"Erasing their {len(found.turn_ids):,} turns"):
        await erasing.erase(database, person, found, partial(asyncio.sleep, 0, {}))
    if database.is_sqlite:
        with timed("Wiping the file once more"):
            await wipe(database)
        for name, work in (("wipe", wipe(database)), ("VACUUM", database.rewrite_file())):
            task, waits = asyncio.create_task(work), []
            while not task.done():
                asked_at = time.perf_counter()
                await log.store(row(1))
                waits.append(time.perf_counter() - asked_at)
            print(f"A turn's longest wait during a {name}: {max(waits) * 1000:.0f} ms")
    await database.write(lambda connection: retention.set_days(connection, "endpoint", 1))
    with timed("Expiring the rest, without pauses"):
        while await database.write(lambda connection: retention.erase_some_expired(connection, "endpoint")):
            pass


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=50_000)
    parser.add_argument("--database", help="An empty database. By default, SQLite in a temporary folder.")
    given = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Database(given.database or f"sqlite:///{folder}/db")) as opened,
    ):
        opened.migrate()
        asyncio.run(measure(opened, given.turns))
