"""Writes a table to a file. No cell can become a spreadsheet's formula."""

import csv
import io
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from roadstead.core.errors import bad_request
from roadstead.core.items import Json, as_text
from roadstead.core.jsonio import dumps

REPORT_ENDING = ".html"
# Text that already has the guard gets another, so that taking one off always gives the text back.
_FORMULA = re.compile(r"'*([\t\r]|\s*[=+\-@＝＋－＠])")
_LONGEST_EXCEL_CELL = 32_767
_CUT = "… [cut to fit Excel]"


def check_destination(path: Path) -> None:
    """Called before a run, so that its results are not lost to a misspelt name."""
    if path.suffix.lower() != REPORT_ENDING:
        _writer(path.name)
    if (
        path.is_dir()
        or not path.parent.is_dir()
        or not os.access(path if path.exists() else path.parent, os.W_OK)
    ):
        raise bad_request(
            f"{path} cannot be written. Name a file in a folder that exists and can be written."
        )


def check_whole(records: Sequence[Json], path: Path) -> None:
    """For a file that is to be read again."""
    lines = _grid(records) if path.suffix.lower() == ".xlsx" else []
    for number, line in enumerate(lines):
        if any(len(str(cell)) > _LONGEST_EXCEL_CELL for cell in line):
            raise bad_request(
                f"Row {number} has a cell that is too long for Excel. Name a .jsonl or .csv file."
            )


def write_file(content: bytes, path: Path) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        raise bad_request(f"{path} cannot be written: {error.strerror}.") from error


def table_bytes(records: Sequence[Json], filename: str) -> bytes:
    """In the format that the name ends with. The records all have the same keys."""
    return _writer(filename)(records)


def _writer(filename: str) -> Callable[[Sequence[Json]], bytes]:
    if writer := _WRITERS.get(Path(filename).suffix.lower()):
        return writer
    raise bad_request(f"{filename} has none of the endings that can be written: {', '.join(_WRITERS)}.")


def _grid(records: Sequence[Json]) -> list[list[Any]]:
    lines = [list(records[0]), *(list(record.values()) for record in records)] if records else []
    return [[as_text(cell) if isinstance(cell, list | dict) else cell for cell in line] for line in lines]


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    """A cell of a CSV file that was written here, as it was before."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _csv(records: Sequence[Json]) -> bytes:
    text = io.StringIO(newline="")
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, line) for line in _grid(records))
    # Excel reads a file as UTF-8 only if it has the mark.
    return text.getvalue().encode("utf-8-sig")


def _excel(records: Sequence[Json]) -> bytes:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("eval_results")

    def typed(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if len(value) > _LONGEST_EXCEL_CELL:
            value = value[: _LONGEST_EXCEL_CELL - len(_CUT)] + _CUT
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
        cell.data_type, cell.quotePrefix = "s", _inert(value) != value
        return cell

    for line in _grid(records):
        sheet.append([typed(value) for value in line])
    book.save(content := io.BytesIO())
    return content.getvalue()


_WRITERS: dict[str, Callable[[Sequence[Json]], bytes]] = {
    ".jsonl": lambda records: b"".join(dumps(record) + b"\n" for record in records),
    ".json": dumps,
    ".csv": _csv,
    ".xlsx": _excel,
}
