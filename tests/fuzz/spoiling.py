"""Turns a good request into a nearly good one. FUZZ_SEED and FUZZ_SCALE give a different or a longer run."""

import json
import os
from random import Random

SEED = int(os.environ.get("FUZZ_SEED", "1"))
SCALE = int(os.environ.get("FUZZ_SCALE", "1"))

TEXTS = [
    "",
    " ",
    "\0",
    "a\0b",
    "\ud800",
    "a\udc00",
    "\r\n",
    "'",
    '"',
    "%",
    "\\",
    "²",
    "İ",
    "😀",
    "\u2028",
    "x" * 9000,
]
NUMBERS = [-1, 0, 2**31, 2**63 - 1, 2**63, -(2**63) - 1, 10**30, 0.5, 1e308, -1e308]
OTHERS = [None, True, [], {}, [None], [[]], [{}], {"\0": "\0"}, {"type": []}]
# PostgreSQL compresses a text before it finds it too long for an index.
LONG_TEXT = Random(0).randbytes(4500).hex()
CHOKING = ["a\0", LONG_TEXT, 2**63 - 1, 10**30]


def each_part_choking(value, depth=4):
    if not (isinstance(value, dict | list) and value and depth):
        yield from CHOKING[2:] if type(value) in (int, float) else CHOKING[:2]
        return
    for key in list(value)[:12] if isinstance(value, dict) else [0]:
        for part in each_part_choking(value[key], depth - 1):
            copy = value.copy()
            copy[key] = part
            yield copy


def spoiled(value, choose):
    """With one part replaced, or left out."""
    if isinstance(value, dict | list) and value and choose.random() < 0.9:
        copy = value.copy()
        key = choose.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if choose.random() < 0.1:
            del copy[key]
        else:
            copy[key] = spoiled(value[key], choose)
        return copy
    of_its_kind = TEXTS if isinstance(value, str) else NUMBERS
    return choose.choice(of_its_kind if choose.random() < 0.6 else TEXTS + NUMBERS + OTHERS)


def garbled(value, choose):
    """Its JSON, with a few bytes changed."""
    data = bytearray(json.dumps(value).encode())
    at = choose.randrange(len(data))
    pieces = [b"", b"\xff", b"\0", b"\\", b"\\ud800", b'"', b"[", b"}", b"1e999", b"NaN", b"9" * 5000]
    data[at : at + choose.choice([0, 1, 2, len(data)])] = choose.choice(pieces)
    return bytes(data)


def crashes(server, since):
    """The last lines of each traceback that the server has printed."""
    return [part.strip()[-700:] for part in server.output[since:].split(" ERROR ")[1:]]
