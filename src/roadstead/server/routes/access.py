"""Grants on endpoints, indexes and connections."""

from collections.abc import Mapping
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel

from roadstead.auth import grants
from roadstead.auth.grants import Grant
from roadstead.auth.principal import Guarded
from roadstead.core.errors import not_found
from roadstead.core.levels import Level, ResourceType
from roadstead.server.auditing import describe
from roadstead.server.dependencies import Caller, Parts, Person
from roadstead.serving.services import Services
from roadstead.store.resources import list_resources

router = APIRouter(prefix="/api/v1", tags=["access"])

Collection = Literal["endpoints", "indexes", "connections"]
_TYPES: dict[Collection, ResourceType] = {
    "endpoints": ResourceType.ENDPOINT,
    "indexes": ResourceType.INDEX,
    "connections": ResourceType.CONNECTION,
}


class NewGrant(BaseModel):
    principal: str
    level: Level


class LevelChanges(BaseModel):
    levels: dict[str, Level | None]


class HeldResource(BaseModel):
    resource_type: ResourceType
    collection: Collection
    name: str
    level: Level


async def _all_of(services: Services, resource_type: ResourceType) -> list[Guarded]:
    if resource_type is ResourceType.ENDPOINT:
        return list(services.fleet.endpoints.values())
    return list(await services.database.read(lambda connection: list_resources(connection, resource_type)))


async def _managed(collection: Collection, name: str, caller: Person, services: Parts) -> Guarded:
    for resource in await _all_of(services, _TYPES[collection]):
        if resource.name == name:
            caller.require(Level.CAN_MANAGE, resource)
            return resource
    raise not_found(f"There is no {_TYPES[collection]} named {name[:80]!r}.")


ManagedResource = Annotated[Guarded, Depends(_managed)]


def describe_levels(request: Request, resource: Guarded, levels: Mapping[str, Level | None]) -> None:
    describe(request, "change grants", f"{resource.resource_type}:{resource.name}", levels=dict(levels))


@router.get("/resources")
async def list_held_resources(caller: Caller, services: Parts) -> list[HeldResource]:
    """Everything on which the caller holds a level."""
    return [
        HeldResource(resource_type=resource_type, collection=collection, name=resource.name, level=level)
        for collection, resource_type in _TYPES.items()
        for resource in await _all_of(services, resource_type)
        if (level := caller.level_on(resource))
    ]


@router.get("/{collection}/{name}/grants")
async def list_grants(resource: ManagedResource, services: Parts) -> list[Grant]:
    return await services.database.read(lambda connection: grants.list_grants(connection, resource))


@router.post("/{collection}/{name}/grants")
async def grant(body: NewGrant, request: Request, resource: ManagedResource, services: Parts) -> NewGrant:
    """Replaces the level that this user or group had."""
    await change_grants(LevelChanges(levels={body.principal: body.level}), request, resource, services)
    return body


@router.patch("/{collection}/{name}/grants")
async def change_grants(
    body: LevelChanges, request: Request, resource: ManagedResource, services: Parts
) -> list[Grant]:
    """Sets all of these levels or none of them. Null takes a grant away."""
    await services.directory.change(lambda connection: grants.set_levels(connection, resource, body.levels))
    describe_levels(request, resource, body.levels)
    return await list_grants(resource, services)


@router.delete("/{collection}/{name}/grants/{principal}")
async def revoke_grant(
    principal: str, request: Request, resource: ManagedResource, services: Parts
) -> list[Grant]:
    # Silence would let a manager believe that someone has lost what a group still gives them.
    if all(grant.principal != principal for grant in await list_grants(resource, services)):
        raise not_found(
            f"{principal[:200]!r} has no grant of their own on {resource.name}. A group may give them one."
        )
    return await change_grants(LevelChanges(levels={principal: None}), request, resource, services)
