import pytest

from tests.search.library import Library
from tests.support.server import Server


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("search")) as server:
        yield server


@pytest.fixture
def library(server, tmp_path):
    return Library(server, tmp_path.name, tmp_path / "docs")
