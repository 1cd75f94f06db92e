"""A scripted agent for the console's tests. The first word of a question picks what it does."""

import json
import os
import time

import mlflow
from mlflow.pyfunc import ResponsesAgent
from mlflow.types.responses import ResponsesAgentResponse, ResponsesAgentStreamEvent

from roadstead import caller

EDITION = os.environ.get("EDITION", "first")


@mlflow.trace(span_type="TOOL")
def look_up_tides(harbour):
    return {"high_water": "14:05"}


class Scripted(ResponsesAgent):
    def predict(self, request):
        done = [event for event in self.predict_stream(request) if event.type == "response.output_item.done"]
        return ResponsesAgentResponse(output=[event.item for event in done])

    def predict_stream(self, request):
        items = [item.model_dump(exclude_none=True) for item in request.input]
        custom = request.custom_inputs or {}
        for step in self.steps(items, custom):
            if isinstance(step, str):
                step = self.create_text_output_item(step, f"msg_{time.time_ns()}")
            if not step["type"].startswith("response."):
                step = {"type": "response.output_item.done", "item": step}
            yield ResponsesAgentStreamEvent(**step, custom_outputs=custom.get("outputs"))

    def steps(self, items, custom):
        last = items[-1]
        if last.get("type") == "mcp_approval_response":
            yield "The berth is booked." if last["approve"] else "Nothing was booked."
            return
        question = last["content"] if isinstance(last["content"], str) else "echo"
        print(f"{EDITION} was asked: {question}", flush=True)
        match question.split()[0]:
            case "say":
                yield custom["text"]
            case "echo":
                seen = {"input": items, "custom_inputs": custom, "params": caller.params()}
                yield f"```\n{json.dumps(seen)}\n```"
            case "forever":
                while True:
                    yield self.create_text_delta("and on ", "msg_forever")
                    time.sleep(0.05)
            case "book":
                call = {"name": "book_berth", "arguments": '{"berth": "C4", "nights": 2}'}
                yield {"type": "mcp_approval_request", "id": "ask_1", "server_label": "harbour", **call}
            case "fail":
                raise RuntimeError("the tide gauge is under water")
            case _:
                yield self.create_function_call_item(
                    "fc_1", "call_1", "look_up_tides", '{"harbour": "north"}'
                )
                yield self.create_function_call_output_item("call_1", json.dumps(look_up_tides("north")))
                yield f"The {EDITION} edition answers message {len(items)}: high water is at **14:05**."


mlflow.models.set_model(Scripted())
