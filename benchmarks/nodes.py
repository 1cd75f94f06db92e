"""Throughput on PostgreSQL with one node and with two, and how many nodes one PostgreSQL can carry."""

import argparse
import json
import os
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.agents.texts import TOKENS
from benchmarks.load import WHOLE, Call, send
from benchmarks.servers import AGENTS
from tests.support.cluster import running_nodes
from tests.support.postgres import PostgresServer, running_postgres
from tests.support.server import Server

PATH = "/serving-endpoints/quick/invocations"
IDLE_SECONDS = 10
# The share of the database's CPU that is planned for.
HEADROOM = 0.5


def cpu_seconds(pid: int) -> float:
    """Of a process and its descendants, those that have ended included."""
    parent, total = psutil.Process(pid), 0.0
    for process in [parent, *parent.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def load(nodes: list[Server], turns: int, connections: int) -> None:
    """Each node has a load generator of its own, so that no balancer takes a share of the cores."""
    calls = [Call(node.port, PATH, node.token, TOKENS, stream=False) for node in nodes]
    with ProcessPoolExecutor(len(nodes)) as pool:
        sent = [pool.submit(send, call, turns // len(nodes), connections) for call in calls]
    outcomes = sum((each.result().outcomes for each in sent), Counter())
    if outcomes.keys() != {WHOLE}:
        raise SystemExit(f"Not every turn was answered: {dict(outcomes)}")


def measure(postgres: PostgresServer, count: int, turns: int, connections: int) -> dict[str, float]:
    env = {"ROADSTEAD_DATABASE": postgres.fresh_url(), "ROADSTEAD_MAX_WORKERS": "1"}
    turns, warm_up = turns // count * count, 200 * count
    with (
        tempfile.TemporaryDirectory(prefix="roadstead-bench-") as folder,
        running_nodes(Path(folder), count, env, AGENTS / "quick.py") as nodes,
    ):

        def now() -> tuple[float, float, float]:
            on_nodes = sum(cpu_seconds(node.process.pid) for node in nodes)
            return time.perf_counter(), cpu_seconds(postgres.pid), on_nodes

        load(nodes, warm_up, connections)
        before = now()
        load(nodes, turns, connections)
        seconds, database, on_nodes = (b - a for a, b in zip(before, now(), strict=True))
        # Indexing for search follows the turns, and is part of their cost.
        time.sleep(IDLE_SECONDS)
        database = (settled := cpu_seconds(postgres.pid)) - before[1]
        time.sleep(IDLE_SECONDS)
        idle = (cpu_seconds(postgres.pid) - settled) / IDLE_SECONDS / count
        [stored] = nodes[0].sql("SELECT count(trace) AS n FROM quick_payload_request_logs")
        if stored["n"] != turns + warm_up:
            raise SystemExit(f"{turns + warm_up} turns were answered, and {stored['n']} stored with traces.")
    # A node's server is one process, so it is taken to be full when it and its worker use two cores.
    busy_node = 2 / (on_nodes / turns)
    return {
        "nodes": count,
        "turns a second": turns / seconds,
        "node CPU per turn, ms": on_nodes / turns * 1000,
        "database CPU per turn, ms": database / turns * 1000,
        "database CPU per idle node, % of a core": idle * 100,
        "turns a second of a node with two cores": busy_node,
        "such nodes per database core, at half its CPU": HEADROOM / (busy_node * database / turns + idle),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.nodes", description=__doc__)
    parser.add_argument("--turns", type=int, default=10_000)
    parser.add_argument("--connections", type=int, default=32, help="to each node")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with running_postgres() as postgres:
        postgres.execute("ALTER SYSTEM SET fsync = on")
        postgres.stop()
        postgres.start()
        results = [measure(postgres, count, options.turns, options.connections) for count in (1, 2)]
    if options.json:
        print(json.dumps(results))
        return
    for name in results[0]:
        print(f"{name:48}", *(f"{result[name]:9.4g}" for result in results))
    print(f"The nodes, PostgreSQL (fsync on) and the load shared {os.cpu_count()} cores.")


if __name__ == "__main__":
    main()
