"""Databricks' filters and a caller's names, as a LanceDB predicate.

A caller's column name only selects one of our own. Values enter as digests, numbers or `_quoted` strings.
"""

import json
import math
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from roadstead.core.errors import RoadsteadError, bad_request
from roadstead.resources.search.messages import MAX_FENCES, number_for

MAX_VALUES = 2000
MAX_CONDITIONS = 100
FENCE_COLUMNS = [f"fence_{number}" for number in range(MAX_FENCES)]
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,29})(\.[0-9]{1,20})?")
_OPERATORS = (" NOT LIKE", " LIKE", " NOT", "<=", ">=", "!=", "<", ">", "=")


class Stored(NamedTuple):
    """Where a column's texts and numbers are kept. A field's exact values are also in `tags`."""

    text: str | None
    number: str | None
    is_field: bool = False


def as_number(value: Any) -> Any:
    """Exports often write 2024 as "2024". A code such as "007" stays a text."""
    return json.loads(value) if isinstance(value, str) and _PLAIN_NUMBER.fullmatch(value) else value


def tag(name: str, value: object) -> int:
    """Equality is decided on this, so that lists, booleans and long integers need no column type."""
    # The version "1.10" is not 1.1.
    if isinstance(value, str) and repr(as_number(value)) == value:
        value = as_number(value)
    is_whole = isinstance(value, float) and value.is_integer()
    return number_for([name, int(value) if is_whole else value], 63)  # type: ignore[call-overload]


def readable_by(names: Collection[str]) -> str:
    held = ", ".join(map(_quoted, sorted(names)))
    tests = (
        f"{c} IS NULL OR array_has_any({c}, [{held}])" if held else f"{c} IS NULL" for c in FENCE_COLUMNS
    )
    return " AND ".join(f"({test})" for test in tests)


def predicates(filters: Mapping[str, Any], columns: Mapping[str, Stored]) -> list[str]:
    if sum(key.count(" OR ") + 1 for key in filters) > MAX_CONDITIONS:
        raise _refusal(f"at most {MAX_CONDITIONS} conditions are allowed")
    found = []
    for key, value in filters.items():
        keys = [key] if key in columns else key.split(" OR ")
        if len(keys) > 1 and not (isinstance(value, list) and len(value) == len(keys)):
            raise _refusal(f"{key!r:.100} needs a list of {len(keys)} values")
        pairs = zip(keys, value if len(keys) > 1 else [value], strict=True)
        found.append("(" + " OR ".join(_condition(*pair, columns) for pair in pairs) + ")")
    return found


def _condition(key: str, value: Any, columns: Mapping[str, Stored]) -> str:
    key = key.strip()
    operator = "" if key in columns else next((o for o in _OPERATORS if key.upper().endswith(o)), "")
    name, operator = key[: len(key) - len(operator)].strip(), operator.strip()
    if name not in columns:
        raise _refusal(f"there is no column {name!r:.100}. The columns are {', '.join(columns)}")
    values = value if isinstance(value, list) else [value]
    if len(values) > MAX_VALUES or not all(isinstance(v, str | int | float) for v in values):
        raise _refusal(f"{key!r:.100} takes a text, a number, a boolean or a list of up to {MAX_VALUES}")
    if operator in ("", "=", "NOT", "!="):
        test = _equals(name, columns[name], values)
    elif operator.endswith("LIKE"):
        if not columns[name].text or not 0 < len(values) <= 50 or not all(type(v) is str for v in values):
            raise _refusal(f"{key!r:.100} takes a text, on a column of texts")
        # As on Databricks, LIKE matches whole words between white space, and has no wildcards.
        words = "|".join(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text[:1000]) for text in values)
        pattern = _quoted(rf"(^|\s)({words})(\s|$)")
        test = f"regexp_like({columns[name].text}, {pattern})"
    else:
        column = columns[name].text if isinstance(value, str) else columns[name].number
        if column is None or isinstance(value, list | bool):
            raise _refusal(f"{key!r:.100} cannot be compared with {value!r:.100}")
        test = f"{column} {operator} {_literal(value)}"
    return f"(({test}) IS NOT TRUE)" if operator.startswith(("NOT", "!")) else f"({test})"


def _equals(name: str, column: Stored, values: list[Any]) -> str:
    if not values:
        return "false"
    if column.is_field:
        return f"array_has_any(tags, [{', '.join(str(tag(name, value)) for value in values)}])"
    if column.text:
        # A row's id may be a number in its file, but ids are kept as text.
        return f"{column.text} IN ({', '.join(_quoted(str(value)) for value in values)})"
    if not all(type(value) is int and abs(value) < 1 << 63 for value in values):
        raise _refusal(f"{name!r} holds whole numbers")
    return f"{column.number} IN ({', '.join(map(str, values))})"


def _literal(value: str | float) -> str:
    if isinstance(value, str):
        return _quoted(value)
    if abs(value) > 1e300 or math.isnan(value):
        raise _refusal("a number is too large")
    return f"CAST('{float(value)!r}' AS DOUBLE)"


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _refusal(cause: str) -> RoadsteadError:
    return bad_request(f"In the filters, {cause}.", "filters")
