"""Once an agent has run, its answer waits for a database that is restarting, and is not thrown away."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from roadstead.core.errors import Code, RoadsteadError

T = TypeVar("T")

PATIENCE_SECONDS = 30
_PAUSE_SECONDS = 0.25

logger = logging.getLogger(__name__)


async def patiently(turn_id: str, attempt: Callable[[], Awaitable[T]]) -> T:
    """Never raises a 503, which would tell the caller that the agent had not run.

    A write whose connection broke may have been committed, so an attempt must be safe to repeat.
    """
    deadline = None
    while True:
        try:
            return await attempt()
        except RoadsteadError as error:
            if error.code is not Code.TEMPORARILY_UNAVAILABLE:
                raise
            if deadline is None:
                deadline = time.monotonic() + PATIENCE_SECONDS
                logger.warning("The turn %s is waiting for the database: %s", turn_id, error.detail)
            elif time.monotonic() > deadline:
                message = "The agent ran, but the database cannot be reached."
                raise RoadsteadError(Code.NOT_STORED, message, detail=error.detail) from error
        await asyncio.sleep(_PAUSE_SECONDS)
