"""Fill a database with turns, then time the web app's lists, searches, charts and pages through HTTP.

python -m benchmarks.queries [--turns 1000000] [--database URL_OF_AN_EMPTY_DATABASE] [--folder DIR]
"""

import argparse
import asyncio
import itertools
import random
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil
from sqlalchemy import func, insert, select

from roadstead.core.ids import now_ms
from roadstead.core.specs import VersionSpec
from roadstead.store import catalog
from roadstead.store.database import Database
from roadstead.store.periods import DAY_MS, HOUR_MS
from roadstead.store.review_tables import assessments
from roadstead.store.sealing import seal_full_blocks
from roadstead.store.tables import turns, versions
from roadstead.store.turns import TurnLog, TurnRow
from tests.support.server import Server

ENDPOINT = "/api/v1/endpoints/bench"
DAYS = 30
TARGET_MS = 100
REPEATS = 7
RATED_SHARE = JUDGED_SHARE = 0.02
LETTERS = (
    "eeeeeeeeeeeetttttttttaaaaaaaaooooooooiiiiiiinnnnnnnsssssshhhhhhrrrrrrddddllllcccuuummwwffggyyppbvkjxqz"
)
KANJI = [chr(code) for code in range(0x4E00, 0x4E00 + 1500)]


class Writer:
    """Made-up text whose words, like real ones, range from everywhere to nearly nowhere."""

    def __init__(self):
        self.random = chance = random.Random(1)
        self.english = ["".join(chance.choices(LETTERS, k=chance.randint(3, 9))) + " " for _ in range(30_000)]
        self.japanese = [
            "".join(chance.choices(KANJI, k=2)) + chance.choice("はのをにがで") for _ in range(30_000)
        ]
        self._weights = list(itertools.accumulate(1 / rank for rank in range(1, 30_001)))

    def text(self, number, words):
        language = self.japanese if number % 5 == 0 else self.english
        return "".join(self.random.choices(language, cum_weights=self._weights, k=words))


def add_endpoint(connection):
    endpoint = catalog.add_endpoint(connection, "bench", "admin")
    ids = [
        catalog.add_version(connection, endpoint, VersionSpec.model_construct(), "admin").id for _ in range(3)
    ]
    # Removed, so that the server starts no workers for them.
    connection.execute(versions.update().values(removed_at=1))
    return endpoint.id, ids


def make_turn(number, started_at, endpoint_id, version_ids, writer):
    chance = writer.random
    status = chance.choices([200, 424, 499, 504], [9790, 150, 59, 1])[0]
    duration = int(chance.lognormvariate(7, 0.7))
    return TurnRow(
        id=f"{started_at:012x}-{number:023x}",
        endpoint_id=endpoint_id,
        version_id=chance.choice(version_ids),
        requester=f"app-{number // 4 % 7}",
        user_id=f"user-{number // 4 % 20_000}",
        conversation_id=f"conversation-{number // 4}",
        origin="evaluation" if number % 100_000 < 500 else "api",
        streamed=True,
        started_at=started_at,
        duration_ms=duration,
        first_token_ms=duration // 4,
        status_code=status,
        input_tokens=chance.randrange(2000),
        output_tokens=chance.randrange(400),
        question=writer.text(number, 10),
        answer=writer.text(number, 40) + (" order ZX-48213 返品手続き" if number == 1000 else ""),
        request="{}",
        response="{}",
    )


def make_assessments(rows, chance):
    for row in rows:
        shared = {
            "id": row.id, "is_current": True, "created_at": row.started_at, "turn_id": row.id,
            "endpoint_id": row.endpoint_id, "version_id": row.version_id, "turn_started_at": row.started_at,
            "source_id": "analyst", "is_expectation": False, "reasons": [], "metadata": {},
        }  # fmt: skip
        if chance.random() < RATED_SHARE:
            rating = "positive" if chance.random() < 0.8 else "negative"
            yield shared | {
                "source_type": "human",
                "name": "answer_correct",
                "value": rating,
                "rating": rating,
            }
        if chance.random() < JUDGED_SHARE:
            value = chance.choice(["yes", "no"])
            yield shared | {
                "source_type": "llm_judge",
                "name": "groundedness",
                "value": value,
                "rating": None,
            }


def add_assessments(rows, connection):
    connection.execute(insert(assessments), rows)


