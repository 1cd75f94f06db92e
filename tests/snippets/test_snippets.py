import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import Server

HERE = Path(__file__).parent
RUNNERS = {"sh": ["sh", "-e"], "python": [sys.executable, "-"], "js": ["node", "--input-type=module"]}


def snippets(page):
    text = (HERE.parents[1] / "docs" / page).read_text()
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert blocks
    return [pytest.param(*block, id=f"{page}-{number}-{block[0]}") for number, block in enumerate(blocks, 1)]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("snippets"), HERE / "helper.py") as running:
        yield running


def require_tools(language):
    missing = None
    if language == "js" and not (shutil.which("node") and (HERE / "node_modules").is_dir()):
        missing = "needs Node, and `npm ci --prefix tests/snippets`"
    if language == "sh" and not shutil.which("curl"):
        missing = "needs curl"
    if missing:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(missing)


@pytest.mark.parametrize(("language", "code"), snippets("front-ends.md") + snippets("client.md"))
def test_the_snippet_gets_the_agents_answer(request, server, language, code):
    require_tools(language)
    user = re.sub(r"\W", "", request.node.callspec.id)
    token = server.user(user, helper="CAN_QUERY")
    env = {**server.client_env, "ROADSTEAD_TOKEN": token, "no_proxy": "127.0.0.1"}
    done = subprocess.run(RUNNERS[language], input=code, cwd=HERE, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "at noon in Dover." in done.stdout
    turns = server.sql(f"SELECT id, status_code FROM turns WHERE requester = '{user}'")
    assert {turn["status_code"] for turn in turns} == {200}
    assert "tides.md" in done.stdout or turns[0]["id"] in done.stdout
