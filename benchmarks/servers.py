"""Starting, watching and stopping each of the three servers."""

import http.client
import os
import secrets
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.agents.texts import TOKENS, WAITING_TOKENS
from benchmarks.load import WHOLE, Call, send
from roadstead.store.database import Database

AGENTS = Path(__file__).parent / "agents"
BIN = Path(sys.executable).parent
START_DEADLINE = 60
# For each of the agents: what it says, and how many spans its trace has.
EXPECTED = {"quick": (TOKENS, 3), "waiting": (WAITING_TOKENS, 1), "lingering": (WAITING_TOKENS, 1)}


def environment(**extra: str) -> dict[str, str]:
    """The shell's own settings must not send the benchmark's turns to anyone's real database."""
    ours = ("MLFLOW_", "ROADSTEAD_", "DATABRICKS_", "OTEL_")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    return inherited | {"PATH": path, "MLFLOW_DISABLE_TELEMETRY": "true"} | extra


class Server:
    """A subclass says how to start its server and how to count what it has stored."""

    name: str
    path = "/invocations"
    ready_path = "/health"
    # Whether its database is there before it starts. MLflow's always is.
    is_restart = False

    def __init__(self, *, agent="quick", tracing=True, workers=None):
        self.agent, self.tracing, self.workers = agent, tracing, workers
        self.tokens, self.spans = EXPECTED[agent]
        self.token = secrets.token_hex(16)

    def prepare(self) -> tuple[list[str], dict[str, str]]:
        """Set up `self.folder`; give the command and its environment variables."""
        raise NotImplementedError

    def recorded(self) -> int | None:
        """How many turns can be read back whole from the database. None if it stores nothing."""
        raise NotImplementedError

    @contextmanager
    def running(self):
        with tempfile.TemporaryDirectory(prefix="roadstead-bench-") as folder:
            self.folder = Path(folder)
            with socket.create_server(("127.0.0.1", 0)) as probe:
                self.port = probe.getsockname()[1]
            command, variables = self.prepare()
            variables = environment(ENABLE_MLFLOW_TRACING=str(self.tracing).lower(), **variables)
            with (self.folder / "log").open("wb") as log:
                started = time.perf_counter()
                self.process = psutil.Popen(command, env=variables, cwd=folder, stdout=log, stderr=log)
            try:
                self.await_first_answer()
                self.start_seconds = time.perf_counter() - started
                self.await_first_record()
                self.await_quiet()
                self.resting_mib = self.memory_mib()
                yield self
            finally:
                self.stop()

    def call(self, stream: bool) -> Call:
        return Call(self.port, self.path, self.token, self.tokens, stream)

    def is_ready(self) -> bool:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=START_DEADLINE)
        with closing(connection), suppress(OSError):
            connection.request("GET", self.ready_path)
            return connection.getresponse().status == 200
        return False

    def await_first_answer(self) -> None:
        deadline = time.monotonic() + START_DEADLINE
        while not self.is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.give_up("did not start")
            time.sleep(0.02)
        started = time.perf_counter()
        outcomes = send(self.call(stream=False), turns=1, connections=1).outcomes
        self.first_request_seconds = time.perf_counter() - started
        if WHOLE not in outcomes:
            self.give_up(f"answered its first request with {', '.join(outcomes)}")

    def await_first_record(self) -> None:
        deadline = time.monotonic() + START_DEADLINE
        while self.recorded() == 0:
            if time.monotonic() > deadline:
                self.give_up(f"did not record its first turn with {self.spans} spans")
            time.sleep(0.1)

    def give_up(self, reason: str) -> None:
        sys.exit(f"{self.name} {reason}. Its log ends:\n{(self.folder / 'log').read_text()[-3000:]}")

    def await_quiet(self) -> None:
        """Let late workers finish starting, and background work end, so that neither is measured."""
        deadline = time.monotonic() + START_DEADLINE
        while time.monotonic() < deadline:
            before = self.cpu_seconds()
            time.sleep(0.3)
            if self.cpu_seconds() - before < 0.03:
                return

    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def cpu_seconds(self) -> float:
        """User and system time of every process of the server, those that have ended included."""
        total = 0.0
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    def memory_mib(self) -> float:
        return self.process.memory_info().rss / 2**20

    def count(self, database: str, query: str) -> int:
        with closing(sqlite3.connect(f"file:{self.folder / database}?mode=ro", uri=True, timeout=60)) as db:
            return db.execute(query).fetchone()[0]

    def stop(self) -> None:
        if self.process.poll() is not None:
            return
        family = self.family()
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(family, timeout=1)


