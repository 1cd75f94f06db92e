"""An agent that uses MLflow's span API in every way. The question names the act."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import mlflow
from mlflow.entities import SpanEvent
from mlflow.pyfunc import ResponsesAgent

from roadstead import caller

POOL = ThreadPoolExecutor(2)
MEETING = threading.Barrier(4, timeout=90)
CITATIONS = {"citations": [{"doc_uri": "fees.md"}]}


@mlflow.trace(span_type="TOOL")
def look_up(subject):
    return caller.name()


def span_types():
    for kind in ("TOOL", "LLM", "RETRIEVER", "MEMORY", "JUDGE"):
        mlflow.trace(lambda prompt: "SECRET-DOCUMENT", name=kind.lower(), span_type=kind)("SECRET-PROMPT")


def pools():
    MEETING.wait()
    with mlflow.start_span("fan out"), ThreadPool(1) as older_pool:
        names = [*POOL.map(look_up, "ab"), *older_pool.map(look_up, "c")]
        thread = threading.Thread(target=mlflow.trace(lambda: None, name="plain thread"))
        thread.start()
        thread.join()
    return {"names": names}


def labels():
    tags, metadata = {"topic": "fees", "count": 3}, {"release": "r1", "roadstead.caller": "forged"}
    mlflow.update_current_trace(tags=tags, metadata=metadata, response_preview="short")
    mlflow.set_trace_tag(mlflow.get_active_trace_id(), "late", "yes")
    mlflow.log_feedback(trace_id=mlflow.get_active_trace_id(), name="polite", value=True)
    with mlflow.tracing.context(tags={"scoped": "yes"}, session_id="its-own"):
        look_up("fees")


def many():
    with mlflow.start_span("many") as span:
        for number in range(300):
            span.set_attribute(f"key {number}", number)
            span.add_event(SpanEvent(f"event {number}"))


def odd():
    cycle = []
    cycle.append(cycle)
    values = {"nan": float("nan"), "bytes": b"\xff\x00", "half": "a\ud83d", "nul": "\0", "cycle": cycle}
    with mlflow.start_span("odd \ud83d") as span:
        span.set_inputs(values)
        span.set_outputs({(1, 2): object()})
        span.add_event(SpanEvent("odd", attributes=values))
        span.set_attribute("mlflow.chat.tokenUsage", {"input_tokens": 10**30, "output_tokens": "many"})
    mlflow.update_current_trace(tags={"half": "\ud83d"})


@mlflow.trace
def spell_out(text):
    yield from (text[start : start + 8] for start in range(0, len(text), 8))


def spelled():
    list(spell_out("rsw_" + "0123abcd" * 8))


def images():
    from mlflow.tracing.attachments import Attachment

    with mlflow.start_span("images") as span:
        span.set_inputs({"url": "data:image/png;base64,UE5H"})
        span.set_outputs(Attachment(content_type="image/png", content_bytes=b"PNG"))


def vast():
    for _ in range(33):
        with mlflow.start_span("vast") as span:
            span.set_inputs("x" * (8 << 20))
    look_up("fees")


def elsewhere():
    from mlflow.entities.trace_location import MlflowExperimentLocation

    look_up("before")
    mlflow.set_tracking_uri("databricks")
    mlflow.set_experiment("/Shared/helper")
    mlflow.tracing.set_destination(MlflowExperimentLocation("12"))
    look_up("after")


def fail():
    with mlflow.start_span("fail"):
        raise ValueError("SECRET-CAUSE")


def perform(request):
    return globals().get(request.input[0].content, os.getpid)()


class Spanning(ResponsesAgent):
    @mlflow.trace(name="my predict", span_type="AGENT")
    def predict(self, request):
        custom = {"result": perform(request)}
        return {"output": [self.create_text_output_item("Ten euros.", "m")], "custom_outputs": custom}

    def predict_stream(self, request):
        yield self.create_text_delta("Ten ", "m")
        perform(request)
        yield {**self.create_text_delta("euros.", "m"), "custom_outputs": CITATIONS}


mlflow.models.set_model(Spanning())
