from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.conversations.waiting import Gate
from tests.support.cluster import Balancer, running_balancer, running_nodes
from tests.support.s3 import s3_server  # noqa: F401
from tests.support.server import Server

RECORDER = Path(__file__).parents[1] / "conversations" / "recorder.py"


@dataclass
class Cluster:
    one: Server
    two: Server
    front: Balancer
    gates: Path
    env: dict

    @property
    def nodes(self):
        return [self.one, self.two]

    def deploy(self, *options):
        self.front.cli("deploy", RECORDER, "--env", f"GATES={self.gates}", *options)


@pytest.fixture(scope="package")
def cluster(tmp_path_factory, postgres_server, s3_server):  # noqa: F811
    folder = tmp_path_factory.mktemp("nodes")
    env = {
        "ROADSTEAD_DATABASE": postgres_server.fresh_url(),
        "ROADSTEAD_LEASE_SECONDS": "4",
        "ROADSTEAD_MAX_WORKERS": "1",
        **s3_server.fresh_env(),
    }
    with running_nodes(folder, 2, env) as nodes, running_balancer(folder / "nginx", nodes) as front:
        made = Cluster(*nodes, front, folder, env)
        made.deploy()
        yield made


@pytest.fixture
def gate(cluster):
    made = Gate(cluster.gates)
    yield made
    made.open()
