"""Two nodes on one PostgreSQL and one S3 bucket."""

import asyncio
import io
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from roadstead.core.errors import RoadsteadError
from roadstead.store.database import Database
from roadstead.store.storage_lock import StorageLock, writing
from tests.deploy.agents import ask, deploy
from tests.search.library import Library, jsonl
from tests.support.s3 import SECRET_KEY, storage_of
from tests.support.server import Server, wait_for


@pytest.fixture(scope="module")
def env(postgres_server, s3_server):
    shared = {"ROADSTEAD_DATABASE": postgres_server.fresh_url(), "ROADSTEAD_SECRET_KEY": "shared"}
    return shared | s3_server.fresh_env()


@pytest.fixture(scope="module")
def nodes(tmp_path_factory, env):
    with Server(tmp_path_factory.mktemp("a"), env=env) as first:
        deploy(first, first.folder, "helper", "hello")
        with Server(tmp_path_factory.mktemp("b"), env=env) as second:
            yield first, second


@pytest.fixture
def libraries(nodes, tmp_path):
    return [Library(node, tmp_path.name, tmp_path / "docs") for node in nodes]


def test_a_bundle_uploaded_to_one_node_runs_on_another(nodes):
    assert [ask(node, "helper") for node in nodes] == ["hello", "hello"]
    assert not any((node.data / "storage").exists() for node in nodes)


def test_each_node_sees_at_once_what_the_other_synced(libraries, env):
    storage = storage_of(env)
    others = set(storage.files("indexes"))
    for round, word in enumerate(("buoy", "crane", "jetty", "winch")):
        libraries[round % 2].write({"a.md": f"harbour {word}", f"{word}.md": word}).sync()
        for library in libraries:
            assert [row["text"] for row in library.search("harbour")] == [f"harbour {word}"]
    token = libraries[0].user("outsider")
    assert libraries[1].found("buoy", token) == {"buoy.md"}
    libraries[0].sync("buoy.md=people")
    assert libraries[1].found("buoy", token) == set()
    libraries[1].server.cli("index", "delete", libraries[1].name)
    assert (libraries[0].query("crane").status_code, set(storage.files("indexes"))) == (404, others)


def test_racing_syncs_leave_exactly_what_one_of_them_sent(nodes, tmp_path):
    racers = [Library(node, "raced", tmp_path / str(n) / "docs") for n, node in enumerate(nodes)]

    def sync(library, mark):
        rows = ({"id": n, "text": f"harbour {mark}"} for n in range(50))
        try:
            return library.write({"rows.jsonl": jsonl(*rows)}).sync() and mark
        except RoadsteadError as error:
            assert "meanwhile" in error.message

    sync(racers[0], "first")
    with ThreadPoolExecutor() as threads:
        for round in range(4):
            winners = list(filter(None, threads.map(sync, racers, (f"a{round}", f"b{round}"))))
            for library in racers:
                texts = [row["text"] for row in library.search("harbour")]
                assert texts in [[f"harbour {mark}"] * 50 for mark in winners]


def test_a_node_with_another_storage_does_not_take_an_index_for_empty(libraries, env, tmp_path):
    library = libraries[0]
    library.write({"a.md": "buoy"}).sync("a.md=people")
    with Server(tmp_path / "stray", env=env | {"ROADSTEAD_STORAGE": str(tmp_path / "other")}) as stray:
        elsewhere = Library(stray, library.name, library.folder)
        assert elsewhere.query("buoy").status_code == 503
        with pytest.raises(RoadsteadError, match="same ROADSTEAD_STORAGE"):
            elsewhere.sync()


def test_storage_that_is_away_gives_503_and_agents_go_on(libraries, s3_server):
    library, node = libraries[0], libraries[0].server
    library.write({"a.md": "buoy"}).sync()
    assert ask(node, "helper") == "hello"
    s3_server.stop()
    try:
        refused = [library.query("buoy"), node.http.delete(f"/api/v1/indexes/{library.name}")]
        assert [(r.status_code, "The storage" in r.text, "retry-after" in r.headers) for r in refused] == [
            (503, True, True)
        ] * 2
        assert "The storage" in deploy(node, node.folder, "helper", "newer", check=False).stderr
        # A worker that dies starts again from the node's own copy.
        (worker,) = node.workers
        worker.kill()
        wait_for(lambda: node.workers and node.workers != [worker])
        assert (ask(node, "helper"), node.http.get("/ready").status_code) == ("hello", 200)
    finally:
        s3_server.start()
    wait_for(lambda: library.query("buoy").status_code == 200)
    assert library.write({"b.md": "buoy"}).sync().chunks == 2
    assert SECRET_KEY not in node.output


@pytest.mark.parametrize("size", [0, 1, 8 * 2**20, 17 * 2**20 + 1])
def test_a_file_of_any_size_comes_back_the_same(s3_server, size):
    storage, content = storage_of(s3_server.fresh_env()), random.Random(size).randbytes(size)
    assert not storage.has("bundles/a")
    storage.write("bundles/a", io.BytesIO(content))
    assert storage.has("bundles/a") and b"".join(storage.read("bundles/a")) == content


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"ROADSTEAD_STORAGE": "s3://absent/prefix"}, "NoSuchBucket"),
        ({"ROADSTEAD_STORAGE_SECRET_KEY": "wrong"}, "403 Forbidden"),
        ({"ROADSTEAD_STORAGE": "s3://key:secret@bucket"}, "s3://BUCKET/PREFIX"),
        ({"ROADSTEAD_STORAGE": "gs://bucket"}, "s3://BUCKET/PREFIX"),
        ({"ROADSTEAD_STORAGE_ENDPOINT": "127.0.0.1"}, "http://"),
    ],
)
def test_a_wrong_setting_is_named(s3_server, change, cause):
    with pytest.raises(RoadsteadError) as raised:
        storage_of(s3_server.fresh_env() | change).has("bundles/a")
    assert cause in f"{raised.value.message} {raised.value.detail}"


def test_an_index_has_one_writer_and_a_backup_has_none(database_url):
    with closing(Database(database_url)) as database:
        database.migrate()

        def is_free(part):
            with closing(StorageLock(database, part)) as lock:
                return lock.try_to_take()

        for held, expected in (("a", [False, True, False]), (None, [False, False, False])):
            with closing(StorageLock(database, held)) as lock:
                lock.take()
                assert [is_free(part) for part in ("a", "b", None)] == expected
            wait_for(lambda: is_free(None))


def test_a_writer_that_loses_its_lock_is_stopped(postgres_server):
    async def write(database):
        async with writing(database, "a"):
            ending = (
                "SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory' AND database ="
            )
            here = "(SELECT oid FROM pg_database WHERE datname = current_database())"
            await database.write(lambda connection: connection.exec_driver_sql(f"{ending} {here}").all())
            await asyncio.Event().wait()

    with (
        closing(Database(postgres_server.fresh_url())) as database,
        pytest.raises(RoadsteadError, match="lock"),
    ):
        asyncio.run(write(database))
