"""A steady mixed load, under which memory, threads and file handles must stay flat. Exits with 1 if they grow."""

import argparse
import statistics
import sys
import time
from collections import defaultdict

import psutil

from benchmarks.faults import verdict
from benchmarks.faults.callers import Callers
from benchmarks.faults.site import Site, running_site

SAMPLE_SECONDS = 5
# By how much the last quarter may pass the second. The first quarter is the warm-up.
SLACK = {"MiB": 5, "threads": 3, "file handles": 5}


def sample(site: Site, series: dict[tuple[str, str], list[float]]) -> None:
    for number, node in enumerate(site.nodes, 1):
        parts = {"server": [psutil.Process(node.process.pid)], "workers": node.workers}
        for part, processes in parts.items():
            name = f"node {number} {part}"
            series[name, "MiB"].append(sum(each.memory_info().rss for each in processes) / 2**20)
            series[name, "threads"].append(sum(each.num_threads() for each in processes))
            series[name, "file handles"].append(sum(each.num_fds() for each in processes))


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--callers", type=int, default=4)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="postgresql")
    options = parser.parse_args()
    series = defaultdict(list)
    with running_site(options.database, {}) as site:
        callers = Callers(site.front, seed=1)
        with callers.calling(options.callers, pause=0.1):
            for _ in range(max(4, int(options.minutes * 60 / SAMPLE_SECONDS))):
                time.sleep(SAMPLE_SECONDS)
                callers.ask("stream", leave_after=8)
                sample(site, series)
        breaches = verdict.breaches(site, callers.seen)
    failed = [
        seen for seen in callers.seen if seen.statuses != [200] or seen.is_settled != seen.has_succeeded
    ]
    print(
        f"{len(callers.seen)} requests in {options.minutes:g} minutes on {options.database}; {len(failed)} failed"
    )
    print("The median of each quarter:")
    for (name, measure), values in series.items():
        length = len(values) // 4
        medians = [statistics.median(values[start * length :][:length]) for start in range(4)]
        print(f"{name:16}{measure:14}", *(f"{median:7.1f}" for median in medians))
        if medians[3] - medians[1] > SLACK[measure]:
            breaches.append(f"{name}: {measure} grew")
    print(f"{len(breaches)} breaches", *breaches, sep="\n")
    return bool(breaches or failed)


if __name__ == "__main__":
    sys.exit(main())
