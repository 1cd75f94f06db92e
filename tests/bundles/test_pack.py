import hashlib
import json
import os
import subprocess
import sys

import pytest

from roadstead.bundles import layout
from roadstead.bundles.pack import pack
from roadstead.bundles.unpack import unpack
from roadstead.cli import sources
from roadstead.core.errors import RoadsteadError
from tests.bundles.files import script, wheel, write

PROJECT = {
    "agent.py": "import json, data\nimport prompts\nfrom tools.search import find\n"
    "config = ModelConfig(development_config='config.yml')\n",
    "prompts.py": "def late():\n    import wording, agent\n",
    "wording.py": "import importlib\nimportlib.import_module('plugins.weather')\n",
    "plugins/weather.py": "from . import units\n",
    "plugins/units.py": "",
    "plugins/unused.py": "",
    "tools/__init__.py": "",
    "tools/search.py": "import ranking\n",
    "tools/dump.csv": "",
    "tools/.env": "KEY=1",
    "tools/env/pyvenv.cfg": "",
    "tools/env/lib/site.py": "",
    "ranking.py": "",
    "config.yml": "greeting: ahoy",
    "requirements.txt": "-r base.txt",
    "base.txt": "httpx",
    "train.py": "",
    ".env": "KEY=1",
    "prod.env": "KEY=1",
    "venv/pyvenv.cfg": "",
    "venv/lib/site.py": "",
    "data/customers.csv": "",
    "data/more/notes.md": "",
}
CODE = {
    *("agent.py", "prompts.py", "wording.py", "ranking.py", "plugins/weather.py", "plugins/units.py"),
    *("tools/__init__.py", "tools/search.py", "config.yml", "requirements.txt", "base.txt"),
}
MLMODEL = "flavors:\n  python_function:\n    model_code_path: agent.py\n"


@pytest.fixture
def agent(tmp_path):
    return write(tmp_path / "project", PROJECT) / "agent.py"


def packed(source, *include):
    with pack(str(source), include) as bundle:
        return {name for name, _ in bundle.files}


def digest(source):
    with pack(str(source)) as bundle:
        assert bundle.digest == hashlib.sha256(bundle.archive.read_bytes()).hexdigest()
        return bundle.digest


def test_a_file_takes_what_it_uses_and_names_what_it_leaves(agent, tmp_path):
    with pack(str(agent)) as bundle:
        source = unpack(bundle.archive, tmp_path / "out")
    assert dict(bundle.files) == {name: len(PROJECT[name]) for name in CODE}
    assert bundle.left_out == ["data/", "plugins/unused.py", "tools/dump.csv", "train.py"]
    assert (bundle.name, bundle.model_name, bundle.archive.exists()) == ("agent", None, False)
    assert source == tmp_path / "out" / "agent.py"
    arrived = {str(file.relative_to(source.parent)) for file in source.parent.rglob("*") if file.is_file()}
    assert arrived == CODE | {layout.MANIFEST}


def test_the_digest_depends_on_content_alone(agent, tmp_path):
    twin = write(tmp_path / "elsewhere", dict(reversed(PROJECT.items()))) / "agent.py"
    os.utime(twin, (1, 1))
    twin.chmod(0o600)
    assert digest(twin) == digest(agent)
    write(twin.parent, {"ranking.py": "x = 1"})
    assert digest(twin) != digest(agent)


@pytest.mark.parametrize(
    "code",
    [
        "mlflow.models.ModelConfig(development_config='conf/a.yml')",
        "ModelConfig(development_config=str(Path(__file__).parent / 'conf' / 'a.yml'))",
        "DIR = 'conf'\nFILE = os.path.join(DIR, 'a.yml')\nModelConfig(development_config=FILE)",
        "ModelConfig(development_config=f'{HERE}/conf/a.yml')",
        "ModelConfig(development_config=os.environ.get('CONFIG', './conf/a.yml'))",
    ],
)
def test_ways_to_name_a_config(tmp_path, code):
    write(tmp_path, {"agent.py": code, "conf/a.yml": "", "conf/b.yml": "", "a.yml": ""})
    assert packed(tmp_path / "agent.py") == {"agent.py", "conf/a.yml"}


def test_nothing_is_taken_from_above_the_agent(tmp_path):
    code = "from .. import up\nfrom ......... import x\nModelConfig(development_config='../a.yml')"
    write(tmp_path, {"app/agent.py": code, "up.py": "", "a.yml": ""})
    assert packed(tmp_path / "app/agent.py") == {"agent.py"}


