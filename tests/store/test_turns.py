import asyncio
import json
import random
import signal
import subprocess
import sys
import threading
from dataclasses import asdict, fields
from pathlib import Path

from sqlalchemy import select, text

from roadstead.core.errors import Code
from roadstead.store import tables
from roadstead.store.turns import TurnLog, TurnRow
from tests.store.rows import fetch, store, turn

STORE_FOR_EVER = """
import asyncio, itertools, sys
from roadstead.store.database import Database
from roadstead.store.turns import TurnLog
from tests.store.rows import turn

async def main():
    log, ids = TurnLog(Database(sys.argv[1])), map(str, itertools.count())
    async def caller():
        for id in ids:
            await log.store(turn(id, trace="x" * 12_000))
            print(id, flush=True)
    await asyncio.gather(*(caller() for _ in range(8)))

asyncio.run(main())
"""


def stored_rows(database):
    turns, bodies = tables.turns, tables.turn_bodies
    query = select(turns, bodies).join(bodies, bodies.c.turn_id == turns.c.id).order_by(turns.c.seq)
    found = asyncio.run(database.read(lambda connection: connection.execute(query).mappings().all()))
    return [TurnRow(**{field.name: row[field.name] for field in fields(TurnRow)}) for row in found]


def test_a_row_has_every_column():
    columns = {*tables.turns.c.keys(), *tables.turn_bodies.c.keys()} - {"seq", "turn_id"}
    assert set(asdict(turn("a"))) == columns


def test_rows_come_back_whole_and_in_order(database):
    chance = random.Random(1)
    pieces = ["a", "é", "日本", "🙂", "'", '"', "%s", "?", ":name", "\\", "\n", "\\u0000", "NaN"]

    def anything(field):
        if field.type in (str | None, int | None) and chance.random() < 0.3:
            return None
        if field.type in (int, int | None):
            return chance.randrange(2**31)
        if field.type is bool:
            return chance.random() < 0.5
        return "".join(chance.choices(pieces, k=chance.randrange(12)))

    rows = [TurnRow(**{f.name: anything(f) for f in fields(TurnRow)} | {"id": str(n)}) for n in range(150)]
    rows.append(turn("large", request="x" * 2**22))
    assert store(database, *rows) == [None] * len(rows)
    assert stored_rows(database) == rows


def test_odd_values_are_cleaned_and_flagged(database):
    odd = [
        turn("nul", question="a\0b", user_id="é\0", flags="repaired"),
        turn("half an emoji", request='{"input": "\ud83d"}'),
        turn("numbers", input_tokens=10**30, output_tokens=-1, first_token_ms=7, duration_ms=2**40),
        turn("plain"),
    ]
    assert store(database, *odd) == [None] * 4
    nul, half, numbers, plain = stored_rows(database)
    assert (nul.question, nul.user_id, nul.flags) == ("a\ufffdb", "é\ufffd", "repaired,cleaned")
    assert json.loads(half.request) == {"input": "\ufffd"}
    assert (numbers.input_tokens, numbers.output_tokens, numbers.first_token_ms) == (None, None, 7)
    assert (numbers.duration_ms, numbers.flags) == (2**31 - 1, "cleaned")
    assert plain == turn("plain")


def test_a_hopeless_row_fails_alone_and_its_text_stays_out_of_the_log(database, caplog):
    rows = [turn(str(n), question="private words") for n in range(20)]
    rows[3].id, rows[11].request, rows[12].started_at = "0", None, 10**30
    failures = {n: error.code for n, error in enumerate(store(database, *rows)) if error}
    assert failures == dict.fromkeys([3, 11, 12], Code.NOT_STORED)
    assert stored_rows(database) == [row for n, row in enumerate(rows) if n not in failures]
    assert fetch(database, "SELECT count(*) FROM turns") == [(17,)]
    assert "Turn 11 could not be stored" in caplog.text
    assert "private words" not in caplog.text


def test_waiting_rows_share_a_commit_and_outlive_their_callers(database, monkeypatch):
    gate, writes, write = threading.Event(), [], database.write

    def held_write(fn):
        writes.append(fn)
        return write(lambda connection: gate.wait(60) and fn(connection))

    async def main():
        log = TurnLog(database)
        callers = []
        for n in range(10):
            callers.append(asyncio.create_task(log.store(turn(str(n)))))
            await asyncio.sleep(0.001)
        assert not any(caller.done() for caller in callers)
        for caller in callers[:-1]:
            caller.cancel()
        gate.set()
        await callers[-1]

    monkeypatch.setattr(database, "write", held_write)
    asyncio.run(main())
    assert len(writes) == 2
    assert len(stored_rows(database)) == 10


def test_close_waits_for_rows_that_nobody_awaits(database):
    async def main():
        log = TurnLog(database)
        caller = asyncio.create_task(log.store(turn("a")))
        await asyncio.sleep(0)
        caller.cancel()
        await log.close()

    asyncio.run(main())
    assert stored_rows(database) == [turn("a")]


def test_acknowledged_rows_survive_a_kill(database, database_url):
    command = [sys.executable, "-c", STORE_FOR_EVER, database_url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2]) as child:
        acknowledged = {child.stdout.readline().strip() for _ in range(200)}
        child.send_signal(signal.SIGKILL)
    assert len(acknowledged) == 200
    assert acknowledged <= {row.id for row in stored_rows(database) if len(row.trace) == 12_000}


def test_refusals_add_up_unprompted_and_on_close(database):
    async def main():
        log = TurnLog(database)
        for _ in range(1000):
            log.count_refusal("", "", 401)
        async with asyncio.timeout(60):
            while not await database.read(lambda c: c.scalar(text("SELECT count(*) FROM refusals"))):  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        log.count_refusal("", "", 401)
        log.count_refusal("endpoint-1", "analyst", 403)
        await log.close()

    asyncio.run(main())
    totals = (
        "SELECT endpoint_id, requester, status_code, sum(count) FROM refusals GROUP BY 1, 2, 3 ORDER BY 3"
    )
    assert fetch(database, totals) == [("", "", 401, 1001), ("endpoint-1", "analyst", 403, 1)]
    assert fetch(database, "SELECT DISTINCT hour % 3600000 FROM refusals") == [(0,)]
