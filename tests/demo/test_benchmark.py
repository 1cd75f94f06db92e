"""The benchmark still runs and counts. No test looks at how fast anything was."""

import json
import sys

from benchmarks.report import comparisons
from tests.demo.running import CHECKOUT, run


def test_every_turn_sent_to_roadstead_is_answered_and_found_in_the_database():
    options = ["--servers", "roadstead", "--only", "reply,stream", "--scale", "0.002", "--json"]
    results = json.loads(run(sys.executable, "-m", "benchmarks", *options, cwd=CHECKOUT))["results"]
    counts = [
        (result["measure"], result["sent"], result["outcomes"], result["recorded"]) for result in results
    ]
    assert counts == [("reply", 52, {"200": 52}, 52), ("stream", 38, {"200": 38}, 38)]


def test_a_peer_is_compared_at_its_best_on_each_figure():
    runs = [("roadstead", None, 1.25, 380), ("agent-server", 1, 20, 25), ("agent-server", 2, 30, 40)]
    cpu, rate = comparisons(
        [
            {"server": name, "workers": n, "measure": "reply", "figures": {"cpu_ms": ms, "turns_per_s": rate}}
            for name, n, ms, rate in runs
        ]
    )
    assert (cpu["best"]["agent-server"]["workers"], cpu["ratio"], cpu["met"]) == (1, 16, True)
    assert (rate["best"]["agent-server"]["workers"], rate["ratio"], rate["met"]) == (2, 9.5, False)
