"""A worker's life: load the agent, say so, then run turns until the server goes.

The main thread loads the agent and then runs the event loop. One thread reads the socket.
"""

import asyncio
import functools
import gc
import os
import signal
import socket
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mlflow.exceptions import MlflowException

from roadstead.core.frames import Kind
from roadstead.worker import identity, loading, threads
from roadstead.worker.adapters.base import NoAgentError
from roadstead.worker.adapters.event_loop import report_blocking, users_frames
from roadstead.worker.encoding import to_json
from roadstead.worker.link import Link
from roadstead.worker.tracing import Tracer
from roadstead.worker.turn import Stage, Turn
from roadstead.worker.turn_threads import TurnThreads

MAX_THREADS = 1024
MAX_ASYNC_TURNS = 8192
MAX_ERROR_FRAMES = 4
MAX_ERROR_CHARS = 2000


class Worker:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._stage: Stage | None = None

    def run(self, source: Path) -> None:
        # The reader starts first, so a server that dies leaves no worker behind, even one that hangs at load.
        reader = threading.Thread(target=self._read, name="roadstead-reader", daemon=True)
        reader.start()
        try:
            self._stage = stage = self._load(source)
            example = loading.example(source, stage.adapter.style)
        except BaseException as error:
            self._link.send(0, Kind.LOAD_FAILED, to_json(_load_error(error)))
            reader.join()
            return
        capacity = MAX_ASYNC_TURNS if stage.adapter.is_async else MAX_THREADS
        ready = {
            "style": stage.adapter.style,
            "is_async": stage.adapter.is_async,
            "capacity": capacity,
            "traces": stage.tracer.enabled,
            "remembers": loading.has_checkpointer_in_memory(),
            "example": example,
        }
        self._link.send(0, Kind.READY, to_json(ready))
        asyncio.set_event_loop(stage.loop)
        report_blocking(stage.loop)
        stage.loop.run_forever()

    def _load(self, source: Path) -> Stage:
        tracer = Tracer(enabled=os.environ.get("ENABLE_MLFLOW_TRACING", "").lower() not in ("false", "0"))
        tracer.install()
        threads.carry_turns_into_threads()
        identity.install()
        # What MLflow's import made stays for good. Frozen, it costs the collector nothing.
        gc.freeze()
        gc.set_threshold(20_000, 20, 20)
        gc.enable()
        adapter = loading.load(source)
        loop = asyncio.new_event_loop()
        loop.set_default_executor(ThreadPoolExecutor(MAX_THREADS))
        return Stage(adapter, self._link, tracer, loop, TurnThreads(), {})

    def _read(self) -> None:
        try:
            for number, kind, payload in self._link.frames():
                self._obey(number, kind, payload)
        except ConnectionError:
            pass
        except BaseException:
            traceback.print_exc()
        # The worker leads a process group, so whatever the agent started goes too.
        os.killpg(os.getpid(), signal.SIGKILL)

    def _obey(self, number: int, kind: int, payload: bytes) -> None:
        if kind == Kind.TOKEN:
            identity.renew(payload.decode())
            return
        assert self._stage is not None
        if kind == Kind.START:
            self._stage.turns[number] = started = Turn(number, self._stage)
            self._stage.threads.run(functools.partial(started.run, payload))
        elif turn := self._stage.turns.get(number):
            if kind == Kind.CREDIT:
                turn.credit(int(payload))
            elif kind == Kind.CANCEL:
                turn.cancel()
            elif kind == Kind.ABANDON:
                turn.end()


def _load_error(error: BaseException) -> str:
    """The cause and the user's own lines. The whole traceback goes to the log."""
    if isinstance(error, NoAgentError):
        return str(error)
    whole = "".join(traceback.format_exception(error))
    # MLflow wraps whatever a logged model's code raises.
    while isinstance(error, MlflowException) and error.__cause__ is not None:
        error = error.__cause__
    stack = traceback.extract_tb(error.__traceback__)
    frames = users_frames(stack)[-MAX_ERROR_FRAMES:]
    if not isinstance(error, SyntaxError | ImportError) and frames[-1:] != stack[-1:]:
        print(whole, end="", flush=True)
    cause = "".join(traceback.format_exception_only(error))
    return "".join(traceback.format_list(frames)) + cause[:MAX_ERROR_CHARS]


def main(descriptor: int, source: str) -> None:
    os.set_inheritable(descriptor, False)
    Worker(Link(socket.socket(fileno=descriptor))).run(Path(source))
