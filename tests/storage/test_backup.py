"""Backing up, restoring and moving real installations with the commands.

One installation is filled, and the others are restored from it.
"""

import json
import os
import threading
import uuid
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from roadstead.cli.main import build_app
from roadstead.core.errors import RoadsteadError
from tests.deploy.agents import deploy
from tests.identity.calls import browser, post, status
from tests.search.library import Library
from tests.support.server import Server, wait_for

DOCUMENTS = {"open.md": "buoy", "closed.md": "buoy light"}


def assert_whole(server, token):
    """`token` is the analyst's, who may call the agent and read one of two documents."""
    body = {"input": "Hello", "custom_inputs": {"variables": ["PASSWORD"]}}
    reply = server.invoke("helper", body, server.client(token))
    assert reply.json()["custom_outputs"] == {"PASSWORD": "swordfish"}
    assert server.row("helper", reply.headers["x-request-id"])["requester"] == "analyst"
    library, word = Library(server, "handbook", server.folder / "docs"), uuid.uuid4().hex
    assert library.found("buoy", token) == {"open.md"}
    assert library.write(DOCUMENTS | {"new.md": word}).sync().uploaded_chunks == 1
    assert library.found(word, token) == {"new.md"}


def offline(server, *arguments, **options):
    """Runs a command on a server's data, whether or not it runs."""
    server.url = getattr(server, "url", "")
    server.folder.mkdir(exist_ok=True)
    return server.cli(*arguments, "--data", server.data, **options)


def refusal(server, *arguments, env=None):
    """In this process, since starting one takes longer than a command that is refused."""
    with (
        patch.dict(os.environ, server.env | (env or {}), clear=True),
        pytest.raises(RoadsteadError) as refused,
    ):
        build_app()([*map(str, arguments), "--data", str(server.data)])
    return refused.value.message


@contextmanager
def under_load(server):
    """Yields the ids of the turns that were answered so far."""
    answered, done = [], threading.Event()

    def call():
        while not done.is_set():
            reply = server.invoke("helper", {"input": "Hello"}).raise_for_status()
            answered.append(reply.headers["x-request-id"])
            done.wait(0.02)

    with ThreadPoolExecutor() as threads:
        calling = threads.submit(call)
        try:
            wait_for(lambda: answered or calling.done())
            yield answered
        finally:
            done.set()
        calling.result()


class Saved:
    """A backup of a server that is answering turns."""

    def __init__(self, server, file, *options):
        self.file = file
        with under_load(server) as answered:
            self.turn_ids = set(answered)
            self.report = json.loads(offline(server, "backup", file, "--json", *options).stdout)

    def restore(self, server, *options):
        report = json.loads(offline(server, "restore", self.file, "--json", *options).stdout)
        assert report["tables"] == self.report["tables"]
        return " ".join(report["notes"])

    def assert_turns_are_in(self, server):
        rows = server.sql("SELECT databricks_request_id AS id FROM helper_payload WHERE response IS NOT NULL")
        assert self.turn_ids <= {row["id"] for row in rows}


@pytest.fixture(scope="module")
def on_sqlite(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("sqlite")) as server:
        deploy(server, server.folder, "helper", "hello", "--env", "PASSWORD=swordfish")
        library = Library(server, "handbook", server.folder / "docs")
        library.write(DOCUMENTS).sync("closed.md=people")
        library.user("analyst")
        server.analyst = server.user("analyst", helper="CAN_QUERY")
        server.key = {"ROADSTEAD_SECRET_KEY": (server.data / "secret-key").read_text().strip()}
        yield server


@pytest.fixture(scope="module")
def saved(on_sqlite):
    return Saved(on_sqlite, on_sqlite.folder / "backup.zip")


@pytest.fixture(scope="module")
def on_postgresql(tmp_path_factory, on_sqlite, saved, postgres_server, s3_server):
    env = {"ROADSTEAD_DATABASE": postgres_server.fresh_url(), **s3_server.fresh_env(), **on_sqlite.key}
    server = Server(tmp_path_factory.mktemp("postgresql"), env=env)
    server.analyst = on_sqlite.analyst
    saved.restore(server, "--keep-access")
    with server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def running(request, saved):
    """After `saved`, so that what a test does here is not in the other installations."""
    return request.getfixturevalue(f"on_{request.param}")


