"""An async agent that misbehaves to order. The question is an act and the name of its gate."""

import asyncio
import os

import gates
import mlflow
from mlflow.pyfunc import ResponsesAgent


def delta(text):
    return {"type": "response.output_text.delta", "item_id": "m", "delta": text}


async def misbehave(act, gate):
    match act:
        case "raise":
            raise ValueError("SECRET-CAUSE")
        case "quit":
            raise SystemExit("SECRET-CAUSE")
        case "exit":
            os._exit(7)
        case "wait":
            gates.mark(f"{gate}.reached")
            while not gates.is_open(gate):  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        case "block":
            gates.wait_at(gate)


class Awaiting(ResponsesAgent):
    async def predict(self, request):
        act, _, gate = request.input[0].content.partition(" ")
        with mlflow.start_span("work"):
            await misbehave(act, gate)
        return {"output": [self.create_text_output_item("done", "m")], "custom_outputs": {"pid": os.getpid()}}

    async def predict_stream(self, request):
        act, _, gate = request.input[0].content.partition(" ")
        try:
            with mlflow.start_span("work"):
                yield delta("begun ")
                while act == "flood":
                    gates.mark(f"{gate}.sent")
                    yield delta("x" * 65536)
                while act == "drip":
                    yield delta(".")
                    await asyncio.sleep(0.02)
                await misbehave(act, gate)
                yield delta("done")
        finally:
            gates.mark(f"{gate}.closed")


mlflow.models.set_model(Awaiting())
