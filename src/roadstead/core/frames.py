"""What the server and a worker say to each other over their socket.

A frame is a header (payload length, turn number, kind) and a JSON payload.
"""

import struct
from enum import IntEnum

HEADER = struct.Struct("<IQB")

# A turn's events stop once this many of their bytes are unread, so a slow reader pauses the agent.
WINDOW_BYTES = 256 * 1024
MAX_ANSWER_BYTES = 64 * 1024 * 1024
# Well below the gigabyte that either database takes in one value.
MAX_TRACE_CHARS = 256 * 1024 * 1024


class Kind(IntEnum):
    # From the server.
    START = 1
    CREDIT = 2  # so many bytes of events have been read
    CANCEL = 3  # stop at the next chance
    ABANDON = 4  # the turn is stuck: end it now, with the spans so far
    PING = 5
    TOKEN = 9  # the service principal's next token

    # From the worker.
    READY = 11
    LOAD_FAILED = 12
    EVENTS = 13  # events, each followed by a comma
    END = 14
    PONG = 15  # sent from the event loop, so it shows that async turns can run


# For code that runs once a token: Python 3.11 takes long to find an enum's member.
EVENTS = Kind.EVENTS


def frame(number: int, kind: Kind, payload: bytes = b"") -> bytes:
    return HEADER.pack(len(payload), number, kind) + payload
