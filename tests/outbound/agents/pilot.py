import mlflow
from mlflow.entities import SpanEvent

AWKWARD = {"count": 3, "huge": 2**70, "digits": "42", "json_text": '{"a": 1}', "nothing": None, "yes": True}


def agent(messages):
    question = messages[-1]["content"]
    mlflow.update_current_trace(tags={"berth": "7"})
    with mlflow.start_span("look up", span_type="RETRIEVER", attributes=AWKWARD) as span:
        span.set_inputs(question)
        span.add_event(SpanEvent("found", attributes={"documents": 1}))
        span.set_outputs([{"page_content": "高潮 at noon"}])
    if question == "fail":
        raise ValueError("aground")
    return f"You asked: {question}"
