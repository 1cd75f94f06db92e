"""Finds the bundle for a registered model's version, for clients that name a model and upload nothing."""

import asyncio
import contextlib
import os
import sys
import tempfile
from pathlib import Path

from roadstead.auth.principal import Principal
from roadstead.core.errors import bad_request
from roadstead.core.jsonio import loads
from roadstead.core.levels import Level
from roadstead.serving.deployments import keep_bundle
from roadstead.serving.services import Services

_FETCH_SECONDS = 240


async def bundle_for(services: Services, caller: Principal, model_name: str, model_version: str) -> str:
    """One that the caller has deployed before, or else from the registry in the server's own MLflow settings."""
    for endpoint in services.fleet.endpoints.values():
        for version in endpoint.versions if caller.can(Level.CAN_MANAGE, endpoint) else ():
            spec = version.spec
            if spec.bundle and (spec.model_name, spec.model_version) == (model_name, model_version):
                return spec.bundle
    uri = f"models:/{model_name}/{model_version}"
    if not os.environ.keys() & {"MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"}:
        raise bad_request(
            f"The server has no registry to fetch {uri} from. Start it with MLFLOW_TRACKING_URI set, "
            "or deploy with `roadstead deploy` or `agents.deploy`, which upload the model."
        )
    with tempfile.TemporaryDirectory(dir=services.settings.data, prefix="upload-") as folder:
        archive = Path(folder) / "bundle"
        digest: str = loads(await _pack(uri, archive))["digest"]
        await keep_bundle(services, digest)
        await services.blobs.put(digest, archive)
    return digest


async def _pack(uri: str, archive: Path) -> bytes:
    # In a process of its own, because the server never imports MLflow.
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "roadstead.bundles.pack", uri, str(archive)),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        output, errors = await asyncio.wait_for(process.communicate(), _FETCH_SECONDS)
    except TimeoutError:
        raise bad_request(f"The registry did not deliver {uri} within {_FETCH_SECONDS} s.") from None
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        raise bad_request(errors.decode(errors="replace").strip().rpartition("\n")[2])
    return output.splitlines()[-1]
