"""Holds what the callers saw against the database and the agent's ledger."""

import asyncio
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from sqlalchemy import Connection, text

from benchmarks.faults.callers import Seen
from benchmarks.faults.site import Site
from roadstead.core.ids import trace_id
from roadstead.store.database import Database

WORDS = 12
_ROWS = text(
    "SELECT id, status_code, question, answer, trace FROM turns LEFT JOIN turn_bodies ON turn_id = id"
)
_OPEN_RUNS = text("SELECT turn_id FROM runs WHERE state <> 'closed'")


def breaches(site: Site, all_seen: list[Seen]) -> list[str]:
    def judge(connection: Connection) -> list[str]:
        rows = defaultdict(list)
        for row in connection.execute(_ROWS):
            rows[(row.question or "").partition(" ")[0]].append(row)
        runs = Counter(site.ledger.read_text().split())
        found = [f"{marker}: the agent ran {count} times" for marker, count in runs.items() if count > 1]
        found += [f"{turn_id}: its run was never closed" for turn_id in connection.scalars(_OPEN_RUNS)]
        for seen in all_seen:
            about = f"{seen.marker} ({seen.way}, {seen.order}, {seen.turn_id}, {seen.statuses[-5:]})"
            found += [f"{about}: {what}" for what in _wrong(seen, rows[seen.marker], runs[seen.marker])]
        return found

    return _read(site, judge)


def open_runs(site: Site) -> list[str]:
    return _read(site, lambda connection: list(connection.scalars(_OPEN_RUNS)))


def _read(site: Site, reader: Callable[[Connection], list[str]]) -> list[str]:
    node = site.nodes[0]
    database = Database(node.env.get("ROADSTEAD_DATABASE") or f"sqlite:///{node.data / 'roadstead.db'}")
    try:
        return asyncio.run(database.read(reader))
    finally:
        database.close()


def _wrong(seen: Seen, rows: list, runs: int) -> Iterator[str]:
    if 500 in seen.statuses:
        yield "it got a 500"
    if seen.numbers != list(range(len(seen.numbers))):
        yield f"its events were numbered {seen.numbers[:40]}"
    if len(seen.statuses) > 1 and not seen.is_settled:
        yield "it asked again and again, and never learnt the outcome"
    if not seen.has_succeeded:
        return
    repeats = 4000 if seen.order == "long" else 1
    if seen.text != "".join(f"{seen.marker}.{number} " * repeats for number in range(WORDS)):
        yield f"it succeeded with the text {seen.text[:200]!r}"
    if runs != 1:
        yield f"it succeeded, and the agent ran {runs} times"
    # An attempt that got a 503 never reached the agent, and is a turn of its own.
    rows = [row for row in rows if row.status_code != 503]
    if [(row.id, row.status_code, row.answer) for row in rows] != [(seen.turn_id, 200, seen.text)]:
        yield f"it succeeded, and its rows are {[(row.id, row.status_code) for row in rows]}"
    elif not _is_its_trace(rows[0].trace, seen):
        yield "it succeeded, and its row lacks its trace"


def _is_its_trace(stored: str | None, seen: Seen) -> bool:
    if stored is None:
        return False
    trace = json.loads(stored)
    spans = [span for span in trace["data"]["spans"] if span["name"] == "compose"]
    inputs = [json.loads(span["attributes"]["mlflow.spanInputs"]) for span in spans]
    return trace["info"]["trace_id"] == trace_id(seen.turn_id) and inputs == [{"marker": seen.marker}]
