import pytest

from tests.support.server import Server


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    settings = {"ROADSTEAD_IDLE_SECONDS": "2", "SERVERS_OWN_VARIABLE": "not for agents"}
    with Server(tmp_path_factory.mktemp("deploy"), env=settings) as running:
        yield running
