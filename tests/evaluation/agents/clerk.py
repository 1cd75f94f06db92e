"""Repeats what it was told. It is wrong about whatever holds its WEAK word, and waits while a HOLD file exists."""

import os
import time
from pathlib import Path

import mlflow
from mlflow.pyfunc import ResponsesAgent
from mlflow.types.responses import ResponsesAgentResponse


@mlflow.trace(span_type="RETRIEVER")
def search(question):
    return [{"page_content": "Berths cost 12 a night.", "metadata": {"doc_uri": "fees.md"}}]


def text_of(item):
    content = item["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


class Clerk(ResponsesAgent):
    def predict(self, request):
        said = [text_of(item) for item in request.model_dump()["input"]]
        inputs = request.custom_inputs or {}
        while "hold" in inputs and Path(inputs["hold"]).exists():
            time.sleep(0.05)
        if "crash" in said[-1]:
            raise ValueError("aground")
        search(said[-1])
        mark = "WRONG " if os.environ.get("WEAK", "tide") in said[-1] else ""
        text = f"{mark}Heard: {' / '.join(said)}{inputs.get('ending', '')}"
        return ResponsesAgentResponse(output=[self.create_text_output_item(text, "m1")])


mlflow.models.set_model(Clerk())
