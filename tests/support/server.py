"""A real `roadstead serve` process on loopback."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import httpx
import openai
import psutil

ADMIN_TOKEN = "admin-token-for-the-tests"
ROADSTEAD = [sys.executable, "-m", "roadstead"]


def wait_for(condition, seconds=90, what="the condition"):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.03)
    return result


def events_of(response):
    """The JSON chunks of a finished stream."""
    return [json.loads(line[6:]) for line in response.text.split("\n") if line.startswith("data: {")]


class Server:
    """Use it in a `with`. `folder` holds its data, its home and its output; `start` again reuses them."""

    def __init__(self, folder, *arguments, env=None, command=("serve",), program=ROADSTEAD):
        self.folder = Path(folder)
        self.data = self.folder / "data"
        self.token = ADMIN_TOKEN
        self.arguments = [*program, *command, *map(str, arguments), "--data", str(self.data)]
        clean = {key: value for key, value in os.environ.items() if not key.startswith("ROADSTEAD_")}
        self.env = {**clean, "ROADSTEAD_HOME": str(self.folder / "home"), **(env or {})}
        self.program = program
        self.process = None
        self.port = 0

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self, wait=True):
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / "output").open("w") as output:
            self.process = subprocess.Popen(
                [*self.arguments, "--port", str(self.port)],
                env={"ROADSTEAD_ADMIN_TOKEN": self.token, **self.env},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        try:
            self.url = wait_for(lambda: self._alive() and re.search(r"listening on (\S+)\n", self.output))[1]
            self.port = httpx.URL(self.url).port
            self.http = self.client(self.token)
            if wait:
                wait_for(lambda: self._alive() and self.http.get("/ready").status_code == 200, 300, "/ready")
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
            try:
                self.process.wait(90)
            finally:
                self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def output(self):
        return (self.folder / "output").read_text(errors="replace")

    @property
    def workers(self):
        return [child for child in psutil.Process(self.process.pid).children() if _is_worker(child)]

    @property
    def client_env(self):
        return {**self.env, "ROADSTEAD_URL": self.url, "ROADSTEAD_TOKEN": self.token}

    def client(self, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        limits = httpx.Limits(max_connections=None)
        return httpx.Client(
            base_url=self.url, headers=headers, timeout=120, limits=limits, trust_env=False, verify=False
        )

    def openai(self, token=None, prefix="/v1"):
        return openai.OpenAI(base_url=self.url + prefix, api_key=token or self.token, max_retries=0)

    def invoke(self, endpoint, body, http=None):
        return (http or self.http).post(f"/serving-endpoints/{endpoint}/invocations", json=body)

    def cli(self, *arguments, check=True, env=None, **options):
        options.setdefault("cwd", self.folder)
        done = subprocess.run(
            [*self.program, *map(str, arguments)],
            env={**self.client_env, **(env or {})},
            capture_output=True,
            text=True,
            check=False,
            **options,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def sql(self, query):
        response = self.http.post("/api/v1/sql", json={"query": query})
        assert response.status_code == 200, response.text
        return [dict(zip(response.json()["columns"], row, strict=True)) for row in response.json()["rows"]]

    def row(self, endpoint, turn_id):
        """The turn's row in the `_request_logs` view, or None."""
        view = re.sub(r"[.-]", "_", endpoint.lower()) + "_payload_request_logs"
        return next(iter(self.sql(f"SELECT * FROM {view} WHERE databricks_request_id = '{turn_id}'")), None)

    def user(self, name, **levels):
        """Makes a user with these levels, by endpoint, and returns their token."""
        token = self.http.post("/api/v1/tokens", json={"user": name}).raise_for_status().json()["token"]
        for endpoint, level in levels.items():
            grant = {"principal": name, "level": level}
            self.http.post(f"/api/v1/endpoints/{endpoint}/grants", json=grant).raise_for_status()
        return token

    def _alive(self):
        assert self.process.poll() is None, f"the server ended:\n{self.output}"
        return True


def _is_worker(process):
    try:
        return any(part.endswith("boot.py") for part in process.cmdline())
    except psutil.Error:
        return False
