"""Says what it was given, and on request cites, fails, waits or goes on at length."""

import json
import time
from pathlib import Path

from mlflow.genai.agent_server import invoke

from roadstead import caller

CITATIONS = [
    {
        "doc_uri": "https://harbour.example/tide tables",
        "title": "Tides [2027]",
        "content": "High water. " * 40,
    },
    {"doc_uri": "javascript:alert(1)", "content": "Fees are due on arrival."},
]


@invoke()
def answer(request: dict):
    said = [c if isinstance(c := item["content"], str) else c[0]["text"] for item in request["input"]]
    order, _, rest = said[-1].partition(" ")
    if order == "fail":
        raise ValueError("the database password is swordfish")
    while order == "wait" and not Path(rest).exists():
        time.sleep(0.02)
    text = {
        "cite": rest,
        "long": "\n\n".join(f"Paragraph {number} " + "é" * 990 for number in range(30)),
        "recall": json.dumps(said[:-1]),
        "who": json.dumps([caller.name(), request.get("custom_inputs")]),
    }.get(order, f"You said {said[-1]}")
    message = {"type": "message", "id": "1", "role": "assistant"}
    return {
        "output": [{**message, "content": [{"type": "output_text", "text": text}]}],
        "custom_outputs": {"citations": CITATIONS} if order == "cite" else None,
    }
