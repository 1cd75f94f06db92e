import functools
import os

import pytest

import roadstead
from tests.evaluation.mock_judge import MockJudge


@pytest.fixture
def judge(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("ROADSTEAD_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ROADSTEAD_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("MLFLOW_MODEL_CATALOG_URI", "")
    monkeypatch.chdir(tmp_path)
    mock = MockJudge()
    yield mock
    mock.stop()


@pytest.fixture
def evaluate(judge):
    return functools.partial(roadstead.evaluate, **judge.options)
