"""The passages behind an answer: those it cites or, failing that, those that its agent last retrieved."""

import base64
from dataclasses import asdict

from pydantic import BaseModel

from roadstead.core.citations import citation, citations_of
from roadstead.core.items import Item, Json
from roadstead.core.jsonio import loads

MOST_SOURCES = 100


class Source(BaseModel):
    uri: str
    title: str
    text: str
    # The retriever's span, if that is where it was found.
    step_id: str | None = None


def sources_of(output: list[Item], custom_outputs: Json | None, trace: str | None) -> list[Source]:
    cited = [Source(**asdict(found)) for found in citations_of(output, custom_outputs)]
    if cited and all(source.text for source in cited):
        return cited[:MOST_SOURCES]
    retrieved = _retrieved(trace) if trace else []
    passages = {source.uri: source.text for source in reversed(retrieved) if source.uri}
    for source in cited:
        source.text = source.text or passages.get(source.uri, "")
    return (cited or retrieved)[:MOST_SOURCES]


def _retrieved(trace: str) -> list[Source]:
    retrievers = [
        span
        for span in loads(trace)["data"]["spans"]
        if span["attributes"].get("mlflow.spanType") == '"RETRIEVER"'
        and "mlflow.spanOutputs" in span["attributes"]
    ]
    if not retrievers:
        return []
    last = max(retrievers, key=lambda span: span["end_time_unix_nano"] or 0)
    try:
        documents = loads(last["attributes"]["mlflow.spanOutputs"])
    except ValueError:
        # Cut short for its size.
        return []
    step_id = base64.b64decode(last["span_id"]).hex()
    entries = documents if isinstance(documents, list) else []
    return [Source(**asdict(citation(entry)), step_id=step_id) for entry in entries]
