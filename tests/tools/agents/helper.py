"""Repeats what it was given, fails, or talks until it is stopped."""

import time
from pathlib import Path

from mlflow.genai.agent_server import stream

from roadstead import caller


def _delta(text):
    return {"type": "response.output_text.delta", "item_id": "1", "delta": text}


@stream()
def answer(request: dict):
    said = request["input"][-1]["content"]
    inputs = request.get("custom_inputs") or {}
    if "fail" in str(said):
        raise ValueError("the database password is swordfish")
    if "gate" in inputs:
        yield _delta("Waiting")
        while not Path(inputs["gate"]).exists():
            time.sleep(0.02)
            yield _delta(".")
    seen = {"inputs": inputs, "roles": [item["role"] for item in request["input"]]}
    yield {**_delta(f"Hello, {caller.name()}."), "custom_outputs": seen}
