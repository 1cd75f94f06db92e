"""Stored and background responses, as OpenAI's clients ask for them."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from sqlalchemy import Connection
from starlette.types import Receive, Scope, Send

from roadstead.conversations import history, items, responses
from roadstead.core.errors import bad_request
from roadstead.core.items import Json
from roadstead.server import detached
from roadstead.server.auditing import READ_ONLY
from roadstead.server.dependencies import Caller, Parts
from roadstead.server.http import OPENAI_PREFIXES
from roadstead.serving.services import Services

router = APIRouter(tags=["openai"])
_routes = APIRouter(prefix="/responses/{response_id}")


class _Resumed(Response):
    def __init__(self, services: Services, turn_id: str, skip: int) -> None:
        super().__init__()
        self._services, self._turn_id, self._skip = services, turn_id, skip

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await detached.replay(scope["exchange"], self._turn_id, self._services, skip=self._skip)


@_routes.get("", response_model=Json)
async def get_response(
    response_id: str,
    caller: Caller,
    services: Parts,
    stream: bool = False,
    starting_after: Annotated[int, Query(ge=-1, le=10**9)] = -1,
) -> Json | Response:
    """With `stream`, a background response's events after the one numbered `starting_after`."""
    row = await services.database.read(lambda db: responses.own_row(db, services, caller, response_id))
    response: Json = row["response"]
    if not stream:
        return response
    if not (response["background"] and row["streamed"]):
        raise bad_request(
            "Only a response made with `background` and `stream` can be streamed again.", "stream"
        )
    return _Resumed(services, response_id, starting_after + 1)


@_routes.get("/input_items")
async def list_input_items(
    response_id: str, paging: Annotated[items.Paging, Query()], caller: Caller, services: Parts
) -> Json:
    def read(connection: Connection) -> Json:
        row = responses.own_row(connection, services, caller, response_id)
        return items.page(history.given_to(connection, row), paging)

    return await services.database.read(read)


# The turn's own row records it.
@_routes.post("/cancel", openapi_extra=READ_ONLY)
async def cancel_response(response_id: str, caller: Caller, services: Parts) -> Json:
    return await responses.cancel(services, caller, response_id)


@_routes.delete("")
async def delete_response(response_id: str, caller: Caller, services: Parts) -> Json:
    await services.database.write(lambda db: responses.forget(db, services, caller, response_id))
    return {"id": response_id, "object": "response", "deleted": True}


for _prefix in OPENAI_PREFIXES:
    router.include_router(_routes, prefix=_prefix, include_in_schema=_prefix == "/v1")
