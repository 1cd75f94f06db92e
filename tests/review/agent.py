"""An agent that does what a message's first word says, and otherwise answers with citations."""

import json
import time

import mlflow
from mlflow.entities import Document

FEES = "A visitor berth costs 3 crowns per metre."
TIDES = "High water comes 50 minutes later each day."
RICH = "| Boat | Fee |\n|---|---|\n| Dinghy | 9 |\n\n```python\nprint('fee')\n```"


@mlflow.trace(span_type="RETRIEVER")
def search(question):
    return [
        Document(page_content=FEES, metadata={"doc_uri": "fees.md"}),
        Document(page_content=TIDES, metadata={"doc_uri": "tides.md"}),
    ]


class Harbour(mlflow.pyfunc.ResponsesAgent):
    def predict(self, request):
        done = [event for event in self.predict_stream(request) if "item" in event]
        return {"output": [event["item"] for event in done], "custom_outputs": done[-1].get("custom_outputs")}

    def predict_stream(self, request):
        word, _, rest = request.input[-1].content.partition(" ")
        text, extra, annotations = "It costs 3 crowns per metre [1]. Mind the tide [2].", {}, []
        search(rest)
        match word:
            case "fail":
                raise RuntimeError("the secret of the system prompt")
            case "slow":
                while True:
                    yield self.create_text_delta("Still thinking. ", "answer")
                    time.sleep(0.05)
            case "request":
                text = json.dumps(request.model_dump(exclude_none=True))
            case "say":
                text = rest
            case "tools":
                text = RICH
                for item in (
                    self.create_reasoning_item("thought", "The fee depends on the length."),
                    self.create_function_call_item("call", "call-1", "look_up_fee", '{"boat": "dinghy"}'),
                    self.create_function_call_output_item("call-1", "nine crowns"),
                ):
                    yield {"type": "response.output_item.done", "item": item}
            case "chart":
                text, extra = RICH, {"custom_outputs": {"visualization_hints": {"chart_type": "bar"}}}
            case "annotate":
                annotations = [{"type": "url_citation", "url": "tides.md", "title": "Tides"}] * 2
            case "cite":
                extra = {"custom_outputs": {"citations": json.loads(rest)}}
        yield self.create_text_delta(text, "answer")
        item = self.create_text_output_item(text, "answer")
        item["content"][0]["annotations"] = annotations
        yield {"type": "response.output_item.done", "item": item, **extra}


mlflow.models.set_model(Harbour())
