"""What a version's build and its workers printed. Each log is one file and, once that is full, the one before.

An offset counts every byte ever written. A third file records the offset at which the current one starts.
"""

import codecs
import sys
import threading
from pathlib import Path

MAX_FILE_BYTES = 8 * 1024 * 1024
TAIL_BYTES = 64 * 1024
MAX_READ_BYTES = 1024 * 1024

# Keeps a reader on another thread from seeing half of a rotation.
_rotation = threading.Lock()


class Log:
    def __init__(self, path: Path, *, echo: bool = False) -> None:
        self.path = path
        self._previous = path.with_suffix(".1")
        self._start_file = path.with_suffix(".start")
        self._echo = echo

    def write(self, data: bytes) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                file.write(data)
                size = file.tell()
            if size > MAX_FILE_BYTES:
                with _rotation:
                    self._start_file.write_text(str(self._start() + size))
                    self.path.replace(self._previous)
            if self._echo:
                sys.stderr.buffer.write(data)
                sys.stderr.buffer.flush()
        except OSError:
            # A full disk or a closed terminal must not stop the agent.
            pass

    def note(self, line: str) -> None:
        self.write(f"[roadstead] {line}\n".encode(errors="replace"))

    def read(self, offset: int | None) -> tuple[str, int]:
        """The text from `offset` on, or the tail for None, and the offset to ask for next."""
        with _rotation:
            start = self._start()
            oldest, end = start - _size(self._previous), start + _size(self.path)
            position = min(max(end - TAIL_BYTES if offset is None else offset, oldest), end)
            data = _slice(self._previous, position - oldest, min(start - position, MAX_READ_BYTES))
            data += _slice(self.path, max(position - start, 0), MAX_READ_BYTES - len(data))
        if offset is None and position > oldest:
            cut = data.find(b"\n", 0, -1) + 1
            data, position = data[cut:], position + cut
        # A character that is only partly written is left for the next read.
        text, used = codecs.utf_8_decode(data, "replace", False)
        return text, position + used

    def _start(self) -> int:
        return int(_slice(self._start_file, 0, 32) or _size(self._previous))


def _size(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0


def _slice(file: Path, start: int, length: int) -> bytes:
    if length <= 0 or not file.exists():
        return b""
    with file.open("rb") as content:
        content.seek(start)
        return content.read(length)
