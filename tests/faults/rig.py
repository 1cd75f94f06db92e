"""A server with the agents that misbehave to order, and the test's side of their gates."""

import json
import socket
import uuid
from pathlib import Path

import psutil

from tests.support.server import Server, wait_for

AGENTS = Path(__file__).parent / "agents"
BOTH = ["threaded", "awaiting"]


class Gate:
    def __init__(self, folder, name=None):
        self.name = name or uuid.uuid4().hex
        self._folder = folder

    def __str__(self):
        return self.name

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.open()

    def count(self, event):
        path = self._folder / f"{self.name}.{event}"
        return path.stat().st_size if path.exists() else 0

    def wait(self, event="reached", times=1):
        wait_for(lambda: self.count(event) >= times, what=f"{event} {times} times")

    def open(self):
        (self._folder / f"{self.name}.open").touch()

    def shut(self):
        (self._folder / f"{self.name}.open").unlink()


class Rig(Server):
    def __init__(self, folder, *arguments, agents=("threaded",), **env):
        self._gates = folder / "gates"
        self._gates.mkdir(parents=True)
        env = {"GATES": str(self._gates), "ROADSTEAD_MAX_WORKERS": "1", **env}
        super().__init__(folder, *(AGENTS / f"{name}.py" for name in agents), *arguments, env=env)

    def gate(self, name=None):
        return Gate(self._gates, name)

    def ask(self, question, agent="threaded", http=None, **fields):
        return self.invoke(agent, {"input": question, **fields}, http)

    def pid(self, agent="threaded"):
        """The worker that answers now, or None while none does."""
        response = self.ask("hello", agent)
        return response.json()["custom_outputs"]["pid"] if response.status_code == 200 else None

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=90)

    def call_without_reading(self, question, agent="threaded", **fields):
        body = json.dumps({"input": question, **fields})
        connection = self.connect()
        connection.sendall(
            f"POST /serving-endpoints/{agent}/invocations HTTP/1.1\r\nHost: test\r\n"
            f"Authorization: Bearer {self.token}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        return connection

    def rows(self, question, agent="threaded"):
        return self.sql(f"SELECT * FROM {agent}_payload_request_logs WHERE request = '{question}'")

    def row_of(self, response, agent="threaded"):
        return self.row(agent, response.headers["x-request-id"])


def status_on(connection):
    with connection, connection.makefile("rb") as reply:
        return int(reply.readline().split()[1])


def span_names(row):
    return [span["name"] for span in json.loads(row["trace"])["data"]["spans"]]


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
