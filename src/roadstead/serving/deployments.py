"""What managers do to endpoints: deploy, move traffic, roll back and delete."""

import asyncio
import functools

from pydantic import ValidationError
from sqlalchemy import Connection

from roadstead.auth.principal import Principal
from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.core.gateway import Gateway
from roadstead.core.items import Json
from roadstead.core.levels import Level
from roadstead.core.specs import VersionSpec, invalid_field
from roadstead.serving import contract, rollout
from roadstead.serving.services import Services
from roadstead.store import bundle_uses, catalog, channels, erasure
from roadstead.store.catalog import Endpoint, State, Traffic, Version
from roadstead.store.tables import turns


def require_deployer(services: Services, caller: Principal, endpoint_name: str) -> None:
    """Deploying runs code on the server, so a new endpoint is for admins to make."""
    if (endpoint := services.fleet.endpoints.get(endpoint_name)) is not None:
        caller.require(Level.CAN_MANAGE, endpoint)
    else:
        caller.require_admin()


async def keep_bundle(services: Services, digest: str) -> None:
    """Call before looking for a bundle, so that it is not collected before its version exists."""
    if not await services.database.write(functools.partial(bundle_uses.keep, digest)):
        message = "An unused copy of this bundle is being deleted. Deploy again."
        raise RoadsteadError(Code.TEMPORARILY_UNAVAILABLE, message)


async def storable(services: Services, spec: VersionSpec) -> VersionSpec:
    """A client's spec, checked and with its secrets sealed."""
    if spec.path is not None or spec.upstream is not None or spec.bundle is None:
        raise bad_request(
            "A deployed version runs from a `bundle`; only `roadstead serve` runs a path.", "bundle"
        )
    await keep_bundle(services, spec.bundle)
    if not await services.blobs.has(spec.bundle):
        raise bad_request("The bundle has not been uploaded.", "bundle")
    contract.check_schemas(spec)
    return spec.model_copy(
        update={"env": {name: services.vault.seal(value) for name, value in spec.env.items()}}
    )


async def deploy(
    services: Services,
    caller: Principal,
    name: str,
    spec: VersionSpec,
    version_name: str | None,
    tags: dict[str, str],
) -> Version:
    require_deployer(services, caller, name)
    spec = await storable(services, spec)

    def add(connection: Connection) -> Version:
        endpoint = rollout.locked_or_new(connection, name, caller.name)
        catalog.change_settings(connection, endpoint, tags={**endpoint.settings.tags, **tags})
        return rollout.deploy(connection, endpoint, spec, caller.name, version_name)

    return await services.fleet.change(add)


async def set_gateway(services: Services, endpoint: Endpoint, parts: Json) -> None:
    """Replaces the parts that are given."""

    def change(connection: Connection) -> None:
        current = rollout.locked(connection, endpoint.name)
        before = (current.settings.gateway or Gateway()).model_dump()
        try:
            after = Gateway(**{**before, **parts})
        except ValidationError as error:
            raise invalid_field(error) from None
        catalog.change_settings(
            connection, current, gateway=None if after == Gateway() else after.model_dump()
        )

    await services.fleet.change(change)


async def set_traffic(services: Services, endpoint: Endpoint, shares: dict[str, int]) -> None:
    await _move_traffic(services, endpoint, rollout.checked_traffic(endpoint, shares))


async def roll_back(services: Services, endpoint: Endpoint) -> None:
    *history, traffic = rollout.earlier_traffic(endpoint)
    await _move_traffic(services, endpoint, traffic, history)


async def _move_traffic(
    services: Services, endpoint: Endpoint, traffic: Traffic, history: list[Traffic] | None = None
) -> None:
    for version in endpoint.versions:
        is_joining = version.id in traffic and not endpoint.share(version)
        if is_joining and version.state is State.READY and not endpoint.is_model:
            # Woken first, so that no turn waits for it, and so that one which no longer loads gets nothing.
            try:
                await services.fleet.pool(version).acquire()
            except RoadsteadError as error:
                message = (
                    f"{version.name} could not be started, so the traffic is as before.\n{error.detail or ''}"
                )
                raise RoadsteadError(Code.AGENT_FAILED, message.strip()) from error
    await services.fleet.change(
        lambda connection: rollout.set_traffic(connection, endpoint.name, traffic, history)
    )


async def delete_version(services: Services, endpoint: Endpoint, version: Version) -> None:
    await services.fleet.change(
        lambda connection: rollout.remove_version(connection, endpoint.name, version.id)
    )


async def delete_endpoint(services: Services, endpoint: Endpoint, *, with_logs: bool = False) -> None:
    def remove(connection: Connection) -> None:
        catalog.remove_endpoint(connection, endpoint)
        channels.remove_bot(connection, endpoint.id)

    await services.fleet.change(remove)
    if not with_logs:
        return
    # Turns under way would be stored after the rest had gone.
    await services.invoker.drained(endpoint)
    while await services.database.write(
        lambda db: erasure.erase_some_turns(db, turns.c.endpoint_id == endpoint.id)
    ):
        pass
    await services.database.write(functools.partial(erasure.erase_endpoint, endpoint))
    for version_id in await services.database.read(functools.partial(catalog.all_version_ids, endpoint)):
        await asyncio.to_thread(services.launcher.erase_logs, version_id)
