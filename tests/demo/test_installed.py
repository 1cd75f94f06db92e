"""The demo outside the checkout, in fresh environments that hold only the runtime dependencies."""

import shutil
import sys

import pytest
from uv import find_uv_bin

from tests.demo.running import CHECKOUT, PASSAGE, QUESTION, Demo, run, spans_by_type

UV = find_uv_bin()


def built_wheel(folder):
    run(UV, "build", "--wheel", "--python", sys.executable, "--out-dir", folder, CHECKOUT)
    (wheel,) = folder.glob("*.whl")
    return wheel


def git_url(folder):
    """A repository of the files as they are now, so that uncommitted work is tested too."""
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT)
    for name in listed.split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "--no-verify", "--message=Snapshot"]):
        run("git", *arguments, cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.mark.timeout(600)  # On an empty cache this downloads every dependency.
@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_the_installed_demo_answers_and_stores_the_turn(tmp_path, source):
    venv = tmp_path / "venv"
    run(UV, "venv", "--python", sys.executable, venv)
    pins = CHECKOUT / "constraints.txt"
    run(UV, "pip", "install", "--python", venv, "--constraint", pins, source(tmp_path / "source"))
    assert not (venv / "bin/pytest").exists()

    with Demo(tmp_path, program=[venv / "bin/roadstead"]) as demo:
        assert PASSAGE in demo.chat(QUESTION)
        row = demo.only_row("status_code = 200")
    assert "documents/fees.md" in row["response_raw"]
    assert set(spans_by_type(row)) == {"AGENT", "RETRIEVER"}
