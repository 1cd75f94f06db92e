"""Answers with what it was given. `wait NAME` speaks, waits for the file NAME, and speaks again."""

import json
import os
import time
from pathlib import Path

import mlflow
from mlflow.pyfunc import ResponsesAgent
from mlflow.types.responses import ResponsesAgentResponse

FOLDER = Path(os.environ["GATES"])


def gist(item):
    content = item.get("content") or item.get("output") or item.get("name") or item.get("approve")
    text = content if not isinstance(content, list) else content[0]["text"]
    return f"{item.get('role') or item['type']}: {text}"


class Recorder(ResponsesAgent):
    def predict(self, request):
        done = [event["item"] for event in self.predict_stream(request) if "item" in event]
        return ResponsesAgentResponse(output=done)

    def predict_stream(self, request):
        given = [item.model_dump(exclude_none=True) for item in request.input]
        word, _, name = gist(given[-1]).partition(": ")[2].partition(" ")
        with (FOLDER / f"{name or 'any'}.runs").open("a") as runs:
            runs.write(".")
        item = self.create_text_output_item(f"heard {len(given)}", "same-id")
        if word == "recall":
            item = self.create_text_output_item(json.dumps(list(map(gist, given[:-1]))), "same-id")
        elif word == "call":
            item = self.create_function_call_item("fc", "call_1", request.tools[0].model_dump()["name"], "{}")
        elif word == "ids":
            ids = [
                entry.get("approval_request_id") or entry["id"] for entry in given if "mcp" in entry["type"]
            ]
            item = self.create_text_output_item(" ".join(ids), "same-id")
        elif word == "approve":
            item = {
                "type": "mcp_approval_request",
                "id": "ask_1",
                "name": "drop",
                "arguments": "{}",
                "server_label": "db",
            }
        elif word == "raise":
            raise ValueError("no")
        elif word == "wait":
            yield from (self.create_text_delta(f"{n} ", "same-id") for n in range(5))
            while not (FOLDER / name).exists():
                time.sleep(0.02)
                yield {"type": "response.in_progress"}
            yield from (self.create_text_delta(f"{n} ", "same-id") for n in range(5, 10))
            item = self.create_text_output_item("0 1 2 3 4 5 6 7 8 9 ", "same-id")
        yield {"type": "response.output_item.done", "item": item}


mlflow.models.set_model(Recorder())
