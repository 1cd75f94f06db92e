"""Whether the server is up, and whether its agents can answer."""

from fastapi import APIRouter

from roadstead.core.errors import Code, RoadsteadError
from roadstead.server.dependencies import Parts

router = APIRouter(tags=["health"])


@router.get("/health")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/ready")
async def ready(services: Parts) -> dict[str, str]:
    if not services.fleet.is_ready:
        raise RoadsteadError(Code.TEMPORARILY_UNAVAILABLE, "The agents are still loading.")
    return {"status": "ready"}
