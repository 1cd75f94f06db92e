"""A server with the endpoint `clerk`, and the model `umpire`, which fails whatever says WRONG."""

import json
from contextlib import contextmanager
from pathlib import Path

from roadstead.client import Client
from tests.evaluation.mock_judge import MockJudge
from tests.support.server import Server, wait_for

CLERK = Path(__file__).parent / "agents" / "clerk.py"
HOSTILE = "<img src=x onerror=alert(1)></details><script>alert(2)</script>"
JUDGING = {"judge": "umpire", "metrics": ["correctness", "relevance_to_query"]}
FLAGS = ["--judge", "umpire", "--metrics", "correctness,relevance_to_query"]


class Office:
    def __init__(self, server, judge):
        self.server, self.judge = server, judge
        self.options = {**JUDGING, "url": server.url, "token": server.token, "cache": False}

    def call(self, method, route, body=None, **options):
        reply = self.server.http.request(method, f"/api/v1/endpoints/clerk/{route}", json=body, **options)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def ask(self, text, **fields):
        reply = self.server.http.post("/v1/responses", json={"model": "clerk", "input": text, **fields})
        return reply.headers["x-request-id"]

    def rate(self, turn_id, is_good, correction=None, token=None):
        with Client(self.server.url, token or self.server.token) as client:
            client.feedback("clerk", turn_id, is_good=is_good, corrected_answer=correction)

    def upload(self, name, rows):
        rows = [{"request": row, "expected_response": "12"} if isinstance(row, str) else row for row in rows]
        return self.call(
            "POST", f"datasets/{name}/file", content=json.dumps(rows), params={"filename": "a.json"}
        )

    def cases(self, dataset):
        return [row["case"] for row in self.call("GET", f"datasets/{dataset}/rows")]

    def start(self, dataset, **fields):
        return self.call("POST", "evaluations", {"dataset": dataset, **JUDGING, **fields})["number"]

    def run(self, number):
        return self.call("GET", f"evaluations/{number}")

    def ended(self, number):
        wait_for(lambda: self.run(number)["summary"], what="the run's end")
        return self.run(number)


@contextmanager
def open_office(folder, env=None):
    judge = MockJudge()
    try:
        with Server(folder, CLERK, env={"ROADSTEAD_LEASE_SECONDS": "5", **(env or {})}) as server:
            server.http.put("/api/v1/models/umpire", json={"url": judge.url}).raise_for_status()
            yield Office(server, judge)
    finally:
        judge.stop()
