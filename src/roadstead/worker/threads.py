"""Carries a turn into the threads that its agent uses, so that they share its trace and its caller."""

import contextvars
import functools
import multiprocessing.pool
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from roadstead.core.current import current_turn


def carry_turns_into_threads() -> None:
    _carry_into_tasks(ThreadPoolExecutor, "submit")
    for name in ("apply_async", "map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered"):
        _carry_into_tasks(multiprocessing.pool.ThreadPool, name)
    _carry_trace_into_plain_threads()


def _carry_into_tasks(pool_type: type, method_name: str) -> None:
    """A pool outlives a turn and serves many, so each task brings the context of whoever handed it in."""
    hand_in = getattr(pool_type, method_name)

    @functools.wraps(hand_in)
    def hand_in_with_context(pool: Any, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        context = contextvars.copy_context()
        return hand_in(pool, lambda *a, **k: context.copy().run(func, *a, **k), *args, **kwargs)

    @functools.wraps(hand_in)
    def submit_with_context(pool: Any, func: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return hand_in(pool, functools.partial(contextvars.copy_context().run, func), *args, **kwargs)

    setattr(pool_type, method_name, submit_with_context if method_name == "submit" else hand_in_with_context)


def _carry_trace_into_plain_threads() -> None:
    """A plain thread may go on to work for other turns, from a queue. It gets the trace, but never the caller."""
    start = threading.Thread.start

    @functools.wraps(start)
    def start_with_trace(thread: threading.Thread) -> None:
        if current_turn.get() is not None:
            context = contextvars.copy_context()
            context.run(current_turn.set, None)
            thread.run = functools.partial(context.run, thread.run)  # type: ignore[method-assign]
        start(thread)

    threading.Thread.start = start_with_trace  # type: ignore[method-assign, assignment]
