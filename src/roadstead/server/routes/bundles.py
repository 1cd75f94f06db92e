"""Uploading an agent's files."""

import asyncio
import hashlib
import tempfile
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Request
from fastapi import Path as InPath

from roadstead.bundles.unpack import MAX_BUNDLE_BYTES
from roadstead.core.errors import bad_request
from roadstead.core.specs import DIGEST
from roadstead.server.dependencies import Caller, Parts
from roadstead.serving.deployments import keep_bundle, require_deployer

router = APIRouter(prefix="/api/v1/endpoints/{name}/bundles", tags=["endpoints"])

Digest = Annotated[str, InPath(pattern=DIGEST, description="The archive's SHA-256.")]


@router.get("/{digest}")
async def find_bundle(name: str, digest: Digest, caller: Caller, services: Parts) -> dict[str, bool]:
    require_deployer(services, caller, name)
    await keep_bundle(services, digest)
    return {"stored": await services.blobs.has(digest)}


@router.put("/{digest}")
async def upload_bundle(
    name: str, digest: Digest, request: Request, caller: Caller, services: Parts
) -> dict[str, bool]:
    """The body is the archive itself."""
    require_deployer(services, caller, name)
    await keep_bundle(services, digest)
    with tempfile.TemporaryDirectory(dir=services.settings.data, prefix="upload-") as folder:
        archive, received = Path(folder) / "bundle", hashlib.sha256()
        with archive.open("wb") as file:
            async for piece in request.scope["exchange"].pieces(MAX_BUNDLE_BYTES):
                received.update(piece)
                await asyncio.to_thread(file.write, piece)
        if received.hexdigest() != digest:
            raise bad_request("The upload does not match its digest.")
        await services.blobs.put(digest, archive)
    return {"stored": True}
