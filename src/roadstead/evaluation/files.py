"""Reads the rows of an evaluation set from a file."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from roadstead.core.errors import bad_request
from roadstead.evaluation.cases import REQUEST_COLUMNS, Unreadable, column_name
from roadstead.evaluation.export import unguarded
from roadstead.evaluation.values import plain

MAX_BYTES = 512 * 2**20
_MAX_YAML_VALUES = 5_000_000
# How far down a sheet the header may stand, under a title.
_HEADER_ROWS = 20
_RESULTS_COLUMN = "response/overall_assessment/rating"
_NO_HEADER = "no header names a `request` column"


def read_rows(path: Path) -> Any:
    """Rows, or columns where a JSON or YAML file holds those. `cases_from` takes either."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise bad_request(f"{path} is larger than {MAX_BYTES // 2**20} MiB. Split it.")
        return parse_rows(path.read_bytes(), path.name)
    except OSError as error:
        raise bad_request(f"{path} cannot be read: {error.strerror}.") from error


def is_readable_format(filename: str) -> bool:
    return Path(filename).suffix.lower() in _READERS


def parse_rows(content: bytes, filename: str) -> Any:
    reader = _READERS.get(Path(filename).suffix.lower())
    if reader is None:
        raise bad_request(f"{filename} has none of the endings that can be read: {', '.join(_READERS)}.")
    try:
        return reader(content)
    except UnicodeDecodeError as error:
        raise bad_request(
            f'{filename} is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8").'
        ) from error
    except (ValueError, RecursionError) as error:
        raise bad_request(f"{filename} cannot be read: {str(error).rstrip('.')}.") from error


def _lines(content: bytes, newline: str | None) -> io.StringIO:
    return io.StringIO(content.decode("utf-8-sig"), newline=newline)


def _json_lines(content: bytes) -> list[Any]:
    rows: list[Any] = []
    for number, line in enumerate(_lines(content, None), start=1):
        if number == 1 and line.lstrip().startswith("["):
            raise ValueError("it holds a JSON array, not an object on each line. End its name with .json")
        try:
            if line.strip() and not line.lstrip().startswith(("#", "//", "```")):
                row = json.loads(line.rstrip().removesuffix(","))
                rows.append(row if isinstance(row, dict) else Unreadable(f"Line {number} is not an object."))
        except (ValueError, RecursionError) as error:
            rows.append(Unreadable(f"Line {number} is not valid JSON: {getattr(error, 'msg', 'too deep')}."))
    return rows


def _json(content: bytes) -> Any:
    return _unwrapped(json.load(_lines(content, None)))


def _unwrapped(value: Any) -> Any:
    match value:
        case {"columns": list(columns), "data": list(rows)}:
            return list(_table([columns, *rows]))
        case dict() if not any(column_name(key) in REQUEST_COLUMNS for key in value):
            lists = [inner for inner in value.values() if isinstance(inner, list)]
            if len(lists) != 1:
                raise ValueError("it must hold one list of rows")
            return lists[0]
        case dict() if all(
            isinstance(c, dict) and all(map(str.isdigit, map(str, c))) for c in value.values()
        ):
            # What pandas writes by default: each column by row number.
            numbers = dict.fromkeys(number for column in value.values() for number in column)
            return [{name: column.get(number) for name, column in value.items()} for number in numbers]
        case dict() if not all(isinstance(column, list) for column in value.values()):
            return [value]
    return value or []


def _yaml(content: bytes) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        """An expected `no`, `1.10`, `007` or `12:30` stays the text that was typed."""

    Loader.yaml_implicit_resolvers = {}
    typed = {
        "null": r"~|null|",
        "bool": "true|false",
        "int": r"-?(0|[1-9]\d*)",
        "float": r"-?(0|[1-9]\d*)\.\d*[1-9]",
        "merge": "<<",
    }
    for tag, pattern in typed.items():
        Loader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{pattern})$"), None)
    try:
        value = yaml.load(_lines(content, None), Loader)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from error
    if _expanded_size(value, {}) > _MAX_YAML_VALUES:
        raise ValueError(f"its aliases expand to more than {_MAX_YAML_VALUES:,} values")
    return _unwrapped(value)


def _expanded_size(value: Any, sizes: dict[int, int]) -> int:
    if not isinstance(value, list | dict):
        return 1
    if id(value) not in sizes:
        inner = value.values() if isinstance(value, dict) else value
        sizes[id(value)] = 1 + sum(_expanded_size(entry, sizes) for entry in inner)
    return sizes[id(value)]


