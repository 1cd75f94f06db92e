"""Indexes as the server's routes use them: who may do what, and where the vectors come from."""

import asyncio
import struct
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection

from roadstead.auth.principal import Principal
from roadstead.core.errors import Code, RoadsteadError, bad_request, not_found
from roadstead.core.items import without_nulls
from roadstead.core.levels import Level, ResourceType
from roadstead.core.specs import checked_name
from roadstead.resources.search.link import EngineLink
from roadstead.resources.search.messages import LOCAL, Batch, Commit, Contents, IndexOptions, Query, Results
from roadstead.serving.services import Services
from roadstead.store import storage_lock
from roadstead.store.resources import Resource, find_resource, list_resources, put_resource, remove_resource
from roadstead.store.storage import index_folder

DEFAULT_LOCAL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_SEARCH_SECONDS = 60
_WRITE_SECONDS = 3600


class IndexInfo(BaseModel):
    name: str
    embeddings: str | None = None
    text_column: str | None = None
    files: int = 0
    chunks: int = 0
    creator: str
    created_at: int

    @classmethod
    def of(cls, index: Resource) -> "IndexInfo":
        return cls(name=index.name, creator=index.creator, created_at=index.created_at, **index.settings)


def _current(connection: Connection, index: Resource) -> Resource:
    current = find_resource(connection, ResourceType.INDEX, index.name)
    if current is None or index_folder(current) != index_folder(index):
        raise not_found(f"The index {index.name} was deleted or restored meanwhile.")
    return current


