import pytest

from tests.outbound.harbour import AGENT, Harbour


@pytest.fixture(scope="package")
def on_sqlite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outbound")
    with Harbour(folder, f"sqlite:///{folder / 'turns.db'}", AGENT) as server:
        yield server


@pytest.fixture(scope="package")
def on_postgresql(tmp_path_factory, postgres_server):
    with Harbour(tmp_path_factory.mktemp("outbound"), postgres_server.fresh_url(), AGENT) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def server(request):
    return request.getfixturevalue(f"on_{request.param}")
