"""The installation under test: one node on SQLite, or two on PostgreSQL and S3. nginx is in front of either."""

import os
import resource
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from roadstead.client import Client
from roadstead.deploying import deploy
from tests.support.cluster import running_balancer, running_nodes
from tests.support.postgres import PostgresServer, running_postgres
from tests.support.s3 import S3Server, running_s3
from tests.support.server import Server

AGENT = Path(__file__).parents[1] / "agents" / "unruly.py"
ENDPOINT = "unruly"
DISK_SIZE = "768m"


@dataclass
class Site:
    folder: Path
    # Holds the nodes' folders, the SQLite file and PostgreSQL's tables.
    disk: Path
    nodes: list[Server]
    front: Server
    postgres: PostgresServer | None
    s3: S3Server | None
    deploys: int = 0
    earlier_output: list[str] = field(default_factory=list)

    @property
    def ledger(self) -> Path:
        return self.folder / "ledger"

    @property
    def output(self) -> str:
        return "".join([*self.earlier_output, *(node.output for node in self.nodes)])

    def deploy(self) -> None:
        """A new bundle each time, through the balancer. The versions before it are removed."""
        self.deploys += 1
        source = self.folder / "source" / AGENT.name
        source.parent.mkdir(exist_ok=True)
        source.write_text(f"{AGENT.read_text()}\n# Deploy {self.deploys}\n")
        with Client(self.front.url, self.front.token) as client:
            endpoint, new = deploy(client, str(source), progress=len, env={"LEDGER": str(self.ledger)})
            for old in endpoint["versions"]:
                if old["name"] != new["name"]:
                    client.call("DELETE", f"/api/v1/endpoints/{ENDPOINT}/versions/{old['name']}")

    def start_again(self, node: Server) -> None:
        """What systemd or Kubernetes does for a process that has ended."""
        self.earlier_output.append(node.output)
        node.start()

    @contextmanager
    def disk_full(self):
        if not self.disk.is_mount():
            with self._files_cannot_grow():
                yield
            return
        ballast = self.disk / "ballast"
        with ballast.open("wb", buffering=0) as file:
            for size in (2**26, 2**20, 2**12):
                with suppress(OSError):
                    while True:
                        os.posix_fallocate(file.fileno(), file.seek(0, os.SEEK_END), size)
        try:
            yield
        finally:
            ballast.unlink()

    @contextmanager
    def _files_cannot_grow(self):
        servers = [psutil.Process(node.process.pid) for node in self.nodes]
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        for server in servers:
            server.rlimit(resource.RLIMIT_FSIZE, (0, before[1]))
        try:
            yield
        finally:
            for server in servers:
                # A worker that started meanwhile has inherited the limit.
                for process in (server, *server.children()):
                    with suppress(psutil.NoSuchProcess):
                        process.rlimit(resource.RLIMIT_FSIZE, before)

    @contextmanager
    def storage_away(self):
        if self.s3 is not None:
            self.s3.stop()
            try:
                yield
            finally:
                self.s3.start()
            return
        storage, aside = self.nodes[0].data / "storage", self.disk / "storage-aside"
        storage.rename(aside)
        storage.touch()
        try:
            yield
        finally:
            storage.unlink()
            aside.rename(storage)


@contextmanager
def running_site(database: str, settings: dict[str, str], *, small_disk: bool = False):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="roadstead-site-")))
        # PostgreSQL may run as another user.
        folder.chmod(0o711)
        disk = folder / "disk"
        disk.mkdir()
        if small_disk:
            stack.enter_context(_tmpfs_if_allowed(disk))
        env, postgres, s3 = {"ROADSTEAD_MAX_WORKERS": "1", **settings}, None, None
        if database == "postgresql":
            postgres, s3 = stack.enter_context(running_postgres()), stack.enter_context(running_s3())
            env |= {"ROADSTEAD_DATABASE": postgres.fresh_url(disk / "tables"), **s3.fresh_env()}
        nodes = stack.enter_context(running_nodes(disk, 2 if postgres else 1, env))
        front = stack.enter_context(running_balancer(folder / "nginx", nodes))
        site = Site(folder, disk, nodes, front, postgres, s3)
        site.deploy()
        yield site


@contextmanager
def _tmpfs_if_allowed(folder: Path):
    mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK_SIZE}", "tmpfs", folder]
    subprocess.run(mount, capture_output=True, check=False)
    try:
        yield
    finally:
        if folder.is_mount():
            subprocess.run(["umount", "--lazy", folder], check=True)
