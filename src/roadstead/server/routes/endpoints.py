"""Endpoints and their versions: reading them, and every change that a manager can make."""

import asyncio
import contextlib
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from roadstead.auth.principal import Principal
from roadstead.core.access import Access
from roadstead.core.errors import RoadsteadError
from roadstead.core.items import Json
from roadstead.core.levels import Level
from roadstead.core.specs import VersionSpec
from roadstead.review import links
from roadstead.server.dependencies import Caller, Managed, Parts, Viewed
from roadstead.server.endpoint_openapi import describe
from roadstead.serving import deployments, rollout
from roadstead.serving.services import Services
from roadstead.store.catalog import Endpoint, State, Version
from roadstead.store.views import view_names

router = APIRouter(prefix="/api/v1/endpoints", tags=["endpoints"])


class VersionView(BaseModel):
    name: str
    number: int
    state: State
    # Why it failed, or why its workers cannot start. Only managers see it.
    message: str
    traffic: int
    workers: int
    scale_to_zero: bool
    style: str | None
    # What it declared. `scopes` is null unless it acts for its callers.
    resources: list[str]
    scopes: list[str] | None
    model_name: str | None
    model_version: str | None
    # The request that it was deployed with. Only managers see it.
    example: Json | None
    query_endpoint: str
    creator: str
    created_at: int


class EndpointView(BaseModel):
    name: str
    is_ready: bool
    level: Level | None
    query_endpoint: str
    review_app_url: str | None
    tables: list[str]
    tags: dict[str, str]
    versions: list[VersionView]
    # The shares, by version name, that a rollback would return to.
    earlier_traffic: dict[str, int] | None
    creator: str
    created_at: int


class Deployment(BaseModel):
    spec: VersionSpec
    version_name: str | None = None
    tags: dict[str, str] = {}


class Split(BaseModel):
    shares: Annotated[dict[str, Annotated[int, Field(ge=0, le=100)]], Field(min_length=1)]


class LogText(BaseModel):
    text: str
    offset: int


@router.get("")
async def list_endpoints(request: Request, caller: Caller, services: Parts) -> list[EndpointView]:
    visible = (
        endpoint for endpoint in services.fleet.endpoints.values() if caller.can(Level.CAN_VIEW, endpoint)
    )
    return [await _view(endpoint, request) for endpoint in list(visible)]


@router.get("/{name}")
async def get_endpoint(request: Request, endpoint: Viewed) -> EndpointView:
    return await _view(endpoint, request)


@router.delete("/{name}")
async def delete_endpoint(endpoint: Managed, services: Parts, delete_logs: bool = False) -> Json:
    await deployments.delete_endpoint(services, endpoint, with_logs=delete_logs)
    return {"kept_tables": [] if delete_logs else view_names(endpoint.table_prefix)}


@router.get("/{name}/openapi")
async def get_endpoint_openapi(request: Request, endpoint: Viewed) -> Json:
    return describe(endpoint, str(request.base_url))


@router.post("/{name}/versions")
async def deploy(
    name: str, body: Deployment, request: Request, caller: Caller, services: Parts
) -> VersionView:
    version = await deployments.deploy(services, caller, name, body.spec, body.version_name, body.tags)
    return _version_view(services.fleet.endpoint(name), version, request)


@router.get("/{name}/versions/{version}")
async def get_version(
    version: str,
    request: Request,
    endpoint: Viewed,
    services: Parts,
    wait: Annotated[float, Query(ge=0, le=30)] = 0,
) -> VersionView:
    """With `wait`, a version that is still loading is answered as soon as it settles, or after so many seconds."""
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(services.fleet.settled(endpoint.name, endpoint.version(version).id), wait)
    endpoint = services.fleet.endpoint(endpoint.name)
    return _version_view(endpoint, endpoint.version(version), request)


@router.delete("/{name}/versions/{version}")
async def delete_version(version: str, request: Request, endpoint: Managed, services: Parts) -> EndpointView:
    await deployments.delete_version(services, endpoint, endpoint.version(version))
    return await _view(endpoint, request)


@router.get("/{name}/versions/{version}/logs")
async def get_logs(
    version: str,
    endpoint: Managed,
    services: Parts,
    kind: Literal["run", "build"] = "run",
    offset: Annotated[int | None, Query(ge=0)] = None,
) -> LogText:
    """The end of the log or, given the offset of an earlier answer, what has been added since."""
    log = (services.launcher.run_log if kind == "run" else services.launcher.build_log)(
        endpoint.version(version)
    )
    text, next_offset = await asyncio.to_thread(log.read, offset)
    return LogText(text=text, offset=next_offset)


@router.put("/{name}/traffic")
async def set_traffic(body: Split, request: Request, endpoint: Managed, services: Parts) -> EndpointView:
    await deployments.set_traffic(services, endpoint, body.shares)
    return await _view(endpoint, request)


@router.post("/{name}/rollback")
async def roll_back(request: Request, endpoint: Managed, services: Parts) -> EndpointView:
    await deployments.roll_back(services, endpoint)
    return await _view(endpoint, request)


async def _view(known: Endpoint, request: Request) -> EndpointView:
    caller: Principal = request.scope["user"]
    services: Services = request.app.state.services
    name, review_app_url = known.name, None
    if caller.can(Level.CAN_MANAGE, known):
        review_app_url = (await links.app_of(services, known)).url(
            services.vault, str(request.base_url), known
        )
    latest = services.fleet.endpoints.get(name, known)
    endpoint = latest if latest.id == known.id else known
    return EndpointView(
        name=name,
        is_ready=endpoint.is_ready,
        level=caller.level_on(endpoint),
        query_endpoint=f"{request.base_url}serving-endpoints/{name}/invocations",
        review_app_url=review_app_url,
        tables=view_names(endpoint.table_prefix),
        tags=endpoint.settings.tags,
        versions=[_version_view(endpoint, version, request) for version in endpoint.versions],
        earlier_traffic=_earlier_traffic(endpoint),
        creator=endpoint.creator,
        created_at=endpoint.created_at,
    )


def _earlier_traffic(endpoint: Endpoint) -> dict[str, int] | None:
    try:
        *_, traffic = rollout.earlier_traffic(endpoint)
    except RoadsteadError:
        return None
    return {version.name: traffic[version.id] for version in endpoint.versions if version.id in traffic}


def _version_view(endpoint: Endpoint, version: Version, request: Request) -> VersionView:
    services: Services = request.app.state.services
    pool, access = services.fleet.running_pool(version), version.access or Access()
    message = version.message or (pool and pool.load_error) or ""
    is_manager = request.scope["user"].can(Level.CAN_MANAGE, endpoint)
    return VersionView(
        name=version.name,
        number=version.number,
        state=version.state,
        message=message if is_manager else "",
        traffic=endpoint.share(version),
        workers=len(pool.workers) if pool else 0,
        scale_to_zero=version.spec.scale_to_zero,
        style=version.style,
        resources=sorted(access.resources),
        scopes=None if access.scopes is None else sorted(access.scopes),
        model_name=version.spec.model_name,
        model_version=version.spec.model_version,
        example=version.spec.example if is_manager else None,
        query_endpoint=f"{request.base_url}serving-endpoints/{endpoint.name}/served-models/{version.name}/invocations",
        creator=version.creator,
        created_at=version.created_at,
    )
