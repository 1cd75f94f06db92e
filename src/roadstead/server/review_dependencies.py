"""What the review and feedback routes share."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Path, Request, Response
from fastapi.routing import APIRoute
from pydantic import Field
from sqlalchemy import Connection
from starlette.types import Message

from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.jsonio import dumps, parse_body
from roadstead.core.levels import Level
from roadstead.review import rights
from roadstead.review.limits import Limits
from roadstead.review.links import Guest
from roadstead.server.auditing import READ_ONLY
from roadstead.server.dependencies import Caller, Parts
from roadstead.store.catalog import Endpoint

T = TypeVar("T")

MAX_BODY_BYTES = 1024 * 1024
# Turns and assessments are records of their own, and would drown the changes that the audit log is for.
NOT_AUDITED = READ_ONLY
_ID = r"^[\w-]{1,80}$"

PathId = Annotated[str, Path(pattern=_ID)]
BodyId = Annotated[str, Field(pattern=_ID)]


class SmallBodyRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_small(request: Request) -> Response:
            async def receive() -> Message:
                body = b"".join([piece async for piece in request.scope["exchange"].pieces(MAX_BODY_BYTES)])
                return {"type": "http.request", "body": dumps(parse_body(body)) if body else b""}

            return await handle(Request(request.scope, receive))

        return handle_small


async def _limits(request: Request) -> Limits:
    limits: Limits = request.app.state.review_limits
    return limits


async def _reviewed(name: str, caller: Caller, services: Parts) -> Endpoint:
    if isinstance(caller, Guest):
        endpoint = services.fleet.endpoints.get(name)
        if endpoint is None or not rights.is_reviewer(caller, endpoint):
            raise RoadsteadError(Code.PERMISSION_DENIED, "Your review link is for another agent.")
        return endpoint
    endpoint = services.fleet.endpoint(name)
    caller.require_user()
    caller.require(Level.CAN_QUERY, endpoint)
    return endpoint


Limited = Annotated[Limits, Depends(_limits)]
Reviewed = Annotated[Endpoint, Depends(_reviewed)]


class Rater:
    """The caller, as someone who reads and rates turns."""

    def __init__(self, caller: Caller, services: Parts, limits: Limited) -> None:
        self.name = caller.name
        self.database = services.database
        self._caller = caller
        self._limits = limits
        self._endpoints = list(services.fleet.endpoints.values())

    def standing(self, connection: Connection, turn_id: str) -> rights.Standing:
        return rights.standing(connection, self._endpoints, self._caller, turn_id)

    async def write(self, change: Callable[[Connection], T]) -> T:
        await self._limits.rate(self._caller)
        return await self.database.write(change)


async def _rater(caller: Caller, services: Parts, limits: Limited) -> Rater:
    return Rater(caller, services, limits)


Rates = Annotated[Rater, Depends(_rater)]
