"""The review app's routes, as its owner and its reviewers call them."""

import json
from pathlib import Path

from tests.support.server import Server

AGENT = Path(__file__).with_name("agent.py")
OWNER = "/api/v1/endpoints/agent/review"
UNHURRIED = {f"ROADSTEAD_REVIEW_{what}_PER_MINUTE": "10000" for what in ("ENTRIES", "MESSAGES", "RATINGS")}
FEES = "A visitor berth costs 3 crowns per metre."
TIDES = "High water comes 50 minutes later each day."


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


class Reviewer:
    def __init__(self, server, token, name, endpoint="agent"):
        self.http, self.token, self.name = server.client(token), token, name
        self.home = f"/api/v1/review/endpoints/{endpoint}"

    def send(self, message, conversation="first", **extra):
        body = {"input": [{"role": "user", "content": message}], "context": {"conversation_id": conversation}}
        return self.http.post(f"{self.home}/chat", content=json.dumps(body | extra))

    def ask(self, message="What does it cost?", conversation="first", **extra):
        """The stored turn."""
        response = self.send(message, conversation, **extra)
        assert response.status_code == 200, response.text
        return ok(self.read(response.headers["x-request-id"]))

    def read(self, turn_id):
        return self.http.get(f"/api/v1/review/turns/{turn_id}")

    def rate(self, turn_id, value, **details):
        return self.http.put(f"/api/v1/review/turns/{turn_id}/rating", json={"value": value, **details})

    def mark(self, turn_id, position, is_relevant):
        address = f"/api/v1/review/turns/{turn_id}/sources/{position}"
        return self.http.put(address, json={"is_relevant": is_relevant})

    def join(self, queue, **changes):
        secret, invitation = queue["url"].partition("#")[2].split(".")
        body = {"secret": secret, "invitation": invitation, **changes}
        return self.http.post(f"{self.home}/queues/{queue['id']}/join", json=body)

    def item(self, queue, turn_id):
        return self.http.get(f"{self.home}/queues/{queue['id']}/items/{turn_id}")

    def answer(self, queue, turn_id, **answers):
        return self.http.put(f"{self.home}/queues/{queue['id']}/items/{turn_id}", json={"answers": answers})


class ReviewServer(Server):
    """Serves agent.py as the endpoint `agent`."""

    def __init__(self, folder, *arguments, env=None):
        super().__init__(folder, AGENT, *arguments, env=env)

    def link(self, endpoint="agent"):
        return ok(self.http.get(f"/api/v1/endpoints/{endpoint}"))["review_app_url"]

    def enter(self, name, endpoint="agent", secret=None):
        body = {"endpoint": endpoint, "secret": secret or self.link(endpoint).partition("#")[2], "name": name}
        return self.client(None).post("/api/v1/review/enter", json=body)

    def guest(self, name="Guest", endpoint="agent"):
        welcome = ok(self.enter(name, endpoint))
        return Reviewer(self, welcome["token"], welcome["reviewer"], endpoint)

    def member(self, name, level="CAN_QUERY", endpoint="agent"):
        return Reviewer(self, self.user(name, **{endpoint: level}), name, endpoint)

    def turn(self, message="What does it cost?", http=None):
        """The id of a new turn that did not come through the review app."""
        return self.invoke("agent", {"input": message}, http).headers["x-request-id"]

    def queue(self, turn_ids, **fields):
        return ok(self.http.post(f"{OWNER}/queues", json={"name": "Queue", "turn_ids": turn_ids, **fields}))

    def assessments(self, turn_id):
        return self.sql(f"SELECT * FROM agent_payload_assessment_logs WHERE request_id = '{turn_id}'")
