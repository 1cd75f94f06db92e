"""Making, syncing and searching indexes."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Request
from pydantic import BaseModel

from roadstead.core.levels import Level
from roadstead.resources.search.indexes import Indexes, IndexInfo
from roadstead.resources.search.messages import Batch, Commit, Contents, IndexOptions, Keys, Query, Results
from roadstead.server.dependencies import Caller
from roadstead.store.resources import Resource


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with aclosing(Indexes(app.state.services)) as app.state.indexes:
        yield


async def _indexes(request: Request) -> Indexes:
    indexes: Indexes = request.app.state.indexes
    return indexes


AllIndexes = Annotated[Indexes, Depends(_indexes)]


async def _managed(name: str, caller: Caller, indexes: AllIndexes) -> Resource:
    return await indexes.find(caller, name, Level.CAN_MANAGE)


async def _queried(name: str, caller: Caller, indexes: AllIndexes) -> Resource:
    return await indexes.find(caller, name, Level.CAN_QUERY)


ManagedIndex = Annotated[Resource, Depends(_managed)]
QueriedIndex = Annotated[Resource, Depends(_queried)]
READ_ONLY = {"x-read-only": True}

router = APIRouter(prefix="/api/v1/indexes", tags=["indexes"], lifespan=_lifespan)


class IndexList(BaseModel):
    indexes: list[IndexInfo]


class Staged(BaseModel):
    chunks: int


@router.get("")
async def list_indexes(caller: Caller, indexes: AllIndexes) -> IndexList:
    return IndexList(indexes=[IndexInfo.of(index) for index in await indexes.visible(caller)])


@router.get("/{name}")
async def get_index(name: str, caller: Caller, indexes: AllIndexes) -> IndexInfo:
    return IndexInfo.of(await indexes.find(caller, name, Level.CAN_VIEW))


@router.put("/{name}")
async def put_index(name: str, body: IndexOptions, caller: Caller, indexes: AllIndexes) -> IndexInfo:
    """Makes the index if it is new, which takes an admin."""
    return IndexInfo.of(await indexes.put(caller, name, body))


@router.delete("/{name}")
async def delete_index(index: ManagedIndex, indexes: AllIndexes) -> IndexInfo:
    await indexes.delete(index)
    return IndexInfo.of(index)


@router.get("/{name}/contents")
async def index_contents(index: ManagedIndex, indexes: AllIndexes) -> Contents:
    return await indexes.contents(index)


@router.post("/{name}/missing", openapi_extra=READ_ONLY)
async def missing_chunks(body: Keys, index: ManagedIndex, indexes: AllIndexes) -> Keys:
    """Which of these chunks have yet to be uploaded."""
    return Keys(keys=await indexes.missing(index, body.keys))


@router.post("/{name}/chunks")
async def upload_chunks(body: Batch, index: ManagedIndex, caller: Caller, indexes: AllIndexes) -> Staged:
    """Nothing finds them until they are committed."""
    await indexes.stage(caller, index, body)
    return Staged(chunks=len(body.chunks))


@router.post("/{name}/commit")
async def commit_index(body: Commit, index: ManagedIndex, indexes: AllIndexes) -> IndexInfo:
    return IndexInfo.of(await indexes.commit(index, body))


@router.post("/{name}/query", openapi_extra=READ_ONLY)
async def query_index(body: Query, index: QueriedIndex, caller: Caller, indexes: AllIndexes) -> Results:
    return await indexes.search(caller, index, body)
