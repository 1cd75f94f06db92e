"""Endpoints in the terms of Databricks' serving API."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from roadstead.auth.principal import Principal
from roadstead.core.gateway import Gateway
from roadstead.core.items import Json, without_nulls
from roadstead.core.levels import Level
from roadstead.store.catalog import Endpoint, State, Traffic, Version

_TASKS = {"ChatModel": "agent/v1/chat", "ChatAgent": "agent/v2/chat", "PythonModel": None, "Model": None}
_DEPLOYMENT = {State.PENDING: "CREATING", State.READY: "READY", State.FAILED: "FAILED"}


class ServedEntity(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str | None = None
    entity_name: str | None = None
    entity_version: str | None = None
    # The older spelling, in `served_models`.
    model_name: str | None = None
    model_version: str | None = None
    workload_size: str | None = None
    scale_to_zero_enabled: bool | None = None
    environment_vars: dict[str, str] | None = None


class Route(BaseModel):
    served_entity_name: str | None = None
    served_model_name: str | None = None
    traffic_percentage: int = Field(ge=0, le=100)


class TrafficConfig(BaseModel):
    routes: list[Route] = []


class Config(BaseModel):
    served_entities: list[ServedEntity] = []
    served_models: list[ServedEntity] = []
    traffic_config: TrafficConfig | None = None


class AiGateway(Gateway):
    inference_table_config: Json | None = Field(None, exclude=True)
    usage_tracking_config: Json | None = Field(None, exclude=True)
    fallback_config: Json | None = Field(None, exclude=True)

    @model_validator(mode="after")
    def _can_be_honoured(self) -> Self:
        if (self.fallback_config or {}).get("enabled"):
            raise ValueError("Roadstead has no `fallback_config`")
        if (self.inference_table_config or {}).get("enabled") is False:
            raise ValueError("inference tables cannot be turned off; a retention limits what is kept")
        return self


class Tag(BaseModel):
    key: str
    value: str = ""


def hidden_value(name: str) -> str:
    """Shown in place of a variable's value. Sent back unchanged, it keeps the value."""
    return f"{{{{secrets/roadstead/{name}}}}}"


def tags_of(endpoint: Endpoint) -> list[Json]:
    return [{"key": key, "value": value} for key, value in endpoint.settings.tags.items()]


def gateway_object(endpoint: Endpoint, manages: bool) -> Json:
    """The keywords are what is to stay secret, so only managers see the controls."""
    gateway = endpoint.settings.gateway
    return {
        **(gateway.model_dump(exclude_none=True) if gateway and manages else {}),
        "inference_table_config": {"enabled": True, "table_name_prefix": endpoint.table_prefix},
        "usage_tracking_config": {"enabled": True},
    }


def endpoint_object(endpoint: Endpoint, caller: Principal, base_url: str) -> Json:
    level, settings = caller.level_on(endpoint), endpoint.settings
    manages = level is Level.CAN_MANAGE
    states = [version.state for version in endpoint.versions]
    # A failed version is cleared away by the next change, so one that is still here is from the last.
    update = (
        "IN_PROGRESS"
        if State.PENDING in states
        else "UPDATE_FAILED"
        if State.FAILED in states
        else "NOT_UPDATING"
    )
    ready = [version for version in endpoint.versions if version.state is State.READY]
    unready = [version for version in endpoint.versions if version.state is not State.READY]
    main = endpoint.main_version
    scopes = main.access.scopes if main and main.access else None
    return without_nulls(
        {
            "name": endpoint.name,
            "id": endpoint.id,
            "creator": endpoint.creator,
            "creation_timestamp": endpoint.created_at,
            "last_updated_timestamp": endpoint.updated_at,
            "task": main and _TASKS.get(main.style or "", "agent/v1/responses"),
            "state": {"ready": "READY" if endpoint.is_ready else "NOT_READY", "config_update": update},
            "config": _config(endpoint, ready, settings.traffic, manages) if ready else None,
            "pending_config": _config(endpoint, unready, settings.plan or {}, manages) if unready else None,
            "tags": tags_of(endpoint),
            "ai_gateway": gateway_object(endpoint, manages),
            "permission_level": Level.CAN_QUERY if level is Level.CAN_REVIEW else level,
            "endpoint_url": f"{base_url}serving-endpoints/{endpoint.name}/invocations",
            "route_optimized": False,
            "auth_policy": None if scopes is None else {"user_auth_policy": {"api_scopes": sorted(scopes)}},
        }
    )


def _config(endpoint: Endpoint, versions: list[Version], traffic: Traffic, manages: bool) -> Json:
    entities = [_entity(version, manages) for version in versions]
    routes = [
        {
            "served_entity_name": v.name,
            "served_model_name": v.name,
            "traffic_percentage": traffic.get(v.id, 0),
        }
        for v in versions
    ]
    older = [{**e, "model_name": e["entity_name"], "model_version": e["entity_version"]} for e in entities]
    return {
        "config_version": versions[-1].number,
        "served_entities": entities,
        "served_models": older,
        "traffic_config": {"routes": routes},
        "auto_capture_config": {
            "enabled": True,
            "table_name_prefix": endpoint.table_prefix,
            "state": {"payload_table": {"name": f"{endpoint.table_prefix}_payload", "status": "READY"}},
        },
    }


def _entity(version: Version, manages: bool) -> Json:
    spec = version.spec
    return {
        "name": version.name,
        "entity_name": spec.model_name or version.name,
        "entity_version": spec.model_version or str(version.number),
        "workload_size": spec.workload_size or "Small",
        "workload_type": "CPU",
        "scale_to_zero_enabled": spec.scale_to_zero,
        "environment_vars": {name: hidden_value(name) for name in spec.env if manages},
        "creator": version.creator,
        "creation_timestamp": version.created_at,
        "state": {
            "deployment": f"DEPLOYMENT_{_DEPLOYMENT[version.state]}",
            "deployment_state_message": version.message if manages else "",
        },
    }
