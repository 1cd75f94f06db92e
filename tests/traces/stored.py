from pathlib import Path

from mlflow.entities import Trace

AGENTS = Path(__file__).parent / "agents"


def trace_of(server, endpoint, response):
    """Read at once, with no waiting: the trace must be stored by the time the reply has ended."""
    return Trace.from_json(server.row(endpoint, response.headers["x-request-id"])["trace"])


def parents(trace):
    """Each span's name with its parent's."""
    names = {span.span_id: span.name for span in trace.data.spans}
    return [(span.name, span.parent_id and names[span.parent_id]) for span in trace.data.spans]
