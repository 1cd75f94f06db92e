"""What a route can ask for in its signature."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, Request

from roadstead.auth.principal import Principal
from roadstead.core.levels import Level
from roadstead.serving.services import Services
from roadstead.store.catalog import Endpoint


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    await services.fleet.catch_up()
    return services


async def _caller(request: Request) -> Principal:
    caller: Principal = request.scope["user"]
    return caller


Parts = Annotated[Services, Depends(_services)]
Caller = Annotated[Principal, Depends(_caller)]


async def _admin(caller: Caller) -> Principal:
    caller.require_admin()
    return caller


def _endpoint(level: Level) -> Callable[..., Awaitable[Endpoint]]:
    async def named_in_path(name: str, caller: Caller, services: Parts) -> Endpoint:
        endpoint = services.fleet.endpoint(name)
        caller.require(level, endpoint)
        return endpoint

    return named_in_path


Admin = Annotated[Principal, Depends(_admin)]
Viewed = Annotated[Endpoint, Depends(_endpoint(Level.CAN_VIEW))]
Managed = Annotated[Endpoint, Depends(_endpoint(Level.CAN_MANAGE))]


async def _person(caller: Caller) -> Principal:
    caller.require_user()
    return caller


# A user with a credential of their own: not a guest, and not an agent, even one that acts for a user.
Person = Annotated[Principal, Depends(_person)]


async def _admin_in_person(caller: Person) -> Principal:
    return await _admin(caller)


AdminInPerson = Annotated[Principal, Depends(_admin_in_person)]
