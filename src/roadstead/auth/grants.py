"""Who holds which level on a resource."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select

from roadstead.auth import accounts
from roadstead.auth.principal import Guarded, Kind
from roadstead.core.levels import Level
from roadstead.store.tables import grants, principals


@dataclass(frozen=True, slots=True)
class Grant:
    principal: str
    kind: Kind
    level: Level


def list_grants(connection: Connection, resource: Guarded) -> list[Grant]:
    query = select(grants).filter_by(**_key(resource)).join(principals).order_by(principals.c.name)
    rows = connection.execute(query.add_columns(principals.c.name, principals.c.kind))
    return [Grant(row.name, Kind(row.kind), Level(row.level)) for row in rows]


def set_levels(connection: Connection, resource: Guarded, levels: Mapping[str, Level | None]) -> None:
    """By the names of users and groups. None takes a grant away."""
    for name, level in levels.items():
        key = {**_key(resource), "principal_id": accounts.named(connection, name).id}
        connection.execute(delete(grants).filter_by(**key))
        if level is not None:
            connection.execute(insert(grants).values(**key, level=level))


def _key(resource: Guarded) -> dict[str, str]:
    return {"resource_type": resource.resource_type, "resource_id": resource.id}
