"""Prints data for people and for programs."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

# An agent's or a caller's text must not be able to drive the terminal.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda match: "" if match[0] == "\r" else f"\\x{ord(match[0]):02x}", text)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]], *, widest: int | None = None) -> None:
    from rich.cells import cell_len

    def cell(value: Any) -> str:
        text = "" if value is None else str(value)
        if widest is not None and len(text) > widest:
            text = text[: widest - 1] + "…"
        return printable(text).replace("\n", "\\n").replace("\t", " ")

    lines = [[cell(value) for value in row] for row in (columns, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        padded = (text + " " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True))
        print("  ".join(padded).rstrip())
