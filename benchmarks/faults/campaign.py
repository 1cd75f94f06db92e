"""Strikes with one fault after another under load, and waits each time for service to return."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random

from benchmarks.faults import faults, verdict
from benchmarks.faults.callers import Callers
from benchmarks.faults.site import ENDPOINT, Site, running_site

RECOVERY_SECONDS = 180
# Short, so that a hang and a dead node are noticed soon.
SETTINGS = {"ROADSTEAD_TURN_SECONDS": "8", "ROADSTEAD_LEASE_SECONDS": "5"}
# So that every turn also counts itself in the database.
LIMITS = {"rate_limits": [{"key": "endpoint", "calls": 10**6, "tokens": 10**9}]}


@dataclass
class Report:
    full_disk_by: str
    faults: Counter[str] = field(default_factory=Counter)
    requests: int = 0
    succeeded: int = 0
    longest_recovery_seconds: float = 0
    breaches: list[str] = field(default_factory=list)
    servers_output: str = ""


def schedule(seed: int, count: int, database: str) -> list[Callable]:
    """Rounds, each of which has every fault once."""
    choose, planned = Random(seed), []
    kinds = [f for f in faults.FAULTS if database == "postgresql" or f is not faults.postgresql_restarted]
    while len(planned) < count:
        planned += choose.sample(kinds, len(kinds))
    return planned[:count]


def run(seed: int, planned: Sequence[Callable], database: str, say: Callable[[str], object]) -> Report:
    with running_site(database, SETTINGS, small_disk=True) as site:
        report = Report("a tmpfs" if site.disk.is_mount() else "RLIMIT_FSIZE")
        site.front.http.put(f"/api/v1/endpoints/{ENDPOINT}/gateway", json=LIMITS).raise_for_status()
        callers = Callers(site.front, seed)
        with callers.calling(count=4, pause=0.15):
            for number, fault in enumerate(planned, 1):
                choose = Random(f"{seed} {number}")
                time.sleep(choose.uniform(0.3, 0.8))
                fault(faults.Scene(site, callers, choose.choice(site.nodes), choose))
                report.faults[fault.__name__] += 1
                seconds = _seconds_until_served(site, callers)
                if seconds is None:
                    report.breaches.append(f"Service did not return after fault {number}, {fault.__name__}.")
                    break
                report.longest_recovery_seconds = max(report.longest_recovery_seconds, seconds)
                say(
                    f"{number:4} {fault.__name__}: served again after {seconds:.1f} s, {len(callers.seen)} requests"
                )
        _await_lost_runs(site)
        report.requests, report.succeeded = len(callers.seen), sum(s.has_succeeded for s in callers.seen)
        report.breaches += verdict.breaches(site, callers.seen)
        report.servers_output = site.output
        return report


def _seconds_until_served(site: Site, callers: Callers) -> float | None:
    """By every node."""
    started = time.monotonic()
    for node in site.nodes:
        while not callers.ask("stream", to=node).has_succeeded:
            if time.monotonic() - started > RECOVERY_SECONDS:
                return None
            time.sleep(0.2)
    return time.monotonic() - started


def _await_lost_runs(site: Site) -> None:
    deadline = time.monotonic() + RECOVERY_SECONDS
    while verdict.open_runs(site) and time.monotonic() < deadline:
        time.sleep(0.5)
