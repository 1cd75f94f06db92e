"""One line for each request, once its answer has ended."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

from starlette.types import Message

from roadstead.server.http import Exchange
from roadstead.server.invocations import target_of

logger = logging.getLogger("roadstead.access")

_CALLER_LEFT = 499
_LONGEST_PATH = 300


@contextmanager
def logged(exchange: Exchange) -> Iterator[None]:
    started, status, send = time.perf_counter(), _CALLER_LEFT, exchange.send

    async def noting_status(message: Message) -> None:
        nonlocal status
        status = message.get("status", status)
        await send(message)

    exchange.send = noting_status
    try:
        yield
    finally:
        scope = exchange.scope
        fields = {
            "method": scope["method"],
            "path": quote(_known_part(exchange)[:_LONGEST_PATH], safe="/@:*", errors="replace"),
            "status": status,
            "duration_ms": round((time.perf_counter() - started) * 1000, 1),
            "user": scope["user"].name if "user" in scope else None,
            "client": scope["client"][0] if scope.get("client") else None,
        }
        logger.info("%s %s %s %s ms user=%r client=%s", *fields.values(), extra={"fields": fields})


def _known_part(exchange: Exchange) -> str:
    """The free end of a path, or one that no route took, could be a link that was pasted with its secret."""
    path = exchange.path
    if "route" in exchange.scope:
        free = re.search(r"\{(\w+):path\}$", getattr(exchange.scope["route"], "path", ""))
        end = str(exchange.scope["path_params"].get(free[1], "")) if free else ""
        return path.removesuffix(end) + "*" if end else path
    if target_of(path) is not None:
        return path
    first, *rest = re.split("[/?#]", path.removeprefix("/"))
    return f"/{first}/*" if rest else path
