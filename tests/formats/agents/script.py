"""What the scripted agents share. `custom_inputs` tell them what to return or yield."""

import datetime
import time
from pathlib import Path

import numpy

from roadstead import caller

ODD_VALUES = {
    "nan": float("nan"),
    "bytes": b"plain",
    "binary": b"\xff\xfe",
    "datetime": datetime.datetime(2026, 1, 2, 3, 4, 5),
    "numpy": [numpy.float32(0.5), numpy.int64(7), numpy.array([1.0, numpy.nan])],
    "surrogate": "half \ud83d",
}


def reply(script, heard, reply_type, conversation_key):
    if "raise" in script:
        raise RuntimeError(script["raise"])
    given = script.get("reply", {conversation_key: [{"role": "assistant", "content": "Hello there."}]})
    if "odd" in script:
        given = {conversation_key: [], "custom_outputs": {"odd": ODD_VALUES[script["odd"]]}}
    if script.get("echo"):
        given = {**given, "custom_outputs": {"heard": heard, "params": caller.params()}}
    return reply_type(**given) if script.get("typed") else given


def chunks(script, heard, chunk_type, default):
    for chunk in script.get("stream", default):
        if isinstance(chunk, dict) and "wait_for" in chunk:
            deadline = time.monotonic() + 120
            while not Path(chunk["wait_for"]).exists() and time.monotonic() < deadline:
                time.sleep(0.01)
        else:
            yield chunk_type(**chunk) if script.get("typed") else chunk
    if "raise" in script:
        raise RuntimeError(script["raise"])
    if "odd" in script:
        yield {"custom_outputs": {"odd": ODD_VALUES[script["odd"]]}}
    if script.get("echo"):
        yield {"custom_outputs": {"heard": heard, "params": caller.params()}}
