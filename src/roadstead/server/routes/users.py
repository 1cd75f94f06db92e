"""Users and groups."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict
from sqlalchemy import Connection

from roadstead.auth import accounts, federation
from roadstead.auth.accounts import Group, User
from roadstead.auth.principal import Kind
from roadstead.core.errors import not_found
from roadstead.server.auditing import describe
from roadstead.server.dependencies import AdminInPerson, Parts

router = APIRouter(prefix="/api/v1", tags=["access"])


class NewUser(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    is_admin: bool = False
    # Reserves the name for whoever first signs in under it through the OIDC provider.
    uses_oidc: bool = False


class UserChanges(BaseModel):
    model_config = ConfigDict(extra="forbid")

    is_admin: bool | None = None
    is_disabled: bool | None = None


class NewMembers(BaseModel):
    members: list[str] = []


@router.get("/users")
async def list_users(_: AdminInPerson, services: Parts) -> list[User]:
    return await services.database.read(accounts.list_users)


@router.post("/users")
async def add_user(body: NewUser, request: Request, _: AdminInPerson, services: Parts) -> User:
    def add(connection: Connection) -> User:
        user = accounts.add(connection, body.name, Kind.USER, is_admin=body.is_admin)
        if body.uses_oidc:
            federation.reserve(connection, user)
        return accounts.list_users(connection, body.name)[0]

    describe(request, "add user", body.name, is_admin=body.is_admin, uses_oidc=body.uses_oidc)
    return await services.directory.change(add)


@router.patch("/users/{user}")
async def change_user(
    user: str, body: UserChanges, request: Request, _: AdminInPerson, services: Parts
) -> User:
    def change(connection: Connection) -> User:
        accounts.change_user(connection, user, body.is_admin, body.is_disabled)
        return accounts.list_users(connection, user)[0]

    describe(request, "change user", user, **body.model_dump(exclude_none=True))
    return await services.directory.change(change)


@router.get("/groups")
async def list_groups(_: AdminInPerson, services: Parts) -> list[Group]:
    return await services.database.read(accounts.list_groups)


@router.post("/groups/{group}")
async def add_to_group(
    group: str, body: NewMembers, request: Request, _: AdminInPerson, services: Parts
) -> Group:
    """Makes the group if it is new, and adds these users to it."""

    def add(connection: Connection) -> Group:
        account = accounts.ensure(connection, group, Kind.GROUP)
        for member in body.members:
            accounts.join(connection, account, accounts.named(connection, member, Kind.USER))
        return accounts.list_groups(connection, group)[0]

    describe(request, "add to group" if body.members else "add group", group, members=body.members)
    return await services.directory.change(add)


@router.delete("/groups/{group}/members/{user}")
async def remove_from_group(
    group: str, user: str, request: Request, _: AdminInPerson, services: Parts
) -> Group:
    def remove(connection: Connection) -> Group:
        account = accounts.named(connection, group, Kind.GROUP)
        if not accounts.leave(connection, account, accounts.named(connection, user, Kind.USER)):
            raise not_found(f"{user} is not in the group {group}.")
        return accounts.list_groups(connection, group)[0]

    describe(request, "remove from group", group, members=[user])
    return await services.directory.change(remove)


@router.delete("/groups/{group}")
async def delete_group(group: str, _: AdminInPerson, services: Parts) -> Group:
    """Its grants go with it."""

    def remove(connection: Connection) -> Group:
        account = accounts.named(connection, group, Kind.GROUP)
        as_it_was = accounts.list_groups(connection, group)[0]
        accounts.remove_group(connection, account)
        return as_it_was

    return await services.directory.change(remove)
