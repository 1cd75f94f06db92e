import pytest


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("ROADSTEAD_HOME", str(tmp_path_factory.mktemp("home")))
