import asyncio
import fcntl
import io
import os
from types import SimpleNamespace

import pytest

from roadstead.runtime import environments
from roadstead.store import bundle_uses
from roadstead.store.blobs import Blobs
from roadstead.store.database import Database
from roadstead.store.leases import run_if_free
from roadstead.upkeep.collecting import collect_bundles
from tests.bundles.test_environments import Project
from tests.store.rows import execute, fetch
from tests.support.s3 import s3_server  # noqa: F401
from tests.support.server import Server, wait_for


def test_only_what_no_version_needs_is_collected(tmp_path, database_url):
    def deploy(word):
        (tmp_path / "app" / "tide.py").write_text(f"def agent(messages):\n    return {word!r}\n")
        server.cli("deploy", tmp_path / "app" / "tide.py")

    def kept():
        return [
            len(list(server.data.glob(f"{part}/[0-9a-f]*")))
            for part in ("storage/bundles", "versions", "logs")
        ]

    (tmp_path / "app").mkdir()
    settings = {"ROADSTEAD_SWEEP_SECONDS": "0.2", "ROADSTEAD_COLLECT_AFTER_SECONDS": "3"}
    with Server(tmp_path, "--database", database_url, env=settings) as server:
        deploy("low")
        deploy("high")
        foreign, abandoned, arriving = (
            server.data / name for name in ("storage/bundles/" + "f" * 64, "upload-a", "upload-b")
        )
        foreign.touch()
        abandoned.mkdir()
        arriving.mkdir()
        os.utime(abandoned, (0, 0))
        deploy("slack")
        server.http.delete("/api/v1/endpoints/tide/versions/v3").raise_for_status()
        wait_for(lambda: kept() == [3, 2, 2])
        assert (foreign.exists(), abandoned.exists(), arriving.exists()) == (True, False, True)

        server.http.put("/api/v1/endpoints/tide/traffic", json={"shares": {"v1": 100}}).raise_for_status()
        assert "low" in server.invoke("tide", {"input": "?"}).text
        server.http.delete("/api/v1/endpoints/tide").raise_for_status()
        wait_for(lambda: kept() == [1, 0, 0])


def test_a_deploy_and_the_collector_never_both_get_a_bundle(server):
    wanted, lost = "1" * 64, "2" * 64
    for digest in (wanted, lost):
        assert server.write(lambda db, digest=digest: bundle_uses.keep(digest, db))

    def race(connection):
        connection.exec_driver_sql("UPDATE bundle_uses SET used_at = 0")
        assert bundle_uses.keep(wanted, connection)
        assert bundle_uses.condemn(connection, 1) == [lost]
        assert not bundle_uses.keep(lost, connection)
        bundle_uses.forget(lost, connection)

    server.write(race)


def test_bundles_are_collected_from_s3(tmp_path, s3_server, monkeypatch):  # noqa: F811
    for name, value in s3_server.fresh_env().items():
        monkeypatch.setenv(name, value)
    database, blobs = Database(f"sqlite:///{tmp_path / 'db'}"), Blobs(tmp_path)
    database.migrate()
    for digest in ("a" * 64, "b" * 64):
        blobs.storage.write(f"bundles/{digest}", io.BytesIO(b"files"))
        asyncio.run(database.write(lambda db, digest=digest: bundle_uses.keep(digest, db)))
    execute(database, "UPDATE bundle_uses SET used_at = 0 WHERE digest LIKE 'a%'")
    services = SimpleNamespace(database=database, blobs=blobs)
    assert asyncio.run(run_if_free(database, "bundles", lambda lease: collect_bundles(services, 3600, lease)))
    assert list(blobs.storage.files("bundles")) == ["bundles/" + "b" * 64]
    assert fetch(database, "SELECT digest FROM bundle_uses") == [("b" * 64,)]
    database.close()


@pytest.mark.timeout(600)
def test_an_environment_stays_while_anything_needs_it(tmp_path):
    def left_after_a_long_time(running=()):
        for marker in project.cache.glob("*/roadstead-ready"):
            os.utime(marker, (0, 0))
        environments.collect(project.cache, running, 3600)
        return {str(folder / "bin" / "python") for folder in project.environments}

    project = Project(tmp_path)
    earlier, later = project.needs("numpy==2").python(), project.needs("pandas==2").python()
    environments.collect(project.cache, (), 3600)
    assert len(project.environments) == 2
    assert left_after_a_long_time(running=[earlier]) == {earlier, later}
    assert left_after_a_long_time() == {later}

    project.source.unlink()
    with project.environments[0].with_suffix(".lock").open("w") as build:
        fcntl.flock(build, fcntl.LOCK_EX)
        assert left_after_a_long_time() == {later}
    assert left_after_a_long_time() == set()
