from pathlib import Path

import pytest

from tests.support.server import Server
from tests.tools.upstreams import KEY, Upstreams


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    agent = Path(__file__).parent / "agents" / "helper.py"
    env = {"ROADSTEAD_KEEP_ALIVE_SECONDS": "0.2"}
    with Server(tmp_path_factory.mktemp("tools"), agent, env=env) as running:
        # The first call loads the MCP package. On a busy machine a client would give up its probe meanwhile.
        running.http.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "ping"})
        yield running


@pytest.fixture(scope="package")
def upstreams():
    with Upstreams().running() as running:
        yield running


@pytest.fixture
def connect(server, upstreams):
    """Registers a connection to one of the upstream addresses, and gives its address on the server."""

    def register(name, path="/events/mcp", **fields):
        body = {"url": upstreams.url + path, "key": KEY, **fields}
        return (
            server.url
            + server.http.put(f"/api/v1/connections/{name}", json=body).raise_for_status().json()["path"]
        )

    return register


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(params=["auto", "legacy"])
def mode(request):
    """The stateless revision of 2026, and the earlier ones with their handshake."""
    return request.param
