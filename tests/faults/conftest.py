import pytest

from tests.faults.rig import BOTH, Rig


@pytest.fixture(scope="package")
def rig(tmp_path_factory):
    env = {"ROADSTEAD_KEEP_ALIVE_SECONDS": "0.2", "ROADSTEAD_SECRET_KEY": "key-of-the-server"}
    env |= {"DATABRICKS_TOKEN": "token-of-a-workspace", "SHELL_SETTING": "inherited"}
    with Rig(tmp_path_factory.mktemp("faults"), agents=BOTH, **env) as server:
        yield server
