import os
from contextlib import closing

import pytest

# Before anything imports MLflow or a client: nothing may phone home or find a real workspace.
os.environ.update(
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_DISABLE_AGENT_HINT="1",
    MLFLOW_MODEL_CATALOG_URI="",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    DATABRICKS_CONFIG_FILE=os.devnull,
)

pytest_plugins = ["tests.support.postgres"]


@pytest.fixture
def database(database_url):
    """An empty one with today's schema, on SQLite and on PostgreSQL."""
    from roadstead.store.database import Database

    with closing(Database(database_url)) as opened:
        opened.migrate()
        yield opened


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A folder's tests run together in one process, so its servers start once, and stop when it is done."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))