async def fill(url, count, writer):
    database = Database(url)
    database.migrate()
    if not await database.read(lambda connection: connection.scalar(select(func.max(turns.c.seq)))):
        endpoint_id, version_ids = await database.write(add_endpoint)
        log, first = TurnLog(database), now_ms() - DAYS * DAY_MS
        for start in range(0, count, 5000):
            numbers = range(start, min(start + 5000, count))
            rows = [
                make_turn(n, first + n * DAYS * DAY_MS // count, endpoint_id, version_ids, writer)
                for n in numbers
            ]
            await asyncio.gather(*map(log.store, rows))
            if made := list(make_assessments(rows, writer.random)):
                await database.write(partial(add_assessments, made))
        started = time.process_time()
        await seal_full_blocks(database)
        print(f"Indexing took {(time.process_time() - started) / count * 1e6:.0f} µs of CPU a turn.")
    database.close()


def queries(writer, turn_id):
    now, english, japanese = now_ms(), writer.english, writer.japanese
    lists = {
        "newest": {},
        "a page 20 days back": {"cursor": f"{now - 20 * DAY_MS}-0"},
        "errors": {"status": "error"},
        "a rare status": {"status_code": 504},
        "errors of real traffic": {"status": "error", "include_tests": False},
        "a version": {"version": "v2"},
        "a user": {"user": "user-77"},
        "a user with no turns": {"user": "nobody"},
        "a conversation": {"conversation": "conversation-100"},
        "rated bad": {"rating": "negative"},
        "rated bad, errors, a version": {"rating": "negative", "status": "error", "version": "v2"},
        "a common word": {"q": english[3]},
        "a rare word": {"q": max(english[-20:], key=len)},
        "a rare word of four letters": {"q": next(word for word in english[::-1] if len(word) == 5)},
        "two words, errors": {"q": english[200] + english[300], "status": "error"},
        "a code in one turn": {"q": "zx-48213"},
        "a word in no turn": {"q": "reconsideration"},
        "Japanese, common": {"q": japanese[3][:2]},
        "Japanese, rare, two characters": {"q": japanese[-1][:2]},
        "Japanese, in one turn": {"q": "返品手続き"},
    }
    for label, parameters in lists.items():
        yield f"List: {label}", f"{ENDPOINT}/turns", parameters
    for label, span in {"1 hour": HOUR_MS, "24 hours": DAY_MS, f"{DAYS} days": DAYS * DAY_MS}.items():
        for chart in ("traffic", "ratings", "scores"):
            yield f"Charts: {chart}, {label}", f"{ENDPOINT}/charts/{chart}", {"since": now - span}
    pages = {
        "endpoints": "/api/v1/endpoints",
        "a turn": f"{ENDPOINT}/turns/{turn_id}",
        "a turn's conversation": f"{ENDPOINT}/turns/{turn_id}/context",
        "the review link and its guests": f"{ENDPOINT}/review",
        "the latest ratings": f"{ENDPOINT}/review/ratings",
        "a reviewer's home": "/api/v1/review/endpoints/bench",
        "a turn under review": f"/api/v1/review/turns/{turn_id}",
        "what can be exported": f"{ENDPOINT}/export",
        "metrics": "/metrics",
    }
    for label, path in pages.items():
        yield f"Page: {label}", path, {}


def measure(server, path, parameters):
    """To a full page or the end of the list, over as many requests as that takes."""
    started, found = time.perf_counter(), 0
    while True:
        response = server.http.get(path, params=parameters).raise_for_status()
        page = response.json() if path.endswith("/turns") else {}
        found += len(page.get("turns", ()))
        if found >= 50 or not page.get("next_cursor"):
            return (time.perf_counter() - started) * 1000, found if "turns" in page else ""
        parameters = {**parameters, "cursor": page["next_cursor"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1_000_000)
    parser.add_argument("--database")
    parser.add_argument("--folder", type=Path, help="keep the data here, and use it again in the next run")
    options, writer = parser.parse_args(), Writer()
    with tempfile.TemporaryDirectory(prefix="roadstead-queries-") as scratch:
        folder = (options.folder or Path(scratch)).absolute()
        url = options.database or f"sqlite:///{folder / 'turns.db'}"
        asyncio.run(fill(url, options.turns, writer))
        with Server(folder, "--database", url) as server:
            process = psutil.Process(server.process.pid)
            print("| Query | Turns | Median ms | Slowest ms | Server CPU ms |\n|---|---|---|---|---|")
            old = server.http.get(f"{ENDPOINT}/turns", params={"conversation": "conversation-1"}).json()
            for label, path, parameters in queries(writer, old["turns"][0]["id"]):
                _, found = measure(server, path, parameters)
                before = sum(process.cpu_times()[:2])
                times = [measure(server, path, parameters)[0] for _ in range(REPEATS)]
                cpu, median = (
                    (sum(process.cpu_times()[:2]) - before) / REPEATS * 1000,
                    statistics.median(times),
                )
                missed = " (missed)" if median > TARGET_MS else ""
                print(
                    f"| {label} | {found} | {median:.0f}{missed} | {max(times):.0f} | {cpu:.0f} |", flush=True
                )
            print(f"The server then held {process.memory_info().rss / 2**20:.0f} MiB.")


if __name__ == "__main__":
    main()
