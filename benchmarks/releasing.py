"""The server's CPU time for a dataset, its runs and a monitor: `python -m benchmarks.releasing [ROWS]`."""

import dataclasses
import json
import sys
import tempfile
import time
from contextlib import contextmanager

import psutil

import roadstead
from roadstead.client import Client
from roadstead.evaluation.stored import Dataset, store_run
from tests.evaluation.office import JUDGING, open_office
from tests.support.server import wait_for

TURNS = 300


@contextmanager
def measured(office, name, per=1):
    process = psutil.Process(office.server.process.pid)
    before = sum(process.cpu_times()[:2])
    yield
    print(f"{name:32} {(sum(process.cpu_times()[:2]) - before) / per * 1000:9.1f} ms", flush=True)


def runs(office, count):
    questions = [f"What does berth {number} cost? " + "Say why. " * 20 for number in range(count)]
    client = Client(office.server.url, office.server.token)
    with measured(office, "upload a dataset"):
        office.upload("large", questions)
    with measured(office, "read it"):
        cases = Dataset("clerk", "large").cases(client)
    # Real rows, with their traces, stand for all the others.
    seeds = [{"request": text, "expected_response": "12"} for text in ("Fee?", "tide")]
    real = roadstead.evaluate(
        seeds, endpoint="clerk", store=False, **{**office.options, "metrics": None}
    ).rows
    print(f"A row has {len(json.dumps(dataclasses.asdict(real[0]))):,} bytes.")
    for step in (5, 7):
        rows = [dataclasses.replace(real[n % step == 0], case=case) for n, case in enumerate(cases)]
        with measured(office, "store a run"):
            store_run(client, "clerk", rows, source="large", judge="umpire")
    for name, route in {
        "a page of failures": "1/lines?root_cause=correctness",
        "compare two runs": "2/against/1",
        "the HTML file": "1/file",
    }.items():
        with measured(office, name):
            office.server.http.get(f"/api/v1/endpoints/clerk/evaluations/{route}").raise_for_status()


def monitor(office):
    def ask():
        for number in range(TURNS):
            office.ask(f"Question {number}")

    ask()
    with measured(office, "a turn", TURNS):
        ask()
    office.call("PUT", "monitor", {"sample": 1, **JUDGING})
    with measured(office, "a turn that is also judged", TURNS):
        ask()
        wait_for(lambda: time.sleep(1) or office.call("GET", "monitor")["monitor"]["judged"] == TURNS, 600)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, open_office(folder) as opened:
        runs(opened, int(sys.argv[1]) if sys.argv[1:] else 10_000)
        monitor(opened)
