from pathlib import Path

import pytest

from tests.formats.calling import FORMATS, Way
from tests.support.server import Server

AGENTS = ("responder", "chatter", "plain_responder", "plain_chatter")


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    files = [Path(__file__).parent / "agents" / f"{name}.py" for name in AGENTS]
    env = {"ROADSTEAD_KEEP_ALIVE_SECONDS": "0.1"}
    with Server(tmp_path_factory.mktemp("formats"), *files, env=env) as running:
        yield running


@pytest.fixture(params=["responder", "chatter"])
def agent(request):
    return request.param


@pytest.fixture(params=FORMATS)
def wire(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["single", "streamed"])
def stream(request):
    return request.param


@pytest.fixture
def way(server, agent, wire, stream):
    """Each kind of agent, in each format, streamed or not."""
    return Way(server, agent, wire, stream)