class Indexes:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._storage = services.blobs.storage
        has_own_keys = "aws_access_key_id" in self._storage.options
        self._engine = EngineLink(("ROADSTEAD_", "AWS_") if has_own_keys else ("ROADSTEAD_",))

    async def aclose(self) -> None:
        await self._engine.close()

    async def visible(self, caller: Principal) -> list[Resource]:
        every = await self._services.database.read(lambda db: list_resources(db, ResourceType.INDEX))
        return [index for index in every if caller.can(Level.CAN_VIEW, index)]

    async def find(self, caller: Principal, name: str, level: Level) -> Resource:
        index = await self._read(name)
        if index is None:
            raise not_found(
                f"There is no index {name:.200}. An admin can make it with `roadstead index add`."
            )
        caller.require(level, index)
        return index

    async def put(self, caller: Principal, name: str, options: IndexOptions) -> Resource:
        known = await self._read(checked_name(name, "an index", 200))
        caller.require(Level.CAN_MANAGE, known) if known else caller.require_admin()
        given = without_nulls(options.model_dump())
        if given.get("embeddings") == LOCAL:
            given["embeddings"] = f"{LOCAL}:{DEFAULT_LOCAL_MODEL}"
        if known is None and "embeddings" in given:
            await self._embed(caller, given["embeddings"], ["Does the model answer?"])

        def write(connection: Connection) -> Resource:
            current = find_resource(connection, ResourceType.INDEX, name)
            if current is None:
                caller.require_admin()
            elif given.get("embeddings", held := current.settings.get("embeddings")) != held:
                raise bad_request(
                    f"{name} was made with {held or 'no embeddings'}. To change that, delete it and add it again."
                )
            settings = {**(current.settings if current else {}), **given}
            return put_resource(connection, ResourceType.INDEX, name, settings, caller.name)

        return await self._services.database.write(write)

    async def delete(self, index: Resource) -> None:
        async with self._writing(index):
            # In this order, storage that is away leaves the index listed, to be deleted again.
            await self._services.blobs.run(self._storage.remove, index_folder(index))
            await self._services.database.write(lambda connection: remove_resource(connection, index))

    async def contents(self, index: Resource) -> Contents:
        return Contents(**await self._ask(index, "contents"))

    async def missing(self, index: Resource, keys: list[int]) -> list[int]:
        # A commit drops the table of uploads that this reads.
        async with self._writing(index):
            return list(await self._ask(index, "missing", keys=keys))

    async def stage(self, caller: Principal, index: Resource, batch: Batch) -> None:
        model = index.settings.get("embeddings")
        vectors = (
            await self._embed(caller, model, [chunk.searched for chunk in batch.chunks]) if model else None
        )
        # As JSON numbers, the vectors would cost more than everything else in an upload.
        packed = vectors and b"".join(struct.pack(f"{len(vector)}f", *vector) for vector in vectors)
        async with self._writing(index):
            await self._write(index, "stage", chunks=[vars(chunk) for chunk in batch.chunks], vectors=packed)

    async def commit(self, index: Resource, commit: Commit) -> Resource:
        def write(connection: Connection) -> Resource:
            settings = _current(connection, index).settings | {"chunks": chunks, "files": len(commit.sources)}
            return put_resource(connection, ResourceType.INDEX, index.name, settings, index.creator)

        async with self._writing(index):
            chunks = await self._write(index, "commit", commit=vars(commit))
            return await self._services.database.write(write)

    async def search(self, caller: Principal, index: Resource, query: Query) -> Results:
        caller.require(Level.CAN_QUERY, index)
        model, text = index.settings.get("embeddings"), (query.query_text or "").strip()
        if query.query_vector and not model:
            raise bad_request(f"{index.name} has no embeddings. Search it with `query_text`.", "query_vector")
        if not text and (not query.query_vector or query.query_type == "FULL_TEXT"):
            raise bad_request("A search needs `query_text`.", "query_text")
        if model and not query.query_vector and query.query_type != "FULL_TEXT":
            (vector,) = await self._embed(caller, model, [text], is_query=True)
            query = query.model_copy(update={"query_vector": vector})
        found = await self._ask(
            index,
            "search",
            _SEARCH_SECONDS,
            query=vars(query),
            readers=None if caller.can(Level.CAN_MANAGE, index) else sorted(caller.reader_names),
            text_column=index.settings.get("text_column"),
        )
        return Results(**found)

    @asynccontextmanager
    async def _writing(self, index: Resource) -> AsyncIterator[None]:
        async with storage_lock.writing(self._services.database, index.id):
            await self._services.database.read(lambda connection: _current(connection, index))
            yield

    async def _write(self, index: Resource, operation: str, **arguments: Any) -> Any:
        try:
            async with asyncio.timeout(_WRITE_SECONDS):
                return await self._ask(index, operation, None, **arguments)
        except (asyncio.CancelledError, TimeoutError):
            # The engine must not write on once the lock is another's.
            await self._engine.close()
            raise

    async def _ask(
        self, index: Resource, operation: str, seconds: float | None = 600, /, **arguments: Any
    ) -> Any:
        place = {
            "location": f"{self._storage.location}/{index_folder(index)}",
            "options": self._storage.options,
            "is_filled": bool(index.settings.get("chunks")),
        }
        try:
            return await self._engine.call(operation, seconds, place=place, **arguments)
        except RoadsteadError as error:
            if error.code in (Code.INTERNAL_ERROR, Code.DEADLINE_EXCEEDED):
                # LanceDB's errors do not tell an outage from a fault. This raises if it is an outage.
                await self._services.blobs.run(self._storage.check)
            raise

    async def _read(self, name: str) -> Resource | None:
        if "\0" in name:
            return None
        return await self._services.database.read(lambda db: find_resource(db, ResourceType.INDEX, name))

    async def _embed(
        self, caller: Principal, model: str, texts: list[str], *, is_query: bool = False
    ) -> list[list[float]]:
        if model.startswith(f"{LOCAL}:"):
            local = model.removeprefix(f"{LOCAL}:")
            return list(await self._engine.call("embed", model=local, texts=texts, is_query=is_query))
        from roadstead.resources.models.embeddings import embed

        endpoint = self._services.fleet.endpoint(model)
        if not caller.can(Level.CAN_QUERY, endpoint):
            # An admin chose the model for the index, so using the index needs no second grant.
            grant = {(str(ResourceType.ENDPOINT), endpoint.id): Level.CAN_QUERY}
            caller = Principal(caller.id, caller.name, False, grant, caller.kind, caller.groups)
        vectors = await embed(self._services, caller, model, texts)
        if len(vectors) != len(texts) or len({len(vector) for vector in vectors}) != 1 or not vectors[0]:
            raise RoadsteadError(
                Code.AGENT_FAILED, f"The model {model} did not give one vector for each text."
            )
        return vectors
