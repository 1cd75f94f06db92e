"""Does what docs/tutorial.md says, with the page's own files, commands and words."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from roadstead.evaluation.local.models import LocalJudgesUnavailable, require_extra
from tests.support.browser import browser, expect, unavailable, visit  # noqa: F401
from tests.support.server import Server

# The first run downloads the judges' models.
pytestmark = pytest.mark.timeout(900)

PAGE = (Path(__file__).parents[2] / "docs/tutorial.md").read_text(encoding="utf-8")
# Each block of commands, with the output that the page shows straight after it.
STEPS = re.findall(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", PAGE, re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    try:
        require_extra()
    except LocalJudgesUnavailable as error:
        unavailable(str(error))
    with Server(tmp_path_factory.mktemp("tutorial")) as running:
        yield running


def run(commands, server, folder):
    """With no URL or token in the environment, as the reader has none."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-euc", commands.replace("http://127.0.0.1:8400", server.url)],
        cwd=folder,
        env={**server.env, "PATH": path, "no_proxy": "127.0.0.1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == (1 if commands.endswith("# fails\n") else 0), commands + done.stdout
    return done.stdout


def review(page):
    instructions = "\n".join(re.findall(r"^\d\. .*", PAGE, re.MULTILINE))
    good, bad, corrected = re.findall("`(.+?)`", instructions)
    page.get_by_label("Your name").fill("Finance")
    page.keyboard.press("Enter")
    buttons = re.findall(r"\*\*(.+?)\*\*", instructions)
    for position, (question, button) in enumerate(zip((good, bad), buttons, strict=True)):
        page.get_by_label("Message").fill(question)
        page.get_by_role("button", name="Send").click()
        with page.expect_response("**/rating"):
            page.get_by_role("button", name=button, exact=True).nth(position).click()
    expect(page.get_by_role("article", name="Answer").last).to_contain_text("90 euros")
    page.get_by_label("Corrected answer").last.fill(corrected)
    with page.expect_response("**/rating"):
        page.get_by_role("button", name="Save", exact=True).last.click()


def test_the_tutorial_goes_from_an_empty_folder_to_a_gated_release(server, visit, tmp_path):  # noqa: F811
    (install, _), *steps = STEPS
    assert install.endswith("roadstead serve\n")
    for commands, shown in steps:
        printed = run(commands, server, tmp_path)
        assert [line for line in shown.splitlines() if line not in printed] == [], printed
        if "review link" in commands:
            review(visit(server, printed.strip(), token=None))
        if "curl" in commands:
            assert "Book trains in second class. [1]" in printed and "handbook/travel.md" in printed

    called = server.sql(
        "SELECT requester, version_name FROM helper_payload WHERE origin = 'api' ORDER BY timestamp_ms"
    )
    assert [tuple(row.values()) for row in called] == [("admin", "v1"), ("intranet", "v1"), ("admin", "v3")]
