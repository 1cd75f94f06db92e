"""What a version's build and its workers printed. Each log is one file and, once that is full, the one before."""

import sys
from pathlib import Path

MAX_FILE_BYTES = 8 * 1024 * 1024


class Log:
    def __init__(self, path: Path, *, echo: bool = False) -> None:
        self.path = path
        self._echo = echo

    def write(self, data: bytes) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:
                file.write(data)
                is_full = file.tell() > MAX_FILE_BYTES
            if is_full:
                self.path.replace(self.path.with_suffix(".1"))
            if self._echo:
                sys.stderr.buffer.write(data)
                sys.stderr.buffer.flush()
        except OSError:
            # A full disk or a closed terminal must not stop the agent.
            pass

    def note(self, line: str) -> None:
        self.write(f"[roadstead] {line}\n".encode(errors="replace"))
