"""Databricks' permissions API for serving endpoints, and its SCIM `Me`."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel
from sqlalchemy import Connection

from roadstead.auth import accounts, grants
from roadstead.auth.principal import Kind
from roadstead.core.errors import bad_request, not_found
from roadstead.core.items import Json
from roadstead.core.levels import Level
from roadstead.server.dependencies import Caller, Parts, Person
from roadstead.server.routes.access import describe_levels
from roadstead.store.catalog import Endpoint

router = APIRouter(prefix="/api/2.0", include_in_schema=False)

_PATH = "/permissions/serving-endpoints/{endpoint_id}"
_DESCRIPTIONS = {
    Level.CAN_VIEW: "See the endpoint",
    Level.CAN_QUERY: "Call the endpoint",
    Level.CAN_MANAGE: "Deploy to the endpoint, read its logs and grant access",
}


class Entry(BaseModel):
    user_name: str | None = None
    group_name: str | None = None
    service_principal_name: str | None = None
    permission_level: Level

    def holder(self, connection: Connection) -> str:
        given = [name for name in (self.user_name, self.group_name, self.service_principal_name) if name]
        if len(given) != 1:
            raise bad_request(
                "Each entry needs one of `user_name`, `group_name` and `service_principal_name`."
            )
        return accounts.named(connection, given[0], Kind.GROUP if self.group_name else Kind.USER).name


class Entries(BaseModel):
    access_control_list: list[Entry] = []


async def _managed(endpoint_id: str, caller: Person, services: Parts) -> Endpoint:
    for endpoint in services.fleet.endpoints.values():
        if endpoint.id == endpoint_id:
            caller.require(Level.CAN_MANAGE, endpoint)
            return endpoint
    raise not_found(f"There is no endpoint with the id {endpoint_id[:80]!r}. This API takes ids, not names.")


ManagedById = Annotated[Endpoint, Depends(_managed)]


@router.get(_PATH)
async def get_permissions(endpoint: ManagedById, services: Parts) -> Json:
    held = await services.database.read(lambda connection: grants.list_grants(connection, endpoint))
    return {
        "object_id": f"/serving-endpoints/{endpoint.id}",
        "object_type": "serving-endpoint",
        "access_control_list": [_entry(grant) for grant in held],
    }


@router.put(_PATH)
@router.patch(_PATH)
async def set_permissions(body: Entries, request: Request, endpoint: ManagedById, services: Parts) -> Json:
    """PUT takes away the grants that it does not name, and PATCH keeps them."""

    def change(connection: Connection) -> dict[str, Level | None]:
        replaced = grants.list_grants(connection, endpoint) if request.method == "PUT" else []
        levels: dict[str, Level | None] = {grant.principal: None for grant in replaced}
        levels |= {entry.holder(connection): entry.permission_level for entry in body.access_control_list}
        grants.set_levels(connection, endpoint, levels)
        return levels

    describe_levels(request, endpoint, await services.directory.change(change))
    return await get_permissions(endpoint, services)


@router.get(_PATH + "/permissionLevels")
async def get_permission_levels(_: ManagedById) -> Json:
    levels = [{"permission_level": level, "description": text} for level, text in _DESCRIPTIONS.items()]
    return {"permission_levels": levels}


@router.get("/preview/scim/v2/Me")
async def scim_me(caller: Caller) -> Json:
    return {
        "schemas": ["urn:ietf:params:scim:schemas:core:2.0:User"],
        "id": caller.id,
        "userName": caller.name,
        "displayName": caller.name,
        "active": True,
        "emails": [{"value": caller.name, "primary": True}] if "@" in caller.name else [],
        "groups": [{"display": group} for group in sorted(caller.groups)],
    }


def _entry(grant: grants.Grant) -> Json:
    # The SDK reads a level that it does not know as None.
    level = Level.CAN_QUERY if grant.level is Level.CAN_REVIEW else grant.level
    return {
        f"{grant.kind}_name": grant.principal,
        "display_name": grant.principal,
        "all_permissions": [{"permission_level": level, "inherited": False}],
    }