@pytest.mark.parametrize(
    ("pattern", "added"),
    [
        ("data", {"data/customers.csv", "data/more/notes.md"}),
        ("project/data/customers.csv", {"data/customers.csv"}),
        ("**/*.csv", {"data/customers.csv", "tools/dump.csv"}),
        (
            ".",
            {"data/customers.csv", "data/more/notes.md", "tools/dump.csv", "train.py", "plugins/unused.py"},
        ),
        ("**/*.py", {"train.py", "plugins/unused.py"}),
    ],
)
def test_include(agent, monkeypatch, pattern, added):
    monkeypatch.chdir(agent.parent.parent)
    write(agent.parent.parent, {"another/list.csv": ""})
    assert packed(agent, pattern) == CODE | added


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (".env", "--env"),
        ("venv/lib", "never"),
        ("link.txt", "never"),
        ("*.pdf", "no file"),
        ("..", "outside"),
    ],
)
def test_bad_include(agent, monkeypatch, pattern, cause):
    monkeypatch.chdir(agent.parent)
    (agent.parent / "link.txt").symlink_to(".env")
    with pytest.raises(RoadsteadError, match=cause):
        packed(agent, pattern)


def test_a_saved_model_is_taken_whole_but_for_what_is_private(tmp_path):
    kept = {"MLmodel": MLMODEL, "agent.py": "", "artifacts/data/rows.csv": "", "code/app/tools.py": ""}
    private = (".env", ".env.local", ".git/config", "env/pyvenv.cfg", "env/a.py", "__pycache__/tools.pyc")
    write(tmp_path, kept | {f"code/app/{name}": "" for name in private})
    (tmp_path / "code/loop").symlink_to(tmp_path)
    assert packed(tmp_path) == set(kept)


def test_local_requirements_travel(tmp_path):
    first, second = wheel(tmp_path / "dist", "charts"), wheel(tmp_path / "wheels", "tides")
    lines = f"./dist/{first.name}\n--find-links wheels\n-e ./lib\n-c pins.txt"
    write(tmp_path, {"agent.py": "", "requirements.txt": lines, "pins.txt": "", "lib/setup.py": ""})
    expected = {f"dist/{first.name}", f"wheels/{second.name}", "lib/setup.py", "pins.txt"}
    assert packed(tmp_path / "agent.py") == {"agent.py", "requirements.txt", *expected}


def test_inline_metadata_wins_over_the_file_beside_it(tmp_path):
    write(tmp_path, {"agent.py": script("httpx"), "requirements.txt": "-e .."})
    assert packed(tmp_path / "agent.py") == {"agent.py"}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("../a-1-py3-none-any.whl", "outside"),
        ("a @ file://{above}/a-1-py3-none-any.whl", "outside"),
        ("-r ../more.txt", "outside"),
        ("--find-links {above}", "outside"),
        ("-r .env", "outside"),
        ("-e .", "whole folder"),
        ("./gone.whl", "no ./gone.whl"),
        ("httpx=1", "'httpx=1' is not a requirement"),
    ],
)
def test_bad_requirements(tmp_path, line, cause):
    write(tmp_path, {"app/agent.py": "", "app/requirements.txt": line.format(above=tmp_path)})
    with pytest.raises(RoadsteadError, match=cause):
        packed(tmp_path / "app/agent.py")


def test_too_much_is_refused_before_it_is_read(agent):
    os.truncate(agent.parent / "data/customers.csv", layout.MAX_UNPACKED_BYTES + 1)
    with pytest.raises(RoadsteadError, match="4 GiB"):
        packed(agent, "data")


def test_the_command_packs_a_file_without_mlflow(agent, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "roadstead.bundles.pack", agent, tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == {"digest": digest(agent), "model_name": None, "model_version": None}
    assert layout.digest_of(tmp_path / "out") == digest(agent)
    assert "mlflow" not in done.stderr


def test_the_fingerprint_follows_what_the_agent_uses(agent):
    assert sources.watched_files(agent) == sorted(agent.parent / name for name in CODE)
    seen = {sources.fingerprint(agent)}
    write(agent.parent, {"train.py": "x = 1"})
    assert sources.fingerprint(agent) in seen
    for name, text in [
        ("ranking.py", "def ("),
        ("config.yml", "a: 1"),
        ("base.txt", "=="),
        ("base.txt", "a"),
    ]:
        write(agent.parent, {name: text})
        assert sources.fingerprint(agent) not in seen
        seen.add(sources.fingerprint(agent))