def _csv(content: bytes) -> list[Any]:
    csv.field_size_limit(MAX_BYTES)
    lines = _lines(content, "")

    def width_of_header(delimiter: str) -> int:
        lines.seek(0)
        top = islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), _HEADER_ROWS)
        return len(next(filter(_is_header, top), ()))

    delimiter = max(",;\t|", key=width_of_header)
    lines.seek(0)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        rows = list(reader)
    except csv.Error as error:
        # Past a stray quotation mark there is no telling where rows end.
        raise ValueError(f"a quotation mark is out of place at or before line {reader.line_num}") from error
    if rows and _RESULTS_COLUMN in rows[0]:
        rows = [list(map(unguarded, row)) for row in rows]
    return list(_table(rows))


def _excel(content: bytes) -> list[Any]:
    import openpyxl

    try:
        if sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_BYTES // 2**20} MiB")
        book = openpyxl.load_workbook(io.BytesIO(content), data_only=True)
    except (zipfile.BadZipFile, KeyError, SyntaxError, OSError) as error:
        raise ValueError("it is not an .xlsx workbook") from error
    sheets = [
        sheet
        for sheet in book.worksheets
        if sheet.sheet_state == "visible" and any(map(_is_header, islice(_sheet_rows(sheet), _HEADER_ROWS)))
    ]
    if not sheets:
        raise ValueError(_NO_HEADER)
    if len(sheets) > 1:
        raise ValueError(
            f"several sheets hold cases ({', '.join(sheet.title for sheet in sheets)}). Keep one"
        )
    return list(_table(_sheet_rows(sheets[0])))


def _sheet_rows(sheet: Any) -> Iterator[list[str]]:
    """Only cells that exist are visited: one formatted cell in a far corner must not cost millions."""
    rows: dict[int, dict[int, str]] = {}
    for (row, column), cell in sheet._cells.items():
        if cell.value is not None:
            rows.setdefault(row, {})[column] = _shown(cell)
    for merged in sheet.merged_cells.ranges:
        if text := rows.get(merged.min_row, {}).get(merged.min_col):
            for row in range(merged.min_row + 1, merged.max_row + 1):
                if row in rows:
                    rows[row][merged.min_col] = text
    for number in range(1, max(rows, default=0) + 1):
        cells = rows.get(number, {})
        yield [cells.get(column, "") for column in range(1, max(cells, default=0) + 1)]


def _shown(cell: Any) -> str:
    """What the person who typed the cell sees, near enough: 15% is not 0.15."""
    value = cell.value
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(plain(value)).replace("_x000D_", "")
    if "%" in cell.number_format:
        return f"{value * 100:.15g}%"
    if re.fullmatch("00+", cell.number_format):
        return f"{value:0{len(cell.number_format)}.0f}"
    return str(value) if isinstance(value, int) else f"{value:.15g}"


def _is_header(row: list[Any]) -> bool:
    return any(column_name(cell) in REQUEST_COLUMNS for cell in row)


def _table(rows: Iterable[list[Any]]) -> Iterator[Any]:
    numbered = enumerate(rows, start=1)
    header = next((row for _, row in islice(numbered, _HEADER_ROWS) if _is_header(row)), None)
    if header is None:
        raise ValueError(_NO_HEADER)
    names = [column_name(cell) for cell in header]
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise ValueError(f"two columns are named `{twice}`")
    for number, row in numbered:
        filled = [cell is not None and bool(str(cell).strip()) for cell in row]
        if any(filled[len(names) :]):
            yield Unreadable(f"Row {number} of the file has more cells than the header. Is a quote missing?")
        # The fence is what ends a table that was copied from a chat.
        elif any(filled) and row not in (header, ["```"]):
            cells = [*row, *[""] * (len(names) - len(row))]
            yield {name: cell for name, cell in zip(names, cells, strict=False) if name}


def _parquet(content: bytes) -> list[Any]:
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise ValueError("Parquet needs this: pip install pyarrow") from error

    return list(pyarrow.parquet.ParquetFile(io.BytesIO(content)).read().to_pylist())


_READERS: dict[str, Callable[[bytes], Any]] = {
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".json": _json,
    ".csv": _csv,
    ".tsv": _csv,
    ".xlsx": _excel,
    ".parquet": _parquet,
    ".yaml": _yaml,
    ".yml": _yaml,
}
