"""Databricks' serving API, for `databricks-sdk` and MLflow's deployments client."""

import asyncio

from fastapi import APIRouter, Request
from pydantic import BaseModel
from sqlalchemy import Connection

from roadstead.core.gateway import RateLimit
from roadstead.core.items import Json
from roadstead.core.levels import Level
from roadstead.server.databricks_config import apply_config
from roadstead.server.databricks_objects import (
    AiGateway,
    Config,
    Tag,
    endpoint_object,
    gateway_object,
    tags_of,
)
from roadstead.server.dependencies import Caller, Managed, Parts, Viewed
from roadstead.server.endpoint_openapi import describe
from roadstead.serving import deployments, rollout
from roadstead.store import catalog

router = APIRouter(prefix="/api/2.0/serving-endpoints", include_in_schema=False)


class NewEndpoint(BaseModel):
    name: str
    config: Config
    tags: list[Tag] = []
    ai_gateway: AiGateway | None = None


class RateLimits(BaseModel):
    rate_limits: list[RateLimit] = []


class TagChanges(BaseModel):
    add_tags: list[Tag] = []
    delete_tags: list[str] = []


def _object(name: str, request: Request) -> Json:
    endpoint = request.app.state.services.fleet.endpoint(name)
    return endpoint_object(endpoint, request.scope["user"], str(request.base_url))


@router.get("")
@router.get("/")
async def list_endpoints(request: Request, caller: Caller, services: Parts) -> Json:
    visible = (
        endpoint for endpoint in services.fleet.endpoints.values() if caller.can(Level.CAN_VIEW, endpoint)
    )
    return {"endpoints": [_object(endpoint.name, request) for endpoint in visible]}


@router.post("")
@router.post("/")
async def create_endpoint(body: NewEndpoint, request: Request, caller: Caller, services: Parts) -> Json:
    deployments.require_deployer(services, caller, body.name)
    tags = {tag.key: tag.value for tag in body.tags}
    await apply_config(services, caller, body.name, body.config, tags, body.ai_gateway)
    return _object(body.name, request)


@router.get("/{name}")
async def get_endpoint(request: Request, endpoint: Viewed) -> Json:
    return _object(endpoint.name, request)


@router.delete("/{name}")
async def delete_endpoint(endpoint: Managed, services: Parts) -> Json:
    await deployments.delete_endpoint(services, endpoint)
    return {}


@router.put("/{name}/config")
async def update_config(
    body: Config, request: Request, endpoint: Managed, caller: Caller, services: Parts
) -> Json:
    await apply_config(services, caller, endpoint.name, body)
    return _object(endpoint.name, request)


@router.put("/{name}/ai-gateway")
async def put_ai_gateway(body: AiGateway, endpoint: Managed, services: Parts) -> Json:
    await deployments.set_gateway(services, endpoint, body.model_dump())
    return gateway_object(services.fleet.endpoint(endpoint.name), manages=True)


@router.put("/{name}/rate-limits")
async def put_rate_limits(body: RateLimits, endpoint: Managed, services: Parts) -> Json:
    await deployments.set_gateway(services, endpoint, body.model_dump())
    return body.model_dump(exclude_none=True)


@router.patch("/{name}/tags")
async def change_tags(body: TagChanges, endpoint: Managed, services: Parts) -> Json:
    def change(connection: Connection) -> None:
        current = rollout.locked(connection, endpoint.name)
        kept = {key: value for key, value in current.settings.tags.items() if key not in body.delete_tags}
        catalog.change_settings(
            connection, current, tags=kept | {tag.key: tag.value for tag in body.add_tags}
        )

    await services.fleet.change(change)
    return {"tags": tags_of(services.fleet.endpoint(endpoint.name))}


@router.get("/{name}/openapi")
async def get_openapi(request: Request, endpoint: Viewed) -> Json:
    return describe(endpoint, str(request.base_url))


@router.get("/{name}/served-models/{version}/logs")
async def get_logs(version: str, endpoint: Managed, services: Parts) -> Json:
    return {
        "logs": (await asyncio.to_thread(services.launcher.run_log(endpoint.version(version)).read, None))[0]
    }


@router.get("/{name}/served-models/{version}/build-logs")
async def get_build_logs(version: str, endpoint: Managed, services: Parts) -> Json:
    return {
        "logs": (await asyncio.to_thread(services.launcher.build_log(endpoint.version(version)).read, None))[
            0
        ]
    }
