"""A throw-away PostgreSQL on loopback, and a fixture that runs a test on both databases."""

import itertools
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

PASSWORD = "throw-away-password"


class PostgresServer:
    def __init__(self, binaries, folder):
        self._binaries = binaries
        self._folder = folder
        self._numbers = itertools.count(1)
        self._account = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        self.port = free_port()
        (folder / "password").write_text(PASSWORD)
        (folder / "password").chmod(0o644)
        options = ["--username=roadstead", "--pwfile=password", "--auth=scram-sha-256", "--no-sync"]
        self._run("initdb", "--pgdata=data", "--encoding=UTF8", "--locale=C", *options)
        with (folder / "data" / "postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses = '127.0.0.1'\nport = {self.port}\n")
            # A zone far from UTC shows up any date that depends on the server's zone.
            settings.write("unix_socket_directories = ''\nfsync = off\ntimezone = '<+13>-13'\n")

    def start(self):
        self._run("pg_ctl", "start", "--pgdata=data", "--wait", "--log=log")

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "--pgdata=data", "--wait", f"--mode={mode}")

    @property
    def pid(self):
        return int((self._folder / "data" / "postmaster.pid").read_text().split()[0])

    def execute(self, statement):
        import psycopg

        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def url(self, name):
        return f"postgresql://roadstead:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def fresh_url(self, folder=None):
        """The URL of a new, empty database, whose tables are in `folder` if one is given."""
        name, options = f"test_{next(self._numbers)}", ""
        if folder is not None:
            folder.mkdir()
            os.chown(folder, self._account.get("user", -1), self._account.get("group", -1))
            self.execute(f"CREATE TABLESPACE {name} LOCATION '{folder}'")
            options = f"TABLESPACE {name}"
        self.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def _run(self, program, *arguments):
        command = [self._binaries / program, *arguments]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, **self._account)
        assert done.returncode == 0, f"{program} failed:\n{done.stdout}{done.stderr}"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def find_binaries():
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max((path.parent for path in installed), key=lambda path: float(path.parent.name), default=None)


@pytest.fixture(scope="session")
def postgres_server():
    with running_postgres() as server:
        yield server


@contextmanager
def running_postgres():
    binaries = find_binaries()
    if binaries is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("PostgreSQL is not installed: no initdb on PATH or under /usr/lib/postgresql")
    # Not under pytest's own folder, which another user cannot enter.
    with tempfile.TemporaryDirectory(prefix="roadstead-postgres-") as folder:
        server = PostgresServer(binaries, Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'roadstead.db'}"
    return request.getfixturevalue("postgres_server").fresh_url()
