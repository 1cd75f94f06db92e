"""A throw-away S3 server, SeaweedFS, on loopback. `make test-tools` installs it."""

import itertools
import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from roadstead.core.errors import RoadsteadError
from roadstead.store.storage_settings import StorageSettings
from tests.support.model import CACHE
from tests.support.postgres import free_port
from tests.support.server import wait_for

BUCKET, ACCESS_KEY, SECRET_KEY = "roadstead", "throw-away", "throw-away-storage-secret"


class S3Server:
    """`start` after `stop` brings back the same files at the same address."""

    def __init__(self, program, folder):
        self._folder = folder
        self._numbers = itertools.count(1)
        ports = set()
        while len(ports) < 8:
            ports.add(free_port())
        names = [
            f"-{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
        ]
        self._ports = dict(zip(names, ports, strict=True))
        self.endpoint = f"http://127.0.0.1:{self._ports['-s3.port']}"
        keys = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
        identity = {"name": "tests", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "keys.json").write_text(json.dumps({"identities": [identity]}))
        self._command = [
            *(
                program,
                f"-logdir={folder}",
                "server",
                f"-dir={folder}",
                "-ip=127.0.0.1",
                "-ip.bind=127.0.0.1",
            ),
            *("-s3", "-s3.config=keys.json", "-s3.port.iceberg=0", "-master.telemetry=false"),
            *(f"-{part}.localSocket={folder}/{part}.sock" for part in ("filer", "s3")),
            *("-master.volumeSizeLimitMB=256", "-volume.max=100", "-master.electionTimeout=1s"),
            *(f"{name}={port}" for name, port in self._ports.items()),
        ]

    def start(self):
        with (self._folder / "log").open("wb") as log:
            self.process = subprocess.Popen(self._command, cwd=self._folder, stdout=log, stderr=log)
        try:
            wait_for(self._takes_files, what="the S3 server")
        except BaseException:
            self.stop()
            raise

    def stop(self):
        self.process.kill()
        self.process.wait()

    def fresh_env(self):
        """The variables that give a server an empty storage. Every one is set, so that no client looks elsewhere."""
        return {
            "ROADSTEAD_STORAGE": f"s3://{BUCKET}/test-{next(self._numbers)}",
            "ROADSTEAD_STORAGE_ENDPOINT": self.endpoint,
            "ROADSTEAD_STORAGE_REGION": "us-east-1",
            "ROADSTEAD_STORAGE_ACCESS_KEY": ACCESS_KEY,
            "ROADSTEAD_STORAGE_SECRET_KEY": SECRET_KEY,
        }

    def _takes_files(self):
        assert self.process.poll() is None, (self._folder / "log").read_text()
        with suppress(httpx.TransportError, RoadsteadError), (self._folder / "keys.json").open("rb") as file:
            # The filer keeps each bucket as a folder.
            httpx.post(f"http://127.0.0.1:{self._ports['-filer.port']}/buckets/{BUCKET}/", trust_env=False)
            httpx.get(self.endpoint, trust_env=False)
            storage_of(self.fresh_env()).write("probe", file)
            return True
        return False


def storage_of(env):
    fields = {name.removeprefix("ROADSTEAD_").lower(): value for name, value in env.items()}
    return StorageSettings(**{name: fields.get(name) for name in StorageSettings.model_fields}).open(Path())


@pytest.fixture(scope="session")
def s3_server():
    with running_s3() as server:
        yield server


@contextmanager
def running_s3():
    program = shutil.which(CACHE / "seaweedfs/bin/weed") or shutil.which("weed")
    if not program:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("No S3 server to test with: `make test-tools` installs SeaweedFS")
    # Not under pytest's own folder, whose path is too long for a socket.
    with tempfile.TemporaryDirectory(prefix="roadstead-s3-") as folder:
        server = S3Server(program, Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()
