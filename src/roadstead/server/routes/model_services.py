"""Says which service stands behind a model's name."""

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from roadstead.auth.principal import Principal
from roadstead.core.access import Access
from roadstead.core.levels import Level
from roadstead.core.specs import MODEL_STYLE, VersionSpec
from roadstead.server.dependencies import Admin, Caller, Parts
from roadstead.server.upstream_request import UpstreamRequest
from roadstead.serving import rollout
from roadstead.store.catalog import Endpoint

router = APIRouter(prefix="/api/v1/models", tags=["models"])


class ModelRequest(UpstreamRequest):
    # Its name at the service, if that differs.
    model: str | None = Field(default=None, min_length=1, max_length=500)


class ModelInfo(BaseModel):
    name: str
    creator: str
    created_at: int
    # Only for those who manage it.
    model: str | None
    origin: str | None
    header_names: list[str] | None


class ModelList(BaseModel):
    models: list[ModelInfo]


@router.get("")
async def list_model_services(caller: Caller, services: Parts) -> ModelList:
    models = (e for e in services.fleet.endpoints.values() if e.is_model and caller.can(Level.CAN_VIEW, e))
    return ModelList(models=[_info(model, caller) for model in models])


@router.put("/{name}")
async def put_model(name: str, body: ModelRequest, admin: Admin, services: Parts) -> ModelInfo:
    """Each call makes a version that takes all the traffic, so a stored key never goes to a new address."""
    upstream = body.sealed(services.vault)
    spec = VersionSpec(upstream={**upstream, "model": body.model or name})

    def add(connection: Connection) -> None:
        endpoint = rollout.locked_or_new(connection, name, admin.name)
        version = rollout.add_version(connection, endpoint, spec, admin.name)
        rollout.accept(connection, name, version.id, MODEL_STYLE, Access())

    await services.fleet.change(add)
    return _info(services.fleet.endpoint(name), admin)


def _info(model: Endpoint, caller: Principal) -> ModelInfo:
    main = model.main_version
    shown = (main.spec.upstream if main and caller.can(Level.CAN_MANAGE, model) else None) or {}
    return ModelInfo(
        name=model.name,
        creator=model.creator,
        created_at=model.created_at,
        model=shown.get("model"),
        origin=shown.get("origin"),
        header_names=shown.get("header_names"),
    )
