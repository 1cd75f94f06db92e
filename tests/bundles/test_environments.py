"""Real builds with uv, from tiny local wheels that stand in for the worker's packages."""

import asyncio
import base64
import functools
import http.server
import importlib.metadata
import subprocess
import sys
import threading

import psutil
import pytest

from roadstead.bundles.barred import REPLACEMENTS
from roadstead.core.errors import RoadsteadError
from roadstead.runtime.environments import python_for
from roadstead.runtime.logs import Log
from tests.bundles.files import script, wheel, write
from tests.bundles.pythons import another_python
from tests.support.server import wait_for

MLFLOW = importlib.metadata.version("mlflow-skinny")


class Project:
    def __init__(self, folder):
        self.folder, self.cache, self.log = folder / "app", folder / "cache", Log(folder / "build.log")
        self.wheels = self.folder / "wheels"
        self.source = write(self.folder, {"agent.py": ""}) / "agent.py"
        for name in ("mlflow-skinny", "numpy", "pandas", "pydantic"):
            wheel(self.wheels, name, "2")

    def needs(self, *lines):
        write(self.folder, {"requirements.txt": "\n".join(["--no-index", "-f wheels", *lines])})
        return self

    def saved(self, python, how):
        flavor = f"python_version: {python}.1, {how}"
        self.source = write(self.folder, {"MLmodel": f"flavors: {{python_function: {{{flavor}}}}}"})
        return self

    async def build(self, **variables):
        return await python_for(self.source, self.cache, self.log, variables)

    def python(self, **variables):
        return asyncio.run(self.build(**variables))

    def run(self, code):
        return subprocess.check_output([self.python(), "-I", "-c", code], text=True).strip()

    def refusal(self, **variables):
        with pytest.raises(RoadsteadError) as caught:
            self.python(**variables)
        assert not self.environments
        return caught.value.message

    @property
    def environments(self):
        return [path for path in self.cache.glob("*") if path.is_dir()]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    return Project(tmp_path)


@pytest.mark.parametrize(
    "line",
    [
        "",
        f"mlflow=={MLFLOW}",
        "PyYAML>=5  # a comment",
        "roadstead==99",
        "psycopg[binary]",
        "absent; sys_platform == 'win32'",
        "httpx \\\n  --hash=sha256:00",
    ],
)
def test_the_server_python_is_used_where_it_will_do(project, line):
    assert project.needs(line).python() == sys.executable


def test_skinny_mlflow_meets_a_pin_on_mlflow(project, monkeypatch):
    real = importlib.metadata.distribution
    monkeypatch.setattr(
        importlib.metadata, "distribution", lambda name: real("absent" if name == "mlflow" else name)
    )
    assert project.needs(f"mlflow=={MLFLOW}").python() == sys.executable
    assert "mlflow==2.1" in project.needs("mlflow==2.1").refusal()


@pytest.mark.parametrize("lines", [["httpx==0.1"], ["httpx[zstd,socks,cli]"], ["httpx", "-c pins.txt"]])
def test_another_version_or_a_missing_extra_will_not_do(project, lines):
    write(project.folder, {"pins.txt": "httpx<0.2"})
    assert "httpx" in project.needs(*lines).refusal()


def test_one_build_serves_all_who_ask(project):
    wheel(project.wheels, "tides", requires=["roadstead>=1"], code="height = 4")
    wheel(project.wheels, "roadstead")

    async def several():
        return await asyncio.gather(*(project.build() for _ in range(3)))

    project.needs("tides", "Roadstead[postgres]")
    assert len(set(asyncio.run(several()))) == 1
    (folder,) = project.environments
    assert list(folder.rglob("tides.*.pyc"))
    assert not list(folder.rglob("roadstead.py"))
    assert project.run("import tides, mlflow_skinny, numpy, pandas, pydantic; print(tides.height)") == "4"
    assert project.log.read(0)[0].count("Installing the requirements") == 1


