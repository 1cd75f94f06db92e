"""OpenAI's Conversations API."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel, Field, StringConstraints
from sqlalchemy import Connection

from roadstead.conversations import items, threads
from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.ids import new_id
from roadstead.core.items import Item, Json
from roadstead.core.levels import Level
from roadstead.server.auditing import READ_ONLY
from roadstead.server.dependencies import Caller, Parts
from roadstead.server.http import OPENAI_PREFIXES
from roadstead.serving.stored_history import with_ids
from roadstead.wire.responses import input_items

Labels = Annotated[
    dict[Annotated[str, StringConstraints(max_length=64)], Annotated[str, StringConstraints(max_length=512)]],
    Field(max_length=16),
]
Items = Annotated[list[Json], Field(max_length=100)]

router = APIRouter(tags=["openai"])
# What a caller says is not a change to the server, so only deleting is audited.
_routes = APIRouter(prefix="/conversations")


class Labelling(BaseModel):
    metadata: Labels | None = None


class NewConversation(Labelling):
    items: Items | None = None


class NewItems(BaseModel):
    items: Items


async def _owned(conversation_id: str, caller: Caller, services: Parts) -> Json:
    return await services.database.read(lambda db: threads.owned(db, caller, conversation_id))


Owned = Annotated[Json, Depends(_owned)]


def _checked(given: list[Json] | None) -> list[Item]:
    return with_ids(input_items(given, "items"), new_id())


@_routes.post("", openapi_extra=READ_ONLY)
async def create_conversation(caller: Caller, services: Parts, body: NewConversation | None = None) -> Json:
    if not caller.is_admin and not any(
        caller.can(Level.CAN_QUERY, e) for e in services.fleet.endpoints.values()
    ):
        raise RoadsteadError(Code.PERMISSION_DENIED, f"{caller.name} needs CAN_QUERY on an endpoint first.")
    given = body or NewConversation()
    added = _checked(given.items)

    def create(connection: Connection) -> Json:
        conversation_id = threads.create(connection, caller, given.metadata or {})
        threads.append(connection, conversation_id, added)
        return threads.owned(connection, caller, conversation_id)

    return await services.database.write(create)


@_routes.get("/{conversation_id}")
async def get_conversation(conversation: Owned) -> Json:
    return conversation


@_routes.post("/{conversation_id}", openapi_extra=READ_ONLY)
async def update_conversation(body: Labelling, conversation: Owned, services: Parts) -> Json:
    await services.database.write(lambda db: threads.relabel(db, conversation["id"], body.metadata or {}))
    return {**conversation, "metadata": body.metadata or {}}


@_routes.delete("/{conversation_id}")
async def delete_conversation(conversation: Owned, services: Parts) -> Json:
    await services.database.write(lambda db: threads.remove(db, conversation["id"]))
    return {"id": conversation["id"], "object": "conversation.deleted", "deleted": True}


@_routes.get("/{conversation_id}/items")
async def list_items(paging: Annotated[items.Paging, Query()], conversation: Owned, services: Parts) -> Json:
    return await services.database.read(
        lambda db: items.page(threads.all_items(db, conversation["id"]), paging)
    )


@_routes.post("/{conversation_id}/items", openapi_extra=READ_ONLY)
async def add_items(body: NewItems, conversation: Owned, services: Parts) -> Json:
    added = _checked(body.items)
    await services.database.write(lambda db: threads.append(db, conversation["id"], added))
    return items.listed(added)


@_routes.get("/{conversation_id}/items/{item_id}")
async def get_item(item_id: str, conversation: Owned, services: Parts) -> Json:
    found = await services.database.read(lambda db: threads.all_items(db, conversation["id"]))
    return items.shown(found[items.place_of(found, item_id)])


@_routes.delete("/{conversation_id}/items/{item_id}")
async def delete_item(item_id: str, conversation: Owned, services: Parts) -> Json:
    await services.database.write(lambda db: threads.remove_item(db, conversation["id"], item_id))
    return conversation


for _prefix in OPENAI_PREFIXES:
    router.include_router(_routes, prefix=_prefix, include_in_schema=_prefix == "/v1")
