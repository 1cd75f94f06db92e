"""Async agents that block, which hold up every other turn on the event loop.

Giving each turn a loop of its own would break the async clients and locks that an agent shares between
turns. So only code that has no use for a loop leaves it, and any other code that blocks is named in the log.
"""

import asyncio
import dis
import inspect
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from roadstead.worker.adapters.base import is_async

BLOCKED_SECONDS = 1.0

_WAITS = {"GET_AWAITABLE", "GET_AITER", "GET_ANEXT", "BEFORE_ASYNC_WITH"}
_LOOP_PACKAGES = ("asyncio", "_asyncio", "anyio")


def off_the_loop_if_possible(function: Callable[..., Any]) -> Callable[..., Any]:
    """An `async def` that never awaits is ordinary code, and runs on a thread like any other."""
    if not is_async(function) or not _never_waits(function):
        return function

    def call(*args: Any, **kwargs: Any) -> Any:
        return _result(function(*args, **kwargs))

    def iterate(*args: Any, **kwargs: Any) -> Iterator[Any]:
        chunks = function(*args, **kwargs)
        try:
            while True:
                yield _result(chunks.__anext__())
        except StopAsyncIteration:
            return
        finally:
            _result(chunks.aclose())

    return iterate if inspect.isasyncgenfunction(inspect.unwrap(function)) else call


def _result(awaitable: Any) -> Any:
    try:
        awaitable.send(None)
    except StopIteration as stop:
        return stop.value
    raise RuntimeError("the agent waited for an event loop, though its code has no `await`")


def _never_waits(function: Any) -> bool:
    # A decorator may wait, so a decorated function stays on the loop.
    if not inspect.isfunction(function) or hasattr(function, "__wrapped__"):
        return False
    if any(step.opname in _WAITS for step in dis.get_instructions(function)):
        return False
    folder = str(Path(function.__code__.co_filename).parent)
    files = {name: str(vars(module).get("__file__")) for name, module in _modules()}
    own = [
        vars(sys.modules[n]) for n, f in files.items() if f.startswith(folder) and "site-packages" not in f
    ]
    # Without awaiting, the agent's own helpers could still start a task.
    values = (value for names in (function.__globals__, *own) for value in names.values())
    return "asyncio" not in function.__code__.co_names and not any(map(_is_for_a_loop, values))


def _modules() -> list[tuple[str, Any]]:
    return [(name, module) for name, module in list(sys.modules.items()) if inspect.ismodule(module)]


def _is_for_a_loop(value: Any) -> bool:
    home = value.__name__ if inspect.ismodule(value) else value.__module__ if inspect.isroutine(value) else ""
    return str(home).partition(".")[0] in _LOOP_PACKAGES


def report_blocking(loop: asyncio.AbstractEventLoop) -> None:
    """Call this on the loop's thread."""
    loop_thread = threading.get_ident()

    def watch() -> None:
        reported = set()
        while True:
            time.sleep(BLOCKED_SECONDS / 2)
            answered = threading.Event()
            loop.call_soon_threadsafe(answered.set)
            if answered.wait(BLOCKED_SECONDS):
                continue
            frames = users_frames(traceback.extract_stack(sys._current_frames()[loop_thread]))
            if frames and (place := f"{frames[-1].filename}, line {frames[-1].lineno}") not in reported:
                reported.add(place)
                print(
                    f"The agent blocks the event loop at {place}, and every other turn waits. "
                    "Await an async client, or use `await asyncio.to_thread(...)`.",
                    flush=True,
                )
            answered.wait()

    threading.Thread(target=watch, name="roadstead-loop-watch", daemon=True).start()


def users_frames(stack: traceback.StackSummary) -> list[traceback.FrameSummary]:
    others = (str(Path(__file__).parent.parent), str(Path(traceback.__file__).parent), "<")
    return [
        frame
        for frame in stack
        if not frame.filename.startswith(others)
        and not {"site-packages", "dist-packages"} & set(Path(frame.filename).parts)
    ]
