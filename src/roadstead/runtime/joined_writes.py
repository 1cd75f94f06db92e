"""A write to a socket costs a system call and wakes its reader, so those of one pass of the loop go together."""

import asyncio
from typing import Any


class JoinedWrites:
    """Stands in for a transport. Nothing waits for a timer: the bytes leave as soon as the loop is free."""

    def __init__(self, transport: asyncio.WriteTransport) -> None:
        self.is_closing = transport.is_closing
        self._transport = transport
        self._call_soon = asyncio.get_running_loop().call_soon
        self._waiting: list[bytes] = []

    def write(self, data: bytes) -> None:
        if not self._waiting:
            self._call_soon(self._flush)
        self._waiting.append(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def _flush(self) -> None:
        pieces, self._waiting = self._waiting, []
        if pieces and not self.is_closing():
            self._transport.writelines(pieces)
