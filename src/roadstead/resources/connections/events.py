"""Cuts a stream of server-sent events at the ends of events, so that each can be edited whole."""

import re
from collections.abc import Callable

_ID_LINE = re.compile(rb"^id: ?([^\n\0]*)$", re.MULTILINE)


class EventBuffer:
    def __init__(self) -> None:
        self._held = bytearray()
        self._after_return = False

    def __len__(self) -> int:
        return len(self._held)

    def feed(self, piece: bytes) -> bytes:
        """The events that `piece` completes, with every line ending in a line feed."""
        rest = piece.removeprefix(b"\n") if self._after_return else piece
        self._after_return = piece.endswith(b"\r")
        searched = max(len(self._held) - 1, 0)
        self._held += rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if (end := self._held.rfind(b"\n\n", searched)) < 0:
            return b""
        events = bytes(self._held[: end + 2])
        del self._held[: end + 2]
        return events


def with_ids(events: bytes, rename: Callable[[str], str]) -> bytes:
    def renamed(line: re.Match[bytes]) -> bytes:
        # An empty id is not a name: it makes the client forget the last one.
        return b"id: " + rename(line[1].decode(errors="replace")).encode() if line[1] else line[0]

    return _ID_LINE.sub(renamed, events)
