"""CPU time of the review app's queries on a full queue: `python -m benchmarks.review`."""

import asyncio
import tempfile
import time
from statistics import median
from types import SimpleNamespace

from roadstead.review import queues, ratings, results
from roadstead.review.questions import USUAL_QUESTIONS
from roadstead.store.database import Database
from roadstead.store.turns import TurnLog, TurnRow

ENDPOINT = SimpleNamespace(id="endpoint")
TURNS = [f"turn-{number}" for number in range(queues.MOST_ITEMS)]
REVIEWERS = ("first", "second")
ROW = {"requester": "user", "streamed": False, "started_at": 0, "duration_ms": 1, "status_code": 200}
BODY = {"request": "{}", "response": "{}", "question": "What does a berth cost?"}


def fill(connection):
    queue = queues.create(connection, ENDPOINT, "Full", "", USUAL_QUESTIONS)
    queues.add_items(connection, queue, TURNS)
    for step, reviewer in enumerate(REVIEWERS, 2):
        for number, turn_id in enumerate(TURNS):
            verdict = "positive" if number % step else "negative"
            queues.answer(connection, queue, turn_id, reviewer, {"answer_correct": verdict})
    return queue


async def measure(database):
    log = TurnLog(database)
    await asyncio.gather(
        *(log.store(TurnRow(id=key, endpoint_id=ENDPOINT.id, **ROW, **BODY)) for key in TURNS)
    )
    await log.close()
    queue = await database.write(fill)
    good = ratings.Rating(value="positive")
    for name, work in {
        "rate an answer": lambda c: ratings.rate_answer(c, TURNS[0], "third", good),
        "a reviewer's progress": lambda c: (queues.items(c, queue), queues.answered(c, queue, "first")),
        "latest ratings": lambda c: results.recent_ratings(c, ENDPOINT.id, 20),
        "results and agreement": lambda c: results.results_of(c, queue),
    }.items():
        costs = []
        for _ in range(7):
            started = time.process_time()
            await database.write(work)
            costs.append(time.process_time() - started)
        print(f"{name}: {median(costs) * 1000:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        opened = Database(f"sqlite:///{folder}/review.db")
        opened.migrate()
        asyncio.run(measure(opened))
        opened.close()