def test_a_backup_is_one_snapshot_without_the_secrets(on_sqlite, saved):
    assert saved.report["tables"]["turns"] == saved.report["tables"]["turn_bodies"] >= len(saved.turn_ids)
    assert saved.file.stat().st_mode & 0o777 == 0o600
    with zipfile.ZipFile(saved.file) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"swordfish" not in content and on_sqlite.key["ROADSTEAD_SECRET_KEY"].encode() not in content
    assert "lacks the secret key" in saved.report["notes"][0]
    assert "exists already" in refusal(on_sqlite, "backup", saved.file)


def test_sqlite_is_restored_into_postgresql_and_s3(saved, on_postgresql):
    saved.assert_turns_are_in(on_postgresql)
    assert_whole(on_postgresql, on_postgresql.analyst)
    assert "--replace" in refusal(on_postgresql, "restore", saved.file)


def test_postgresql_is_restored_into_sqlite_with_its_key_and_without_its_credentials(on_postgresql, tmp_path):
    link = on_postgresql.http.get("/api/v1/endpoints/helper").json()["review_app_url"]
    saved, new = Saved(on_postgresql, tmp_path / "backup.zip", "--with-key"), Server(tmp_path / "new")
    assert saved.report["tables"]["turns"] == saved.report["tables"]["turn_bodies"]
    assert "--keep-access" in saved.restore(new)
    with new:
        saved.assert_turns_are_in(new)
        assert status(new, on_postgresql.analyst) == 401
        assert link.partition("#")[2] not in new.http.get("/api/v1/endpoints/helper").text
        assert_whole(new, new.user("analyst"))


def test_a_running_server_goes_back_to_a_backup_but_what_has_ended_stays_ended(running, tmp_path):
    server, http = running, running.http
    leaked, client = post(http, "tokens", user="analyst"), post(http, "oauth-clients", user="analyst")
    users = {
        name: server.user(name, helper="CAN_MANAGE") for name in ("left", "ungranted", "lowered", "ines")
    }
    users["member"], session = server.user("member"), browser(server)
    post(session, "session", token=server.analyst)
    cookies = dict(session.cookies)
    post(http, "groups/crew", members=["member"])
    post(http, "endpoints/helper/grants", principal="crew", level="CAN_QUERY")
    http.patch("/api/v1/users/member", json={"is_admin": True}).raise_for_status()
    server.invoke("helper", {"input": "INES-SAID"}, server.client(users["ines"])).raise_for_status()
    for label in ("jo@example.com", "returner"):
        server.invoke("helper", {"input": f"{label} SAID", "context": {"user_id": label}}).raise_for_status()
    post(http, "erasures", user_id="returner")
    server.invoke("helper", {"input": "back, SAID", "context": {"user_id": "returner"}}).raise_for_status()
    http.get("/api/v1/endpoints/helper").raise_for_status()
    http.put("/api/v1/forwards/dropped", json={"kind": "otlp", "url": server.url}).raise_for_status()
    offline(server, "backup", tmp_path / "backup.zip")

    later = server.user("latecomer")
    Library(server, "handbook", server.folder / "later").write({"late.md": "buoy"}).sync()
    session.delete("/api/v1/session").raise_for_status()
    for path in (
        f"tokens/{leaked['id']}",
        f"oauth-clients/{client['client_id']}",
        "groups/crew/members/member",
        "forwards/dropped",
        "endpoints/helper/grants/ungranted",
    ):
        http.delete(f"/api/v1/{path}").raise_for_status()
    post(http, "endpoints/helper/grants", principal="lowered", level="CAN_VIEW")
    http.patch("/api/v1/users/left", json={"is_disabled": True}).raise_for_status()
    http.patch("/api/v1/users/member", json={"is_admin": False}).raise_for_status()
    server.cli("review", "link", "helper", "--replace")
    link = http.get("/api/v1/endpoints/helper").json()["review_app_url"]
    post(http, "erasures", principal="ines"), post(http, "erasures", user_id="jo@example.com")
    audited = [entry["request_id"] for entry in http.get("/api/v1/audit").json()]
    with under_load(server) as answered:
        lost = answered[0]
        said = offline(server, "restore", tmp_path / "backup.zip", "--replace").stdout

    wait_for(lambda: status(server, later) == 401)
    assert server.row("helper", lost) is None
    assert_whole(server, server.analyst)
    if "ROADSTEAD_STORAGE" not in server.env:
        assert len(list((server.data / "storage/indexes").iterdir())) == 1
    assert "2 erasure(s)" in said and "tokens 1, OAuth clients 1" in said
    assert server.sql("SELECT question FROM turn_bodies WHERE request LIKE '%SAID%'") == [
        {"question": "back, SAID"}
    ]
    assert status(server, leaked["token"]) == status(server, users["left"]) == 401
    assert http.get("/api/v1/oauth-clients").json() == http.get("/api/v1/forwards").json()["forwards"] == []
    session.cookies.update(cookies)
    assert session.get("/api/v1/me").status_code == 401
    for name in ("ungranted", "lowered", "member"):
        assert server.invoke("helper", {"input": "Hello"}, server.client(users[name])).status_code == 403
    assert http.get("/api/v1/endpoints/helper").json()["review_app_url"] == link
    entries = http.get("/api/v1/audit", params={"limit": 500}).json()
    restore = [entry["action"] for entry in entries].index("restore")
    assert [entry["request_id"] for entry in entries[restore + 1 :]][: len(audited)] == audited


