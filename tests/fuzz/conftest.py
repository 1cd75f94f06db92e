import resource
from pathlib import Path

import psutil
import pytest

from tests.support.server import Server

MEMORY_CAP = 2**30


@pytest.fixture(scope="package", params=["sqlite", "postgresql"])
def server(request, tmp_path_factory):
    env = {"HF_HUB_OFFLINE": "1", "ROADSTEAD_MAX_WORKERS": "1"}
    if request.param == "postgresql":
        env["ROADSTEAD_DATABASE"] = request.getfixturevalue("postgres_server").fresh_url()
    with Server(tmp_path_factory.mktemp("fuzz"), Path(__file__).with_name("echo.py"), env=env) as running:
        if hasattr(psutil.Process, "rlimit"):
            psutil.Process(running.process.pid).rlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        yield running
