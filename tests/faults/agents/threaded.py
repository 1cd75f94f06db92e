"""A sync agent that misbehaves to order. The question is an act and the name of its gate."""

import ctypes
import os
import subprocess
import sys
import time

import gates
import mlflow
from mlflow.pyfunc import ResponsesAgent

if gates.is_open("broken"):
    raise RuntimeError("SECRET-CAUSE at load")


class UnprintableError(Exception):
    def __str__(self):
        raise ValueError("no text")


def delta(text):
    return {"type": "response.output_text.delta", "item_id": "m", "delta": text}


def misbehave(act, gate):
    match act:
        case "raise":
            raise ValueError("SECRET-CAUSE")
        case "raise-half-a-character":
            raise ValueError("SECRET-CAUSE \ud83d \0")
        case "raise-unprintable":
            raise UnprintableError
        case "quit":
            sys.exit("SECRET-CAUSE")
        case "exit":
            os._exit(7)
        case "wait":
            gates.wait_at(gate)
        case "spawn":
            subprocess.Popen([sys.executable, "-c", "import time; time.sleep(170)"])
        case "freeze":
            gates.mark(f"{gate}.reached")
            # A native call that keeps the interpreter's lock, so no other thread runs.
            ctypes.PyDLL(None).sleep(170)
        case "spans":
            for number in range(19):
                with mlflow.start_span(f"step {number}"):
                    pass


class Threaded(ResponsesAgent):
    def predict(self, request):
        act, _, gate = request.input[0].content.partition(" ")
        with mlflow.start_span("work"):
            misbehave(act, gate)
        if act == "nonsense":
            return 42
        facts = {"pid": os.getpid(), "env": dict(os.environ) if act == "env" else None}
        return {"output": [self.create_text_output_item("done", "m")], "custom_outputs": facts}

    def predict_stream(self, request):
        act, _, gate = request.input[0].content.partition(" ")
        try:
            with mlflow.start_span("work"):
                yield delta("begun ")
                while act == "flood":
                    gates.mark(f"{gate}.sent")
                    yield delta("x" * 65536)
                while act == "drip":
                    yield delta(".")
                    time.sleep(0.02)
                misbehave(act, gate)
                yield delta("done")
        finally:
            gates.mark(f"{gate}.closed")


mlflow.models.set_model(Threaded())