class Roadstead(Server):
    """With its defaults: authentication on, fsync on."""

    name = "roadstead"
    ready_path = "/ready"

    def prepare(self):
        if self.is_restart:
            with closing(Database(f"sqlite:///{self.folder}/data/roadstead.db")) as database:
                database.migrate()
        self.path = f"/serving-endpoints/{self.agent}/invocations"
        source = AGENTS / f"{self.agent}.py"
        command = [
            BIN / "roadstead",
            "serve",
            source,
            "--port",
            str(self.port),
            "--data",
            self.folder / "data",
        ]
        return command, {"ROADSTEAD_ADMIN_TOKEN": self.token, "ROADSTEAD_HOME": str(self.folder / "home")}

    def recorded(self):
        trace = (
            f"json_array_length(trace, '$.data.spans') = {self.spans}" if self.tracing else "trace IS NULL"
        )
        return self.count(
            "data/roadstead.db",
            f"SELECT count(*) FROM {self.agent}_payload_request_logs WHERE status_code = 200 AND {trace}",
        )


class RoadsteadForDeploys(Roadstead):
    def prepare(self):
        command, variables = super().prepare()
        return command, variables | {"ROADSTEAD_IDLE_SECONDS": "1", "UV_CACHE_DIR": str(self.folder / "uv")}


class MLflowServer(Server):
    """Each run starts from a copy of the files that `prepare_mlflow` made."""

    def __init__(self, prepared: Path, **settings):
        super().__init__(**settings)
        self.prepared = prepared

    def tracking(self) -> dict[str, str]:
        shutil.copytree(self.prepared, self.folder, dirs_exist_ok=True)
        return {
            "MLFLOW_TRACKING_URI": f"sqlite:///{self.folder}/mlflow.db",
            "MLFLOW_EXPERIMENT_NAME": "benchmark",
            # By default the last few spans of a burst sit out a 5 s timer, which would flatter Roadstead.
            "MLFLOW_ASYNC_TRACE_LOGGING_MAX_INTERVAL_MILLIS": "100",
            "PYTHONPATH": str(AGENTS),
        }

    def options(self) -> list[str]:
        return ["--host", "127.0.0.1", "--port", str(self.port), "--workers", str(self.workers)]

    def recorded(self):
        if not self.tracing:
            return None
        whole = f"SELECT trace_id FROM spans GROUP BY trace_id HAVING count(*) = {self.spans}"
        return self.count("mlflow.db", f"SELECT count(*) FROM trace_info WHERE request_id IN ({whole})")


class AgentServer(MLflowServer):
    name = "agent-server"

    def prepare(self):
        return [BIN / "uvicorn", "agent_server_app:app", "--no-access-log", *self.options()], self.tracking()


class ModelsServe(MLflowServer):
    name = "models-serve"

    def prepare(self):
        command = [BIN / "mlflow", "models", "serve", "-m", self.folder / "model", "--env-manager", "local"]
        return [*command, *self.options()], self.tracking()


def prepare_mlflow(folder: Path, with_model: bool) -> None:
    command = [sys.executable, AGENTS / "prepare_mlflow.py", folder, *(["--model"] if with_model else [])]
    done = subprocess.run(command, env=environment(), cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"Could not prepare MLflow's database and model:\n{done.stderr[-3000:]}")
