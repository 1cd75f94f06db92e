"""Calls the user's functions, which may block, be asynchronous, or exit."""

import asyncio
import contextvars
import inspect
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any


async def call_on_thread(threads: Executor, function: Callable[[], Any]) -> Any:
    """A coroutine runs on the engine's loop, so that all calls can share one asynchronous client."""

    def guarded() -> Any:
        try:
            return function()
        except (SystemExit, StopIteration) as error:
            # The first would end the run, and a future cannot hold the second.
            raise RuntimeError(f"it raised {error!r}") from error

    result = await asyncio.get_running_loop().run_in_executor(
        threads, contextvars.copy_context().run, guarded
    )
    return await result if inspect.isawaitable(result) else result
