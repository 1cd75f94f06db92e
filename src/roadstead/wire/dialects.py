"""The two families of routes. They carry the same formats, but their clients need different framing and errors."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

from roadstead.core.errors import RoadsteadError
from roadstead.core.ids import trace_id
from roadstead.core.items import Json, without_nulls
from roadstead.core.jsonio import dump_lines

DONE = b"data: [DONE]\n\n"

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
# JSON allows these in a string, but `requests` and `httpx` end a line at them.
_LINE_BREAKS = [(character.encode(), f"\\u{ord(character):04x}".encode()) for character in "\x85\u2028\u2029"]


@dataclass(frozen=True, slots=True)
class Dialect:
    name: str
    names_events: bool
    keep_alive: bytes
    # MLflow's client ignores every error chunk; only a broken connection makes it raise.
    aborts_on_failure: bool
    error_body: Callable[[RoadsteadError, str], Json]
    # What the reply, or a stream's last chunk, gains: given the turn's id and the trace that was asked for.
    receipt: Callable[[str, object], Json]

    def frame(self, chunks: list[Json]) -> bytes:
        if not chunks:
            return b""
        if self.names_events and "type" in chunks[0]:
            runs = groupby(chunks, itemgetter("type"))
            data = b"".join([_lines(b"event: %b\ndata: " % kind.encode(), list(run)) for kind, run in runs])
        else:
            data = _lines(b"data: ", chunks)
        if not data.isascii():
            for character, escape in _LINE_BREAKS:
                data = data.replace(character, escape)
        return data


def _lines(opening: bytes, chunks: list[Json]) -> bytes:
    return opening + dump_lines(chunks).replace(b"\n", b"\n\n" + opening, len(chunks) - 1) + b"\n"


def error_object(error: RoadsteadError, request_id: str) -> Json:
    callers_fault = error.status < 500 and error.status != 424
    return {
        "message": error.message,
        "type": _ERROR_TYPES.get(error.status, "invalid_request_error" if callers_fault else "server_error"),
        "code": error.code.name.lower(),
        "param": error.param,
        "request_id": request_id,
    }


def _databricks_error(error: RoadsteadError, request_id: str) -> Json:
    return {"error_code": error.code.name, "message": error.message, "request_id": request_id}


def _databricks_receipt(turn_id: str, trace: object) -> Json:
    output = without_nulls({"databricks_request_id": turn_id, "trace": trace})
    return {"databricks_output": output, **({"trace_id": trace_id(turn_id)} if trace else {})}


DATABRICKS = Dialect(
    name="databricks",
    names_events=False,
    # MLflow's client raises on a comment line, and skips an empty one.
    keep_alive=b"\n",
    aborts_on_failure=True,
    error_body=_databricks_error,
    receipt=_databricks_receipt,
)
OPENAI = Dialect(
    name="openai",
    names_events=True,
    keep_alive=b": keep-alive\n\n",
    aborts_on_failure=False,
    error_body=lambda error, request_id: {"error": error_object(error, request_id), "request_id": request_id},
    receipt=lambda turn_id, trace: _databricks_receipt(turn_id, trace) if trace else {},
)
DIALECTS = {dialect.name: dialect for dialect in (DATABRICKS, OPENAI)}
