"""Looks something up, and answers with the question and its sources."""

import time
from pathlib import Path

from mlflow.genai.agent_server import stream

LINK = {"type": "url_citation", "url": "https://harbour.example/tides", "title": "Tides"}


def _done(**item):
    return {"type": "response.output_item.done", "item": item}


@stream()
def answer(request: dict):
    said = [c if isinstance(c := item["content"], str) else "" for item in request["input"] if "role" in item]
    inputs = request.get("custom_inputs") or {}
    yield _done(type="function_call", id="f", call_id="c", name="look_up", arguments="{}")
    yield _done(type="function_call_output", call_id="c", output="noon")
    for word in ("You asked: ", said[-1]):
        yield {"type": "response.output_text.delta", "item_id": "m", "delta": word}
        while "gate" in inputs and not Path(inputs["gate"]).exists():
            time.sleep(0.02)
            yield {"type": "response.output_text.delta", "item_id": "m", "delta": "."}
    if said[-1] == "fail":
        raise ValueError("no tide tables")
    notes = [{**LINK, "start_index": place, "end_index": place + 1} for place in (0, 4)]
    part = {"type": "output_text", "text": f"You asked: {said[-1]}", "annotations": notes}
    outputs = {**inputs, "asked": list(filter(None, said))}
    yield {**_done(type="message", id="m", role="assistant", content=[part]), "custom_outputs": outputs}