def test_a_rebuilt_wheel_gets_a_new_environment(project):
    for height in "12":
        built = wheel(project.folder / "dist", "tides", code=f"height = {height}")
        assert project.needs(f"tides @ {built.as_uri()}").run("import tides; print(tides.height)") == height


@pytest.mark.parametrize("name", REPLACEMENTS)
def test_barred_packages_are_refused(project, name):
    direct = project.needs(f"{name.upper().replace('-', '_')}>=0.1").refusal()
    wheel(project.wheels, "tides", requires=[f"{name}[extra]>=0.5"])
    indirect = project.needs("tides").refusal()
    assert f"dependency tides requires {name}" in indirect
    for message in (direct, indirect):
        assert "licence" in message
        assert REPLACEMENTS[name] in message


@pytest.mark.parametrize("login", ["analyst:{}@", "{}@", "analyst:${{INDEX_TOKEN}}@"])
def test_an_index_gets_its_credentials_and_the_log_does_not(project, tmp_path, login):
    logins = []

    class Index(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            logins.append(base64.b64decode(self.headers.get("Authorization", "")[6:]).decode())

    wheel(tmp_path / "index", "tides")
    handler = functools.partial(Index, directory=tmp_path / "index")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as index:
        threading.Thread(target=index.serve_forever, args=[0.01]).start()
        url = f"http://{login.format('s3cret')}127.0.0.1:{index.server_port}"
        try:
            said = project.needs(f"gone @ {url}/gone-1-py3-none-any.whl?sig=s3cret").refusal(
                INDEX_TOKEN="s3cret"
            )
            project.needs(f"tides @ {url}/tides-1-py3-none-any.whl").python(INDEX_TOKEN="s3cret")
        finally:
            index.shutdown()
    assert "404" in said
    assert any("s3cret" in seen for seen in logins)
    assert "s3cret" not in said + project.log.read(0)[0]


def test_cancelling_stops_the_build_and_leaves_nothing(project, tmp_path):
    started = tmp_path / "started"
    backend = f"import os, time\nopen('{started}', 'w').write(str(os.getpid()))\ntime.sleep(600)"
    settings = "[build-system]\nrequires = []\nbuild-backend = 'slow'\nbackend-path = ['.']"
    write(project.folder / "lib", {"pyproject.toml": settings, "slow.py": backend})
    project.needs("./lib")

    async def cancel():
        build = asyncio.create_task(project.build())
        while not (build.done() or (started.exists() and started.read_text())):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        assert not build.done(), build.result()
        stuck = psutil.Process(int(started.read_text()))
        build.cancel()
        await asyncio.wait([build])
        return stuck

    stuck = asyncio.run(cancel())
    wait_for(lambda: has_ended(stuck))
    assert not project.environments


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_build_that_was_cut_off_is_done_again(project):
    wheel(project.wheels, "tides", code="height = 4")
    project.needs("tides").python()
    for pattern in ("roadstead-ready", "tides.py"):
        next(project.cache.rglob(pattern)).unlink()
    assert project.run("import tides; print(tides.height)") == "4"


def test_the_python_version(project):
    minor, version = another_python()[0], "import sys; print(*sys.version_info[:2], sep='.')"
    write(project.needs().folder, {"agent.py": f"# /// script\n# requires-python = '=={minor}.*'\n# ///\n"})
    assert project.run(version) == minor
    assert project.saved(minor, "python_model: python_model.pkl").run(version) == minor
    assert project.saved(minor, "model_code_path: agent.py").python() == sys.executable
    wheel(project.wheels, "tides")
    assert project.needs("tides").run(version) == minor
    assert project.saved("3.99", "model_code_path: agent.py").run(version) == "{}.{}".format(
        *sys.version_info
    )


def test_a_python_that_cannot_be_had(project):
    write(project.folder, {"agent.py": script(python=">=3.99")})
    assert "needs Python >=3.99" in project.refusal()
    for minor in ("3.99", "3.8"):
        assert (
            f"pickled on Python {minor}" in project.saved(minor, "python_model: python_model.pkl").refusal()
        )
