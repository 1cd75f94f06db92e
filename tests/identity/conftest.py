import uuid

import pytest
from sqlalchemy import create_engine

from roadstead.core.levels import ResourceType
from roadstead.store.resources import put_resource
from tests.identity.provider import Provider
from tests.support.server import Server


@pytest.fixture(scope="package")
def provider():
    with Provider() as running:
        yield running


@pytest.fixture(scope="package")
def server(tmp_path_factory, provider):
    folder = tmp_path_factory.mktemp("identity")
    agent = folder / "guarded.py"
    agent.write_text("def agent(question):\n    return f'You said {question}'\n")
    with Server(folder, agent, env=provider.settings) as running:
        yield running


@pytest.fixture(scope="package")
def catalog(server):
    """An index and a connection that exist only as far as grants are concerned."""
    engine = create_engine(f"sqlite:///{server.data / 'roadstead.db'}")
    with engine.begin() as connection:
        for kind, name in [("index", "handbook"), ("index", "shared"), ("connection", "shared")]:
            put_resource(connection, ResourceType(kind), name, {}, "admin")
    yield
    with engine.begin() as connection:
        connection.exec_driver_sql("DELETE FROM resources WHERE name IN ('handbook', 'shared')")
    engine.dispose()


@pytest.fixture
def name():
    return f"user-{uuid.uuid4().hex[:8]}"
