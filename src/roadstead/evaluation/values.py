"""Turns what a table, a file or a user's function holds into plain JSON values."""

import ast
import dataclasses
import datetime
import hashlib
import json
import math
import warnings
from collections.abc import Mapping
from typing import Any


def plain(value: Any) -> Any:
    """NaN and pandas' other marks for a missing value become None."""
    if isinstance(value, str):
        return (
            str(value)
            if value.isascii()
            else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        )
    if value is None or isinstance(value, bool | int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(inner) for inner in value]
    return _plain_object(value)


def _plain_object(value: Any) -> Any:
    kind = type(value).__name__
    if kind in ("NAType", "NaTType"):
        return None
    if kind == "DataFrame":
        return plain(value.to_dict("records"))
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat().removesuffix("T00:00:00")
    for method in ("model_dump", "tolist", "to_dict"):
        if hasattr(value, method):
            return plain(getattr(value, method)())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return plain(dataclasses.asdict(value))
    return str(value)


def unpacked(value: Any) -> Any:
    """The list or object that a cell spells as JSON, or as pandas writes one. Other values are unchanged."""
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return value
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                parsed = parse(value.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        return plain(parsed) if isinstance(parsed, list | dict) else value
    return value


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:2000]
