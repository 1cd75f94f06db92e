import os
import subprocess
import sys

import pytest
from uv import find_uv_bin

from roadstead.runtime.builder import path_with_pyenv


def another_python():
    """The minor version and path of an installed Python that is not the one running the tests."""
    for minor in ("3.12", "3.11", "3.13"):
        if minor != "{}.{}".format(*sys.version_info):
            command = [find_uv_bin(), "python", "find", "--system", "--no-project", minor]
            env = {**os.environ, "PATH": path_with_pyenv()}
            if path := subprocess.run(command, env=env, capture_output=True, text=True, check=False).stdout:
                return minor, path.strip()
    reason = "needs a second version of Python: run `uv python install 3.11 3.12`"
    return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
