from pathlib import Path

import pytest

from tests.outbound.harbour import Harbour

AGENT = Path(__file__).parent / "echo.py"
SETTINGS = {
    "ROADSTEAD_SWEEP_SECONDS": "0.3",
    "ROADSTEAD_COLLECT_AFTER_SECONDS": "3600",
    "ROADSTEAD_METRICS_READERS": "prometheus, watchers",
    "ROADSTEAD_LOG_FORMAT": "json",
    "ROADSTEAD_LOG_LEVEL": "debug",
}


def harbour(folder, url):
    server = Harbour(folder, url, AGENT)
    server.env |= SETTINGS
    return server


@pytest.fixture(scope="package")
def on_sqlite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("operating")
    with harbour(folder, f"sqlite:///{folder / 'turns.db'}") as server:
        yield server


@pytest.fixture(scope="package")
def on_postgresql(tmp_path_factory, postgres_server):
    with harbour(tmp_path_factory.mktemp("operating"), postgres_server.fresh_url()) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def server(request):
    return request.getfixturevalue(f"on_{request.param}")
