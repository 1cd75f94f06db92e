"""A few faults of the campaign. `python -m benchmarks.faults` runs all of them."""

import sqlite3
from contextlib import closing

import pytest

from benchmarks.faults import campaign, faults, verdict
from benchmarks.faults.callers import Callers
from benchmarks.faults.site import running_site


@pytest.mark.timeout(400)
@pytest.mark.parametrize(
    ("database", "planned"),
    [
        ("sqlite", [faults.disk_full, faults.vanishing_clients, faults.node_killed]),
        ("postgresql", [faults.postgresql_restarted, faults.disk_full, faults.worker_killed]),
    ],
)
def test_no_promise_is_broken(database, planned):
    report = campaign.run(1, planned, database, print)
    assert (report.breaches, report.faults.total()) == ([], 3)
    assert report.succeeded > 3


def test_a_seed_gives_one_schedule_with_every_fault():
    planned = campaign.schedule(7, 30, "postgresql")
    assert planned == campaign.schedule(7, 30, "postgresql") != campaign.schedule(8, 30, "postgresql")
    assert set(planned) == set(faults.FAULTS)


def test_the_verdict_notices_a_lost_row_a_lost_trace_and_a_second_run():
    with running_site("sqlite", {}) as site:
        callers = Callers(site.front, seed=1)
        first, second, third = (callers.ask(way) for way in ("whole", "stream", "background"))
        assert verdict.breaches(site, callers.seen) == []
        with closing(sqlite3.connect(site.nodes[0].data / "roadstead.db")) as database, database:
            database.execute("DELETE FROM turns WHERE id = ?", [first.turn_id])
            database.execute("UPDATE turn_bodies SET trace = NULL WHERE turn_id = ?", [second.turn_id])
        site.ledger.write_text(f"{site.ledger.read_text()}{third.marker}\n")
        assert [breach.rpartition(": ")[2] for breach in verdict.breaches(site, callers.seen)] == [
            "the agent ran 2 times",
            "it succeeded, and its rows are []",
            "it succeeded, and its row lacks its trace",
            "it succeeded, and the agent ran 2 times",
        ]
