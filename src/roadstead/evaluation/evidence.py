"""What an agent did for one case, gathered from its reply and its trace."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from roadstead.core.citations import Citation, citation, citations_of
from roadstead.core.items import Item, Json, as_text, responses_usage
from roadstead.evaluation.conversation import final_text, reply_items
from roadstead.evaluation.values import plain, unpacked


@dataclass(slots=True, kw_only=True)
class Evidence:
    # The last thing that the assistant said. None where there is no response at all.
    response: str | None = None
    custom_outputs: Any = None
    # Lists of `{doc_uri, content}`. None where it is unknown, which is not the same as empty.
    retrieved_context: list[Json] | None = None
    # Where the agent retrieved more than once: what the steps before the last one found.
    earlier_context: list[Json] = field(default_factory=list)
    citations: list[Json] = field(default_factory=list)
    tool_calls: list[Json] | None = None
    latency_seconds: float | None = None
    usage: Json | None = None
    turn_id: str | None = None
    version: str | None = None
    trace: Json | None = None
    # Why the agent gave no answer.
    error: str | None = None

    @property
    def passages(self) -> list[str]:
        """All the text that the agent retrieved."""
        found = (*self.earlier_context, *(self.retrieved_context or ()))
        return list(dict.fromkeys(document["content"] for document in found if document["content"]))


def documents(entries: Iterable[Any]) -> list[Json]:
    """Here a plain text is a passage, however short."""
    return [
        _document(citation(_with_text_ids(e) if isinstance(e, dict) else {"text": as_text(e)}))
        for e in entries
    ]


def _with_text_ids(fields: Json) -> Json:
    """A document may be named by its number."""
    return {
        name: str(value)
        if type(value) in (int, float)
        else _with_text_ids(value)
        if isinstance(value, dict)
        else value
        for name, value in fields.items()
    }


def _document(found: Citation) -> Json:
    return {"doc_uri": found.uri or None, "content": found.text or None}


def gather(reply: Any, trace: Json | None = None, stored: Json | None = None) -> Evidence:
    """`stored` holds a row's own columns, which win over what the reply and the trace say."""
    stored = stored or {}
    fields = reply if isinstance(reply, dict) else {}
    receipt = fields.get("databricks_output") or {}
    trace = trace or receipt.get("trace")
    spans = sorted(trace["data"]["spans"], key=_start) if trace else []
    root = next((span for span in spans if not (span.get("parent_span_id") or span.get("parent_id"))), None)
    if reply is None and root is not None:
        reply = _attribute(root, "mlflow.spanOutputs")
        fields = reply if isinstance(reply, dict) else {}
    items = [] if reply is None else reply_items(reply)
    citations = stored.get("citations") or _citations(fields, items)
    context = stored.get("retrieved_context")
    earlier: list[Json] = []
    if context is None:
        context, earlier = _context(fields, spans, citations)
    has_steps = bool(spans) or isinstance(reply, dict | list)
    return Evidence(
        response=None if reply is None else final_text(items),
        custom_outputs=fields.get("custom_outputs"),
        retrieved_context=context,
        earlier_context=earlier,
        citations=citations,
        tool_calls=stored.get("tool_calls", _tool_calls(items, spans) if has_steps else None),
        latency_seconds=_latency(trace),
        usage=_usage(fields, trace, spans),
        turn_id=stored.get("turn_id") or receipt.get("databricks_request_id"),
        trace=trace,
        error=_failure(fields),
    )


def _failure(fields: Json) -> str | None:
    """A logged turn that failed keeps what it had said so far, which is no answer."""
    match fields:
        case {"status": "failed", "error": {"message": str(message)}}:
            return message
    return None


def _start(span: Json) -> int:
    return int(span.get("start_time_unix_nano") or span.get("start_time") or 0)


def _attribute(span: Json, name: str) -> Any:
    value = (span.get("attributes") or {}).get(name)
    try:
        return plain(json.loads(value)) if isinstance(value, str) else value
    except ValueError:
        return value


def _of_type(spans: list[Json], kind: str) -> list[Json]:
    return [span for span in spans if _attribute(span, "mlflow.spanType") == kind]


def _context(fields: Json, spans: list[Json], citations: list[Json]) -> tuple[list[Json] | None, list[Json]]:
    retrievers = _of_type(spans, "RETRIEVER")
    # A retriever inside another one, as under a reranker, found what the agent never saw.
    ids = {span.get("span_id") for span in retrievers} - {None}
    outputs = (_attribute(s, "mlflow.spanOutputs") for s in retrievers if s.get("parent_span_id") not in ids)
    if steps := [documents(found) for found in outputs if isinstance(found, list)]:
        return steps[-1], [document for step in steps[:-1] for document in step]
    if isinstance(fields.get("retrieved_context"), list):
        return documents(fields["retrieved_context"]), []
    return citations or None, []


def _citations(fields: Json, items: list[Item]) -> list[Json]:
    custom = fields.get("custom_outputs")
    outputs = custom if isinstance(custom, dict) and custom.get("citations") else fields
    # Chat Completions puts annotations on the message, and each one's fields a level down.
    notes = [note.get("url_citation", note) for item in items for note in item.get("annotations") or ()]
    on_messages = {"type": "message", "content": [{"annotations": notes}]}
    return [_document(found) for found in citations_of([*items, on_messages], outputs)]


def _tool_calls(items: list[Item], spans: list[Json]) -> list[Json]:
    calls = [
        {"name": item.get("name"), "arguments": unpacked(item.get("arguments"))}
        for item in items
        if item["type"] in ("function_call", "mcp_call")
    ]
    named = {call["name"] for call in calls}
    return calls + [
        {"name": span["name"], "arguments": _attribute(span, "mlflow.spanInputs")}
        for span in _of_type(spans, "TOOL")
        if span["name"] not in named
    ]


def _latency(trace: Json | None) -> float | None:
    info = (trace or {}).get("info") or {}
    milliseconds = info.get("execution_duration_ms", info.get("execution_time_ms"))
    return milliseconds / 1000 if isinstance(milliseconds, int | float) else None


def _usage(fields: Json, trace: Json | None, spans: list[Json]) -> Json | None:
    metadata = ((trace or {}).get("info") or {}).get("trace_metadata") or {}
    usage = unpacked(metadata.get("mlflow.trace.tokenUsage")) or _span_usage(spans) or fields.get("usage")
    if not isinstance(usage, dict):
        return None
    counts = responses_usage(usage)
    # The Responses format needs a `usage`, so an agent that reports none shows zeros.
    kept = {name: counts[name] for name in ("input_tokens", "output_tokens", "total_tokens")}
    return kept if any(kept.values()) else None


def _span_usage(spans: list[Json]) -> Json:
    """A framework's span repeats the counts of the client's span inside it, so only the outermost count."""
    total: Counter[str] = Counter()
    covered = set()
    for span in spans:
        usage = _attribute(span, "mlflow.chat.tokenUsage")
        if span.get("parent_span_id") in covered:
            covered.add(span.get("span_id", ""))
        elif isinstance(usage, dict):
            covered.add(span.get("span_id", ""))
            total.update({name: count for name, count in usage.items() if isinstance(count, int)})
    return dict(total)
