from pathlib import Path

import pytest

from tests.channels.microsoft import BOT, Chat, Microsoft
from tests.support.server import Server


@pytest.fixture(scope="package")
def microsoft():
    with Microsoft() as running:
        yield running
        running.shutdown()
    assert running.outside == []


@pytest.fixture(scope="package")
def agent():
    return Path(__file__).parent / "agent.py"


@pytest.fixture(scope="package")
def server(tmp_path_factory, microsoft, agent):
    with Server(tmp_path_factory.mktemp("channels"), agent, env=microsoft.env) as running:
        yield running


@pytest.fixture
def set_up(server):
    return lambda **fields: server.http.put("/api/v1/endpoints/agent/channels/teams", json=BOT | fields)


@pytest.fixture
def chat(server, microsoft, set_up):
    set_up().raise_for_status()
    return Chat(server, microsoft)
