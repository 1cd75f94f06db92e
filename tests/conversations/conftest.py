from pathlib import Path

import pytest

from tests.support.server import Server

AGENTS = [Path(__file__).with_name(name) for name in ("recorder.py", "chatter.py", "booker.py")]


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def server(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("conversations")
    env = {"GATES": str(folder), "ROADSTEAD_LEASE_SECONDS": "3"}
    if request.param == "postgresql":
        env["ROADSTEAD_DATABASE"] = request.getfixturevalue("postgres_server").fresh_url()
    with Server(folder, *AGENTS, env=env) as running:
        yield running


@pytest.fixture
def client(server):
    return server.openai()
