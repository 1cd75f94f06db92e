"""What agents may use besides endpoints: indexes and tool connections. Each feature owns its `settings`."""

from dataclasses import asdict, dataclass

from sqlalchemy import Connection, delete, insert, select, update

from roadstead.core.ids import new_id, now_ms
from roadstead.core.items import Json
from roadstead.core.levels import ResourceType
from roadstead.store.tables import grants, resources


@dataclass(frozen=True, slots=True)
class Resource:
    id: str
    resource_type: ResourceType
    name: str
    settings: Json
    creator: str
    created_at: int


def list_resources(
    connection: Connection, resource_type: ResourceType, name: str | None = None
) -> list[Resource]:
    query = select(resources).where(resources.c.resource_type == resource_type).order_by(resources.c.name)
    rows = connection.execute(query if name is None else query.where(resources.c.name == name)).mappings()
    return [Resource(**{**row, "resource_type": resource_type}) for row in rows]


def find_resource(connection: Connection, resource_type: ResourceType, name: str) -> Resource | None:
    return next(iter(list_resources(connection, resource_type, name)), None)


def put_resource(
    connection: Connection, resource_type: ResourceType, name: str, settings: Json, creator: str
) -> Resource:
    """One that exists keeps its id, and so its grants."""
    if known := find_resource(connection, resource_type, name):
        connection.execute(update(resources).where(resources.c.id == known.id).values(settings=settings))
        return Resource(known.id, resource_type, name, settings, known.creator, known.created_at)
    resource = Resource(new_id(), resource_type, name, settings, creator, now_ms())
    connection.execute(insert(resources).values(asdict(resource)))
    return resource


def remove_resource(connection: Connection, resource: Resource) -> None:
    connection.execute(delete(grants).where(grants.c.resource_id == resource.id))
    connection.execute(delete(resources).where(resources.c.id == resource.id))
