"""The measures. Each takes a running server, and gives its figures by name."""

import copy
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass, field

from benchmarks.load import WHOLE, send
from benchmarks.servers import AGENTS, BIN, Roadstead, Server, environment

CONNECTIONS = 16
# A server that has stored nothing new for this long has dropped the rest.
STALL_SECONDS = 15


@dataclass
class Tally:
    """What became of every request of one measure."""

    sent: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    recorded: int | None = None

    @property
    def complete(self) -> int:
        return self.outcomes[WHOLE] if self.recorded is None else min(self.recorded, self.outcomes[WHOLE])

    @property
    def faultless(self) -> bool:
        return self.outcomes[WHOLE] == self.sent and self.recorded in (None, self.sent)


class Run:
    """Sends load to one server and keeps the tally. `scale` shrinks every count, for a quick try."""

    def __init__(self, server: Server, scale: float):
        self.server, self.scale, self.tally = server, scale, Tally()
        self.stored_before = server.recorded()

    def scaled(self, turns: int) -> int:
        return max(1, round(turns * self.scale))

    def send(self, turns: int, stream: bool, connections: int = CONNECTIONS, **pacing: float):
        replies = send(self.server.call(stream), turns, connections, **pacing)
        self.tally.sent += turns
        self.tally.outcomes += replies.outcomes
        return replies

    def clocks(self) -> tuple[float, float]:
        return time.perf_counter(), self.server.cpu_seconds()

    def await_recorded(self) -> tuple[float, float]:
        """The clocks when the last turn was in the database. They are read first: counting is not timed."""
        at_last_change = self.clocks()
        if self.stored_before is None:
            return at_last_change
        while True:
            now = self.clocks()
            recorded = self.server.recorded() - self.stored_before
            if recorded != self.tally.recorded:
                self.tally.recorded, at_last_change = recorded, now
            if recorded >= self.tally.outcomes[WHOLE] or now[0] - at_last_change[0] > STALL_SECONDS:
                return at_last_change
            time.sleep(0.1)


def throughput(run: Run, stream: bool) -> dict[str, float]:
    server = run.server
    # MLflow queues its traces and drops them past 1,000, so its servers get a burst that they can keep.
    slow = server.tracing and not isinstance(server, Roadstead)
    turns = 240 if slow else 3000 if stream else 10_000

    run.send(2 * CONNECTIONS, stream)
    run.await_recorded()
    warm_up = run.tally.complete

    started, cpu_before = run.clocks()
    run.send(run.scaled(turns), stream)
    ended, cpu_after = run.await_recorded()
    complete = run.tally.complete - warm_up
    if not complete:
        server.give_up(f"completed no turn: {run.tally}")
    return {"turns_per_s": complete / (ended - started), "cpu_ms": 1000 * (cpu_after - cpu_before) / complete}


def first_token(run: Run) -> dict[str, float]:
    """From writing the request to reading the first delta, and that less the agent's own share."""
    turns, pause = run.scaled(100), 0.05
    replies = run.send(turns, stream=True, connections=1, pause=pause)
    run.await_recorded()
    if not replies.first_token_seconds:
        run.server.give_up(f"streamed no token: {run.tally}")
    alone = [sys.executable, AGENTS / "alone.py", str(turns), str(pause)]
    own = float(subprocess.check_output(alone, env=environment(), cwd=run.server.folder))
    whole = 1000 * statistics.median(replies.first_token_seconds)
    return {"ms": whole, "added_ms": whole - own}


def waiting(run: Run) -> dict[str, float]:
    streams = run.scaled(1000)
    started = time.perf_counter()
    run.send(streams, stream=True, connections=streams)
    return {"seconds": run.await_recorded()[0] - started}


def lingering(run: Run) -> dict[str, float]:
    streams = run.scaled(5000)
    replies = run.send(streams, stream=True, connections=streams, ramp=20)
    run.await_recorded()
    return {"open_at_once": replies.most_streaming, "failed": streams - run.tally.complete}


def deploying(run: Run) -> dict[str, float]:
    """From the command to the first answer. Cold, an environment is built with uv's download cache empty."""
    server, figures = run.server, {}
    source = server.folder / "own_environment"
    shutil.copytree(AGENTS, source)
    # The server's own environment has a newer one, so this needs an environment of its own.
    (source / "requirements.txt").write_text("cachetools<7\n")
    variables = environment(ROADSTEAD_URL=f"http://127.0.0.1:{server.port}", ROADSTEAD_TOKEN=server.token)
    command = [BIN / "roadstead", "deploy", source / "quick.py", "--scale-to-zero"]
    for figure in ("cold_seconds", "warm_seconds"):
        started = time.perf_counter()
        subprocess.run(command, env=variables, check=True, capture_output=True)
        run.send(1, stream=False, connections=1)
        figures[figure] = time.perf_counter() - started
    while len(server.family()) > 1:
        time.sleep(0.1)
    started = time.perf_counter()
    run.send(1, stream=False, connections=1)
    figures["waking_seconds"] = time.perf_counter() - started
    run.await_recorded()
    return figures


def memory(run: Run) -> dict[str, float]:
    """Caches fill during the first tenth of the turns. Growth after that is a leak."""
    run.send(run.scaled(10_000), stream=False)
    early = run.server.memory_mib()
    run.send(run.scaled(90_000), stream=False)
    late = run.server.memory_mib()
    run.await_recorded()
    return {"rest_mib": run.server.resting_mib, "late_mib": late, "growth_percent": 100 * (late / early - 1)}


def startup(run: Run) -> dict[str, float]:
    """Medians of fresh starts. The very first would also be the one to read Python's files from the disk."""
    starts = [copy.copy(run.server) for _ in range(run.scaled(5))]
    for server in starts:
        server.is_restart = True
        with server.running():
            pass
    figures = {
        "seconds": statistics.median(server.start_seconds for server in starts),
        "first_request_ms": 1000 * statistics.median(server.first_request_seconds for server in starts),
    }
    if isinstance(run.server, Roadstead):
        figures["help_seconds"] = statistics.median(time_help() for _ in range(5))
    return figures


def time_help() -> float:
    started = time.perf_counter()
    subprocess.run([BIN / "roadstead", "--help"], env=environment(), check=True, capture_output=True)
    return time.perf_counter() - started
