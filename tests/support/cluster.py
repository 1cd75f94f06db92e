"""Real nodes behind a real nginx, on loopback."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import httpx
import psutil
import pytest

from tests.support.server import Server, wait_for

SECRET_KEY = "the-key-that-all-the-nodes-share"
# As in docs/nodes.md and docs/operations.md, without TLS.
NGINX_CONF = """
daemon off;
{user}
pid nginx.pid;
events {{ worker_connections 4096; }}
http {{
    access_log off;
    {temporary_paths}
    upstream roadstead {{ {servers} }}
    server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_pass http://roadstead;
            proxy_http_version 1.1;
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-Proto $scheme;
            proxy_buffering off;
            proxy_request_buffering off;
            proxy_read_timeout 11m;
            client_max_body_size 0;
        }}
    }}
}}
"""


@contextmanager
def reserved_port():
    """Nothing else is given this port, even while the server that listens on it is down."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextmanager
def running_nodes(folder, count, env, *arguments):
    """Each has a folder of its own, and keeps its port when it is started again."""
    with ExitStack() as stack:
        nodes = []
        for number in range(count):
            shared = {"ROADSTEAD_SECRET_KEY": SECRET_KEY, **env}
            nodes.append(node := Server(folder / f"node-{number}", *arguments, env=shared))
            node.port = stack.enter_context(reserved_port())
            stack.enter_context(node)
        yield nodes


class Balancer(Server):
    """It is called as a node is."""

    def __init__(self, folder, nodes, port):
        super().__init__(folder)
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        self.http = self.client(self.token)
        self._nodes = nodes

    def start(self):
        program = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
        if not program:
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            give_up("nginx is not installed")
        self.folder.mkdir()
        self._configure(self._nodes)
        with (self.folder / "output").open("w") as output:
            command = [program, "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]
            self.process = subprocess.Popen(command, stdout=output, stderr=output)
        try:
            wait_for(lambda: self._alive() and self._answers(), what="nginx")
        except BaseException:
            self.stop()
            raise
        return self

    def send_to(self, nodes):
        """Returns once no other node has a request from it."""
        earlier = psutil.Process(self.process.pid).children()
        self._configure(nodes)
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: not any(worker.is_running() for worker in earlier), what="nginx to reload")

    def _configure(self, nodes):
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        conf = NGINX_CONF.format(
            user="user root;" if os.geteuid() == 0 else "",
            port=self.port,
            servers=" ".join(f"server 127.0.0.1:{node.port} max_fails=0;" for node in nodes),
            temporary_paths=" ".join(f"{kind}_temp_path {kind};" for kind in kinds),
        )
        (self.folder / "nginx.conf").write_text(conf)

    def _answers(self):
        with suppress(httpx.TransportError):
            return self.http.get("/health").status_code == 200
        return False


@contextmanager
def running_balancer(folder, nodes):
    with reserved_port() as port, Balancer(folder, nodes, port) as balancer:
        yield balancer
