"""Endpoints as OpenAI's clients list them."""

from fastapi import APIRouter

from roadstead.core.items import Json
from roadstead.core.levels import Level
from roadstead.server.dependencies import Caller, Parts, Viewed
from roadstead.store.catalog import Endpoint

router = APIRouter(tags=["openai"])


@router.get("/v1/models")
@router.get("/serving-endpoints/models", include_in_schema=False)
@router.get("/serving-endpoints/v1/models", include_in_schema=False)
@router.get("/ai-gateway/mlflow/v1/models", include_in_schema=False)
async def list_models(caller: Caller, services: Parts) -> Json:
    callable_ = (e for e in services.fleet.endpoints.values() if caller.can(Level.CAN_QUERY, e))
    return {"object": "list", "data": [_model(endpoint) for endpoint in callable_]}


@router.get("/v1/models/{name}")
@router.get("/serving-endpoints/models/{name}", include_in_schema=False)
async def get_model(endpoint: Viewed) -> Json:
    return _model(endpoint)


def _model(endpoint: Endpoint) -> Json:
    created = endpoint.created_at // 1000
    return {"id": endpoint.name, "object": "model", "created": created, "owned_by": endpoint.creator}
