"""Teams and the Bot Framework: an endpoint's messaging route, and setting up its bot."""

import asyncio
import contextlib
import importlib
from collections.abc import AsyncIterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated
from uuid import UUID

from fastapi import APIRouter, FastAPI, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from roadstead.channels.teams.settings import TeamsSettings
from roadstead.core.errors import Code, RoadsteadError, needs_extra, not_found
from roadstead.core.items import Json
from roadstead.core.jsonio import parse_body
from roadstead.core.levels import Level
from roadstead.server.auditing import READ_ONLY, describe
from roadstead.server.dependencies import Caller, Managed, Parts
from roadstead.server.http import Exchange
from roadstead.serving.services import Services
from roadstead.store import channels
from roadstead.store.catalog import Endpoint
from roadstead.store.channels import TEAMS, Bot

if TYPE_CHECKING:
    from roadstead.channels.teams.tokens import Verifier
    from roadstead.server.teams_desk import Desk

MESSAGING_PATH = "/channels/teams/{name}"
_BOT_PATH = "/api/v1/endpoints/{name}/channels/teams"


class _Teams:
    """Its parts are loaded when a bot first needs them, so a server without one pays nothing."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._settings = TeamsSettings()
        self._settings.check()
        self._desk: Desk | None = None

    @cached_property
    def verifier(self) -> "Verifier":
        from roadstead.channels.teams.tokens import Verifier

        return Verifier(self._settings)

    async def desk(self) -> "Desk":
        if self._desk is None:
            try:
                # The SDK takes a second to load, which other turns should not wait for.
                module = await asyncio.to_thread(importlib.import_module, "roadstead.server.teams_desk")
            except ModuleNotFoundError as error:
                raise needs_extra("For Teams, the server", "teams") from error
            self._desk = self._desk or module.Desk(self._services, self._settings)
        return self._desk

    async def close(self) -> None:
        if self._desk is not None:
            await self._desk.connector.close()


@contextlib.asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.teams = teams = _Teams(app.state.services)
    try:
        yield
    finally:
        await teams.close()


router = APIRouter(lifespan=_lifespan, tags=["channels"])


class BotRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    app_id: UUID
    tenant: UUID
    secret: str = Field(min_length=1, max_length=1000, repr=False)
    channels: list[Annotated[str, Field(pattern=r"^[a-z0-9-]{1,40}$")]] = Field(
        default=[TEAMS], min_length=1, max_length=20
    )
    custom_inputs: Json | None = None


class BotInfo(BaseModel):
    endpoint: str
    # What Azure calls the messaging endpoint, on this server.
    path: str
    app_id: str
    tenant: str
    channels: list[str]
    custom_inputs: Json | None


@router.post(MESSAGING_PATH, include_in_schema=False, openapi_extra=READ_ONLY)
async def receive_activity(name: str, request: Request, services: Parts) -> Response:
    teams: _Teams = request.app.state.teams
    exchange: Exchange = request.scope["exchange"]
    endpoint, token = services.fleet.endpoints.get(name), exchange.token
    bots: list[Bot] = []
    if endpoint is not None and token:
        bots = await services.database.read(partial(channels.list_bots, endpoint_id=endpoint.id))
    if endpoint is None or not bots or not token:
        raise RoadsteadError(Code.UNAUTHENTICATED, "This needs a channel's token, for a bot that is set up.")
    warrant = await teams.verifier.verify(token, bots[0].app_id)
    desk = await teams.desk()
    return await desk.receive(endpoint, bots[0], warrant, parse_body(await exchange.body()))


@router.get("/api/v1/channels")
async def list_channels(caller: Caller, services: Parts) -> list[BotInfo]:
    bots = {bot.endpoint_id: bot for bot in await services.database.read(channels.list_bots)}
    managed = (e for e in services.fleet.endpoints.values() if caller.can(Level.CAN_MANAGE, e))
    return [_info(endpoint, bots[endpoint.id]) for endpoint in managed if endpoint.id in bots]


@router.put(_BOT_PATH)
async def put_channel(body: BotRequest, endpoint: Managed, request: Request, services: Parts) -> BotInfo:
    """The bot is stored only once Microsoft has accepted its secret."""
    desk = await request.app.state.teams.desk()
    desk.check_open_to_channels(endpoint)
    bot = Bot(
        endpoint_id=endpoint.id,
        app_id=str(body.app_id),
        tenant=str(body.tenant),
        sealed_secret=services.vault.seal(body.secret.strip()),
        channels=sorted(set(body.channels)),
        custom_inputs=body.custom_inputs,
    )
    await desk.connector.token(bot)
    await services.database.write(lambda db: channels.put_bot(db, bot))
    describe(
        request, "put channel", endpoint.name, app_id=bot.app_id, tenant=bot.tenant, channels=bot.channels
    )
    return _info(endpoint, bot)


@router.delete(_BOT_PATH)
async def delete_channel(endpoint: Managed, services: Parts) -> Json:
    if not await services.database.write(lambda db: channels.remove_bot(db, endpoint.id)):
        raise not_found(f"The endpoint {endpoint.name} has no bot.")
    return {}


def _info(endpoint: Endpoint, bot: Bot) -> BotInfo:
    return BotInfo(
        endpoint=endpoint.name,
        path=MESSAGING_PATH.format(name=endpoint.name),
        app_id=bot.app_id,
        tenant=bot.tenant,
        channels=bot.channels,
        custom_inputs=bot.custom_inputs,
    )
