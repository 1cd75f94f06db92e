"""Puts each successful change in the audit log before it is answered, so that no route can forget to."""

import logging
from urllib.parse import quote

from starlette.requests import Request

from roadstead.server.cookies import READING_METHODS
from roadstead.server.http import Exchange
from roadstead.store import audit
from roadstead.store.database import Database

# For a route's `openapi_extra`: a POST that changes nothing.
READ_ONLY = {"x-read-only": True}

logger = logging.getLogger(__name__)


def describe(request: Request, action: str, target: str, **details: object) -> None:
    """Say what this request changed, in better words than its route's name. Never pass a secret."""
    request.scope["change"] = (action, target, details)


async def record_change(exchange: Exchange, database: Database) -> None:
    scope = exchange.scope
    route, described = scope.get("route"), scope.get("change")
    is_read_only = (getattr(route, "openapi_extra", None) or {}).get("x-read-only")
    if not described and (scope["method"] in READING_METHODS or is_read_only or route is None):
        return
    named = "/".join(quote(str(value), safe="@") for value in scope.get("path_params", {}).values())
    action, target, details = described or (getattr(route, "name", "").replace("_", " "), named, {})
    change = audit.Change(
        actor=scope["user"].name if "user" in scope else "(not signed in)",
        action=action,
        target=target,
        details=details,
        request=f"{scope['method']} {quote(exchange.path, safe='/@')}",
        request_id=exchange.id,
    )
    try:
        await database.write(lambda connection: audit.record(connection, change))
    except Exception:
        # The change has been made, so an error would mislead the caller.
        logger.exception("The audit log did not take %s", change)
