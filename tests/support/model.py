"""A small real model behind llama.cpp's OpenAI-compatible server. `make test-tools` installs both."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.support.postgres import free_port
from tests.support.server import wait_for

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "roadstead-tests"
WEIGHTS = CACHE / "smollm2-135m.gguf"
# Greedy and short, so that the answers repeat and come quickly. More threads only fight the other tests.
SETTINGS = ["--jinja", "--temp", "0", "--n-predict", "80", "--ctx-size", "2048", "--threads", "1"]


def is_healthy(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health", trust_env=False).status_code == 200
    return False


@pytest.fixture(scope="session")
def real_model_url(tmp_path_factory):
    program = shutil.which(CACHE / "llama/bin/llama-server") or shutil.which("llama-server")
    if not program or not WEIGHTS.exists():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("No real model to test with: `make test-tools` installs llama.cpp and a small one")

    port, log = free_port(), tmp_path_factory.mktemp("llama") / "log"
    url = f"http://127.0.0.1:{port}"
    command = [program, "--model", WEIGHTS, "--host", "127.0.0.1", "--port", str(port), *SETTINGS]
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            wait_for(lambda: process.poll() is not None or is_healthy(url), what="llama-server")
            assert process.poll() is None, log.read_text()
            yield f"{url}/v1"
        finally:
            process.kill()
