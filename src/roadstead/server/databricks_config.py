"""Applies a configuration from Databricks' serving API, which states all that an endpoint is to serve."""

from dataclasses import dataclass

import pydantic
from sqlalchemy import Connection

from roadstead.auth.principal import Principal
from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.core.gateway import Gateway
from roadstead.core.specs import VersionSpec, invalid_field
from roadstead.server.databricks_objects import Config, ServedEntity, hidden_value
from roadstead.serving import deployments, registry, rollout
from roadstead.serving.services import Services
from roadstead.store import catalog
from roadstead.store.catalog import State, Version


@dataclass(frozen=True, slots=True)
class _Wanted:
    name: str
    # A version that stays as it is, or the spec of a new one.
    version: Version | VersionSpec


async def apply_config(
    services: Services,
    caller: Principal,
    name: str,
    config: Config,
    new_tags: dict[str, str] | None = None,
    gateway: Gateway | None = None,
) -> None:
    """With `new_tags`, the endpoint is being created."""
    current = services.fleet.endpoints.get(name)
    if current is not None and new_tags is not None:
        raise RoadsteadError(Code.RESOURCE_ALREADY_EXISTS, f"An endpoint named {name} already exists.")
    usable = {v.name: v for v in (current.versions if current else ()) if v.state is not State.FAILED}
    entities = config.served_entities or config.served_models
    wanted = [await _wanted(services, caller, entity, usable) for entity in entities]
    wanted = wanted or [_Wanted(version.name, version) for version in usable.values()]
    shares = _shares(config, [entry.name for entry in wanted])

    def plan(connection: Connection) -> None:
        endpoint = rollout.locked_or_new(connection, name, caller.name)
        rollout.clear_failed(connection, endpoint)
        planned = {}
        for entry in wanted:
            version = entry.version
            if isinstance(version, VersionSpec):
                version = rollout.add_version(connection, endpoint, version, caller.name, entry.name)
            planned[version.id] = shares.get(entry.name, 0)
        catalog.change_settings(connection, endpoint, plan=planned, tags=new_tags or endpoint.settings.tags)
        if gateway is not None:
            catalog.change_settings(connection, endpoint, gateway=gateway.model_dump())
        rollout.apply_plan(connection, name)

    await services.fleet.change(plan)


async def _wanted(
    services: Services, caller: Principal, entity: ServedEntity, usable: dict[str, Version]
) -> _Wanted:
    model_name, model_version = (
        entity.entity_name or entity.model_name,
        entity.entity_version or entity.model_version,
    )
    if not model_name or not model_version:
        raise bad_request("Each served entity needs `entity_name` and `entity_version`.", "served_entities")
    name = entity.name or f"{model_name.replace('.', '-')}-{model_version}"
    same_name = usable.get(name)
    kept_env = (
        {key: services.vault.unseal(value) for key, value in same_name.spec.env.items()} if same_name else {}
    )
    env = {
        key: kept_env.get(key, value) if value == hidden_value(key) else value
        for key, value in (entity.environment_vars or {}).items()
    }
    changes = {"env": env, "scale_to_zero": bool(entity.scale_to_zero_enabled), "traffic": 0}
    if same_name is not None and _model_of(same_name) == (model_name, model_version):
        if (kept_env, same_name.spec.scale_to_zero) == (env, changes["scale_to_zero"]):
            return _Wanted(name, same_name)
        base = same_name.spec.model_dump()
    else:
        bundle = await registry.bundle_for(services, caller, model_name, model_version)
        base = {"bundle": bundle, "model_name": model_name, "model_version": model_version}
    try:
        spec = VersionSpec.model_validate({**base, **changes, "workload_size": entity.workload_size})
    except pydantic.ValidationError as error:
        raise invalid_field(error) from None
    return _Wanted(name, await deployments.storable(services, spec))


def _model_of(version: Version) -> tuple[str, str]:
    return version.spec.model_name or version.name, version.spec.model_version or str(version.number)


def _shares(config: Config, names: list[str]) -> dict[str, int]:
    if not names or len(set(names)) < len(names):
        raise bad_request("`served_entities` must list at least one entity, each with a name of its own.")
    routes = config.traffic_config.routes if config.traffic_config else []
    if not routes and len(names) == 1:
        return {names[0]: 100}
    shares = {
        route.served_entity_name or route.served_model_name or "": route.traffic_percentage
        for route in routes
    }
    if not shares.keys() <= set(names) or sum(shares.values()) != 100:
        raise bad_request(
            f"`traffic_config.routes` must share 100 percent among {', '.join(names)}.", "traffic_config"
        )
    return shares
