"""Finds a connection for a caller who may use it."""

from roadstead.auth.principal import Principal
from roadstead.core.errors import not_found
from roadstead.core.levels import Level, ResourceType
from roadstead.store.database import Database
from roadstead.store.resources import Resource, find_resource

# Databricks' address for an external MCP server.
PROXY_PATH = "/api/2.0/mcp/external/{name}"


async def connection_for(caller: Principal, level: Level, name: str, database: Database) -> Resource:
    connection = None
    # PostgreSQL refuses a NUL even in a query.
    if name.isprintable():
        connection = await database.read(lambda db: find_resource(db, ResourceType.CONNECTION, name))
    if connection is None:
        advice = "An admin can add one: roadstead connection add NAME --url URL"
        raise not_found(f"There is no connection named {name[:80]!r}. {advice}")
    caller.require(level, connection)
    return connection
