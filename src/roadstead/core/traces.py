"""A turn's MLflow trace, as the JSON that `mlflow.entities.Trace.from_json` loads.

The worker reports its spans, and the server completes the root with the reduced answer. So a turn whose
worker died still has a trace.
"""

import base64
import re
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec

from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.ids import trace_id
from roadstead.core.items import Json
from roadstead.core.jsonio import dumps, loads
from roadstead.core.request import Request
from roadstead.core.secrecy import HIDDEN, Scrubber

_PREVIEW_CHARS = 1000
_LOCATION = {"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": "0"}}
_OUTLINE_ATTRIBUTES = ("mlflow.traceRequestId", "mlflow.spanType", "mlflow.chat.tokenUsage")
_OUTLINE_INFO = ("trace_id", "trace_location", "request_time", "state", "execution_duration_ms")
# MLflow's own, and those of its LangChain tracer.
_TOKEN_EVENTS = ("mlflow.chunk", "new_token")
_IN_PIECES = '"[MASKED: streamed in pieces]"'


class Spans(msgspec.Struct):
    """A worker's report. The server passes the children on without reading them."""

    root: Json
    children: list[msgspec.Raw] = []
    info: Json = {}
    usage: Json | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class TraceFacts:
    turn_id: str
    request: Request
    reply: str
    answer: str
    usage: Json | None
    error: RoadsteadError | None
    started_ns: int
    ended_ns: int
    metadata: dict[str, str]
    # From `graft`.
    called: list[Json]
    # Its name, if the endpoint is a model.
    model: str | None


def build_trace(facts: TraceFacts, spans: Spans | None) -> bytes:
    spans = spans or Spans(_stand_in_root(facts))
    root, request, error = spans.root, facts.request, facts.error
    # The outline shows the root's outputs to the caller, so they are always the caller's own reply.
    if "mlflow.spanOutputs" in root["attributes"]:
        root["attributes"]["roadstead.agentOutputs"] = root["attributes"]["mlflow.spanOutputs"]
    root["attributes"]["mlflow.spanOutputs"] = facts.reply
    if error and root["status"]["code"] != "STATUS_CODE_ERROR":
        root["status"] = {"code": "STATUS_CODE_ERROR", "message": error.message}

    metadata = {"mlflow.trace_schema.version": "3"}
    if request.conversation_id:
        metadata["mlflow.trace.session"] = request.conversation_id
    if request.user_id:
        metadata["mlflow.trace.user"] = request.user_id
    if usage := spans.usage or facts.usage:
        metadata["mlflow.trace.tokenUsage"] = _token_counts(usage)
    tags = {"mlflow.traceName": root["name"], **spans.info.get("tags", {})}
    if error and error.code is Code.CANCELLED:
        tags["roadstead.cancelled"] = "true"

    started_ns = root["start_time_unix_nano"]
    info = {
        "trace_id": trace_id(facts.turn_id),
        "client_request_id": request.client_request_id or facts.turn_id,
        "request_preview": (request.question or "")[:_PREVIEW_CHARS],
        "response_preview": facts.answer[:_PREVIEW_CHARS],
        "state": "OK",
        **spans.info,
        "trace_location": _LOCATION,
        "request_time": datetime.fromtimestamp(started_ns // 1_000_000 / 1000, UTC),
        "execution_duration_ms": (root["end_time_unix_nano"] - started_ns) // 1_000_000,
        "trace_metadata": {**metadata, **spans.info.get("trace_metadata", {}), **facts.metadata},
        "tags": tags,
    }
    if error:
        info["state"] = "ERROR"
    # A worker that crashed has taken the calling span with it.
    called = [
        span
        if span["parent_span_id"] and (spans.children or not _is_grafted_root(span))
        else {**span, "parent_span_id": root["span_id"]}
        for span in facts.called
    ]
    return dumps({"info": info, "data": {"spans": [root, *spans.children, *called]}})


def graft(trace: bytes, onto_turn: str, under_span: str) -> list[Json]:
    """The outline of a called agent's trace, as spans of its caller's. The rest is for its own managers."""
    whole_id = base64.b64encode(bytes.fromhex(onto_turn.replace("-", ""))).decode()
    drawn = outline(trace)
    root, *_ = spans = drawn["data"]["spans"]
    root["attributes"]["roadstead.calledTrace"] = f'"{drawn["info"]["trace_id"]}"'
    if re.fullmatch("[0-9a-f]{16}", under_span):
        root["parent_span_id"] = base64.b64encode(bytes.fromhex(under_span)).decode()
    for span in spans:
        span["trace_id"] = whole_id
        span["attributes"]["mlflow.traceRequestId"] = f'"{trace_id(onto_turn)}"'
    return list(spans)


def outline(trace: bytes | str) -> Json:
    """A trace for those who may not see prompts, documents and errors: the steps, and their own answer."""
    whole = loads(trace)
    spans: list[Json] = []
    for span in whole["data"]["spans"]:
        shown = _OUTLINE_ATTRIBUTES if spans else (*_OUTLINE_ATTRIBUTES, "mlflow.spanOutputs")
        attributes = {key: value for key, value in span["attributes"].items() if key in shown}
        status = {"code": span["status"]["code"], "message": ""}
        spans.append({**span, "attributes": attributes, "status": status, "events": [], "links": []})
    return {"info": {key: whole["info"][key] for key in _OUTLINE_INFO}, "data": {"spans": spans}}


def without_tokens(span: Json) -> Json:
    """Nothing can be found and hidden in a text that is kept as its tokens."""
    events = [event for event in span["events"] if not event["name"].startswith(_TOKEN_EVENTS)]
    attributes = span["attributes"]
    if len(events) < len(span["events"]) and attributes.get("mlflow.spanOutputs", "").startswith("["):
        attributes = {**attributes, "mlflow.spanOutputs": _IN_PIECES}
    return {**span, "events": events, "attributes": attributes}


def scrubbed_trace(trace: bytes, scrubber: Scrubber, token: str | None) -> bytes:
    """Where a secret has turned up whole, a model may also have spelled it out."""
    trace = scrubber.scrub(trace, token)
    if HIDDEN.encode() not in trace:
        return trace
    whole = loads(trace)
    whole["data"]["spans"] = list(map(without_tokens, whole["data"]["spans"]))
    return dumps(whole)


def _token_counts(usage: Json) -> str:
    return dumps({key: count for key, count in usage.items() if isinstance(count, int)}).decode()


def _is_grafted_root(span: Json) -> bool:
    return "roadstead.calledTrace" in span["attributes"]


def _stand_in_root(facts: TraceFacts) -> Json:
    turn = bytes.fromhex(facts.turn_id.replace("-", ""))
    request = facts.request
    given = {**request.params, "input": request.input, "custom_inputs": request.custom_inputs}
    return {
        "trace_id": base64.b64encode(turn).decode(),
        "span_id": base64.b64encode(turn[8:]).decode(),
        "parent_span_id": None,
        "name": facts.model or ("predict_stream" if facts.request.stream else "predict"),
        "start_time_unix_nano": facts.started_ns,
        "end_time_unix_nano": facts.ended_ns,
        "events": [],
        "status": {"code": "STATUS_CODE_OK", "message": ""},
        "attributes": {
            "mlflow.traceRequestId": f'"{trace_id(facts.turn_id)}"',
            "mlflow.spanType": '"CHAT_MODEL"' if facts.model else '"AGENT"',
            **({"mlflow.chat.tokenUsage": _token_counts(facts.usage)} if facts.model and facts.usage else {}),
            "mlflow.spanInputs": dumps({"request": facts.request.body or given}).decode(),
        },
    }