def test_a_stopped_installation_moves_to_postgresql_and_s3(
    on_sqlite, saved, tmp_path, postgres_server, s3_server
):
    env = {"ROADSTEAD_DATABASE": postgres_server.fresh_url(), **s3_server.fresh_env()}
    arguments = ("move", env["ROADSTEAD_DATABASE"], "--storage", env["ROADSTEAD_STORAGE"])
    old_env = env | {"ROADSTEAD_STORAGE": ""}
    assert "Stop it first" in refusal(on_sqlite, *arguments, env=old_env)
    stopped = Server(tmp_path / "stopped")
    stopped.data.mkdir(parents=True)
    (stopped.data / "secret-key").write_text(on_sqlite.key["ROADSTEAD_SECRET_KEY"])
    saved.restore(stopped, "--keep-access")
    assert "secret-key" in offline(stopped, *arguments, env=old_env).stdout
    with Server(tmp_path / "node", env=env | on_sqlite.key) as node:
        saved.assert_turns_are_in(node)
        assert_whole(node, on_sqlite.analyst)


def test_without_the_key_all_but_the_secrets_can_be_restored(saved, tmp_path):
    new = Server(tmp_path / "new")
    for key, problem in (("", "there is none here"), ("wrong", "is another")):
        assert problem in refusal(new, "restore", saved.file, env={"ROADSTEAD_SECRET_KEY": key})
    assert "secrets cannot be read" in saved.restore(new, "--lose-secrets")
    rows = json.loads(offline(new, "sql", "SELECT status_code FROM helper_payload", "--json").stdout)
    assert len(rows) == saved.report["tables"]["turns"]


def test_a_backup_from_the_wrong_storage_is_refused(on_sqlite, tmp_path):
    env = {"ROADSTEAD_STORAGE": str(tmp_path / "empty")}
    said = refusal(on_sqlite, "backup", tmp_path / "backup.zip", env=env)
    assert "the bundle of helper" in said and "the index handbook" in said
    assert list(tmp_path.iterdir()) == []


def test_a_damaged_backup_leaves_nothing_behind(on_sqlite, saved, tmp_path):
    file, new = tmp_path / "backup.zip", Server(tmp_path / "new", env=on_sqlite.key)
    whole = saved.file.read_bytes()
    with zipfile.ZipFile(saved.file) as archive:
        place = archive.getinfo("tables/turn_bodies.jsonl").header_offset + 200
    for content, cause in (
        (whole[:-100], "cut short"),
        (whole[:place] + b"????" + whole[place + 4 :], "damaged"),
    ):
        file.write_bytes(content)
        assert cause in refusal(new, "restore", file)
    assert list((new.data / "storage").glob("indexes/*")) == []
    saved.restore(new)
