"""This node's figures, for Prometheus."""

import asyncio
import importlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI, Request
from fastapi.responses import PlainTextResponse

from roadstead.core.errors import Code, RoadsteadError
from roadstead.server.dependencies import Parts, Person
from roadstead.upkeep.settings import load_settings


@asynccontextmanager
async def _readers(app: FastAPI) -> AsyncIterator[None]:
    app.state.metrics_readers = load_settings().metrics_reader_names
    yield


router = APIRouter(tags=["health"], lifespan=_readers)


@router.get("/metrics")
async def metrics(caller: Person, services: Parts, request: Request) -> PlainTextResponse:
    if not caller.is_admin and not caller.reader_names & request.app.state.metrics_readers:
        message = (
            f"Only admins and ROADSTEAD_METRICS_READERS may read the metrics, and {caller.name} is neither."
        )
        raise RoadsteadError(Code.PERMISSION_DENIED, message)
    # A server that nobody scrapes never loads the library.
    await asyncio.to_thread(importlib.import_module, "roadstead.upkeep.metrics")
    from roadstead.upkeep.metrics import scrape

    return PlainTextResponse(await scrape(services), media_type="text/plain; version=0.0.4")
