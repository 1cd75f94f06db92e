"""An endpoint's rate limits and guardrails."""

from fastapi import APIRouter

from roadstead.core.gateway import Gateway
from roadstead.server.dependencies import Managed, Parts
from roadstead.serving import deployments

router = APIRouter(prefix="/api/v1/endpoints/{name}/gateway", tags=["endpoints"])


@router.get("")
async def get_gateway(endpoint: Managed) -> Gateway:
    return endpoint.settings.gateway or Gateway()


@router.put("")
async def set_gateway(body: Gateway, endpoint: Managed, services: Parts) -> Gateway:
    await deployments.set_gateway(services, endpoint, body.model_dump())
    return body
