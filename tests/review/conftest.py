import pytest

from tests.review.reviewing import AGENT, UNHURRIED, ReviewServer


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """Besides `agent` it has `other`, which the tests of on-behalf-of give a second version."""
    folder = tmp_path_factory.mktemp("review")
    (folder / "other.py").write_text(AGENT.read_text())
    with ReviewServer(folder, "other.py", env=UNHURRIED) as running:
        yield running
