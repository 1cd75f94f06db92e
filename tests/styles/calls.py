"""Asks an endpoint one question in each of the ways that it can be asked."""

import itertools
import json
from pathlib import Path

from tests.support.server import events_of

AGENTS = Path(__file__).parent / "agents"
WAYS = list(itertools.product(("messages", "responses", "completions"), (False, True)))


def user(text):
    return {"role": "user", "content": text}


def ask(server, name, question, wire, stream):
    """The pieces of the answer's text, and the turn's id."""
    body = {"model": name, "stream": stream, "input" if wire == "responses" else "messages": [user(question)]}
    routes = {"responses": "/v1/responses", "completions": "/v1/chat/completions"}
    response = server.http.post(routes.get(wire, f"/serving-endpoints/{name}/invocations"), json=body)
    turn_id = response.headers["x-request-id"]
    assert response.status_code == 200, server.row(name, turn_id)["error"]
    texts = map(_text, events_of(response) if stream else [response.json()])
    return [text for text in texts if text], turn_id


def _text(chunk):
    match chunk:
        case {"error": dict()}:
            raise AssertionError(chunk)
        case {"choices": [{"delta": message} | {"message": message}]}:
            return message.get("content")
        case {"messages": [*_, message]} | {"delta": {"role": "assistant"} as message}:
            return message["content"]
        case {"content": text}:
            return text
        case {"output": [*_, item]}:
            return item["content"][0]["text"]
        case {"type": "response.output_text.delta"}:
            return chunk["delta"]
    return None


def spans(server, name, turn_id):
    return json.loads(server.row(name, turn_id)["trace"])["data"]["spans"]
