from pathlib import Path

import pytest

from tests.support.server import Server


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    agent = Path(__file__).with_name("parrot.py")
    with Server(tmp_path_factory.mktemp("gateway"), agent, "--resource", "model:helper") as server:
        yield server


@pytest.fixture
def server(running):
    running.http.put("/api/v1/endpoints/parrot/gateway", json={}).raise_for_status()
    return running
