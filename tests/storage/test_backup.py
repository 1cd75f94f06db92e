"""Backing up, restoring and moving real installations with the commands."""

import json
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.deploy.agents import ask, deploy
from tests.search.library import Library
from tests.support.server import Server, wait_for

KEY = {"ROADSTEAD_SECRET_KEY": "the-key-of-the-first-server"}


def fill(server):
    """Returns the token of a user who may call the agent and read one of two documents."""
    deploy(server, server.folder, "helper", "hello", "--env", "PASSWORD=swordfish")
    library = Library(server, "handbook", server.folder / "docs")
    library.write({"open.md": "buoy", "closed.md": "buoy light"}).sync("closed.md=people")
    library.user("analyst")
    ask(server, "helper")
    return server.user("analyst", helper="CAN_QUERY")


def assert_whole(server, token):
    body = {"input": "Hello", "custom_inputs": {"variables": ["PASSWORD"]}}
    reply = server.invoke("helper", body, server.client(token))
    assert reply.json()["custom_outputs"] == {"PASSWORD": "swordfish"}
    assert server.row("helper", reply.headers["x-request-id"])["requester"] == "analyst"
    library = Library(server, "handbook", server.folder / "docs")
    library.write({"open.md": "buoy", "closed.md": "buoy light"})
    assert library.found("buoy", token) == {"open.md"}
    assert library.write({"new.md": "buoy"}).sync().uploaded_chunks == 1
    assert library.found("buoy", token) == {"open.md", "new.md"}


def offline(server, *arguments, **options):
    """Runs a command on a server's data, whether or not it runs."""
    server.url = getattr(server, "url", "")
    server.folder.mkdir(exist_ok=True)
    return server.cli(*arguments, "--data", server.data, **options)


@contextmanager
def under_load(server):
    """Yields the ids of the turns that were answered so far."""
    answered, done = [], threading.Event()

    def call():
        while not done.is_set():
            reply = server.invoke("helper", {"input": "Hello"}).raise_for_status()
            answered.append(reply.headers["x-request-id"])
            done.wait(0.005)

    with ThreadPoolExecutor() as threads:
        calling = threads.submit(call)
        try:
            wait_for(lambda: answered or calling.done())
            yield answered
        finally:
            done.set()
        calling.result()


def test_a_running_server_is_backed_up_and_restored_into_the_other_database(
    tmp_path, database_url, postgres_server, s3_server
):
    is_sqlite, file = database_url.startswith("sqlite"), tmp_path / "backup.zip"
    shared = {"ROADSTEAD_DATABASE": postgres_server.fresh_url(), **s3_server.fresh_env()}
    old = Server(tmp_path / "old", env=KEY | ({} if is_sqlite else shared))
    new = Server(tmp_path / "new", env=KEY | (shared if is_sqlite else {}))
    with old:
        token = fill(old)
        with under_load(old) as answered:
            before = set(answered)
            saved = json.loads(offline(old, "backup", file, "--json").stdout)
    assert saved["tables"]["turns"] == saved["tables"]["turn_bodies"] >= len(before)
    assert file.stat().st_mode & 0o777 == 0o600
    with zipfile.ZipFile(file) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"swordfish" not in content and KEY["ROADSTEAD_SECRET_KEY"].encode() not in content

    for key, problem in (("", "there is none here"), ("wrong", "is another")):
        assert problem in offline(new, "restore", file, env={"ROADSTEAD_SECRET_KEY": key}, check=False).stderr
    assert json.loads(offline(new, "restore", file, "--json").stdout)["tables"] == saved["tables"]
    assert "--replace" in offline(new, "restore", file, check=False).stderr
    with new:
        rows = new.sql("SELECT databricks_request_id AS id FROM helper_payload WHERE response IS NOT NULL")
        assert before <= {row["id"] for row in rows}
        assert_whole(new, token)


def test_a_running_server_goes_back_to_a_backup(tmp_path, database_url):
    with Server(tmp_path / "node", env={"ROADSTEAD_DATABASE": database_url}) as server:
        token = fill(server)
        offline(server, "backup", tmp_path / "backup.zip")
        later = server.client(server.user("latecomer"))
        Library(server, "handbook", server.folder / "later").write({"late.md": "buoy"}).sync()
        with under_load(server) as answered:
            lost = answered[0]
            offline(server, "restore", tmp_path / "backup.zip", "--replace")
        wait_for(lambda: later.get("/api/v1/indexes").status_code == 401)
        assert server.row("helper", lost) is None
        assert len(list((server.data / "storage/indexes").iterdir())) == 1
        assert_whole(server, token)


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("stopped")) as server:
        server.analyst = fill(server)
        server.refusal = offline(server, "move", "postgresql://nobody@127.0.0.1:1/none", check=False).stderr
    return server


def test_a_stopped_installation_moves_to_postgresql_and_s3(stopped, tmp_path, postgres_server, s3_server):
    assert "Stop it first" in stopped.refusal
    env = {"ROADSTEAD_DATABASE": postgres_server.fresh_url(), **s3_server.fresh_env()}
    arguments = ("move", env["ROADSTEAD_DATABASE"], "--storage", env["ROADSTEAD_STORAGE"])
    assert "secret-key" in offline(stopped, *arguments, env=env | {"ROADSTEAD_STORAGE": ""}).stdout
    key = (stopped.data / "secret-key").read_text().strip()
    with Server(tmp_path, env=env | {"ROADSTEAD_SECRET_KEY": key}) as node:
        assert len(node.sql("SELECT * FROM helper_payload")) == 1
        assert_whole(node, stopped.analyst)


def test_a_backup_with_its_key_needs_nothing_else(stopped, tmp_path):
    file, new = tmp_path / "backup.zip", Server(tmp_path / "new")
    offline(stopped, "backup", file, "--with-key")
    assert "exists already" in offline(stopped, "backup", file, check=False).stderr
    offline(new, "restore", file)
    with new:
        assert_whole(new, stopped.analyst)


def test_without_the_key_all_but_the_secrets_can_be_restored(stopped, tmp_path):
    file, new = tmp_path / "backup.zip", Server(tmp_path / "new")
    assert "lacks the secret key" in offline(stopped, "backup", file).stdout
    assert "secrets cannot be read" in offline(new, "restore", file, "--lose-secrets").stdout
    assert len(json.loads(offline(new, "sql", "SELECT * FROM helper_payload", "--json").stdout)) == 1


def test_a_backup_from_the_wrong_storage_is_refused(stopped, tmp_path):
    env = {"ROADSTEAD_STORAGE": str(tmp_path / "empty")}
    done = offline(stopped, "backup", tmp_path / "backup.zip", env=env, check=False)
    assert "the bundle of helper" in done.stderr and "the index handbook" in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_damaged_backup_leaves_nothing_behind(stopped, tmp_path):
    file, new = tmp_path / "backup.zip", Server(tmp_path / "new")
    offline(stopped, "backup", file, "--with-key")
    whole = file.read_bytes()
    with zipfile.ZipFile(file) as archive:
        place = archive.getinfo("tables/turn_bodies.jsonl").header_offset + 200
    for content, cause in (
        (whole[:-100], "cut short"),
        (whole[:place] + b"????" + whole[place + 4 :], "damaged"),
    ):
        file.write_bytes(content)
        assert cause in offline(new, "restore", file, check=False).stderr
    assert list((new.data / "storage").glob("indexes/*")) == []
    file.write_bytes(whole)
    offline(new, "restore", file)
