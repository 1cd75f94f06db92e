"""Registers the MCP servers that may be reached through Roadstead."""

from fastapi import APIRouter
from pydantic import BaseModel

from roadstead.auth.principal import Principal
from roadstead.core.levels import Level, ResourceType
from roadstead.core.specs import checked_name
from roadstead.resources.connections.lookup import PROXY_PATH, connection_for
from roadstead.server.dependencies import Admin, Caller, Parts
from roadstead.server.upstream_request import UpstreamRequest
from roadstead.store.resources import Resource, list_resources, put_resource, remove_resource

router = APIRouter(prefix="/api/v1/connections", tags=["connections"])


class ConnectionInfo(BaseModel):
    name: str
    # Where callers reach it on this server.
    path: str
    creator: str
    created_at: int
    # Only for those who manage it.
    origin: str | None
    header_names: list[str] | None


class ConnectionList(BaseModel):
    connections: list[ConnectionInfo]


@router.get("")
async def list_connections(caller: Caller, services: Parts) -> ConnectionList:
    known = await services.database.read(lambda db: list_resources(db, ResourceType.CONNECTION))
    return ConnectionList(connections=[_info(c, caller) for c in known if caller.can(Level.CAN_VIEW, c)])


@router.put("/{name}")
async def put_connection(name: str, body: UpstreamRequest, admin: Admin, services: Parts) -> ConnectionInfo:
    """Address and credentials are replaced together, so a stored key never goes to a new address."""
    checked_name(name, "a connection")
    settings = body.sealed(services.vault)
    stored = await services.database.write(
        lambda db: put_resource(db, ResourceType.CONNECTION, name, settings, admin.name)
    )
    return _info(stored, admin)


@router.delete("/{name}")
async def delete_connection(name: str, caller: Caller, services: Parts) -> ConnectionInfo:
    connection = await connection_for(caller, Level.CAN_MANAGE, name, services.database)
    await services.database.write(lambda db: remove_resource(db, connection))
    return _info(connection, caller)


def _info(connection: Resource, caller: Principal) -> ConnectionInfo:
    shown = connection.settings if caller.can(Level.CAN_MANAGE, connection) else {}
    return ConnectionInfo(
        name=connection.name,
        path=PROXY_PATH.format(name=connection.name),
        creator=connection.creator,
        created_at=connection.created_at,
        origin=shown.get("origin"),
        header_names=shown.get("header_names"),
    )
