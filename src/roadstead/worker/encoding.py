"""Whatever an agent returns, as valid JSON."""

import base64
import dataclasses
import datetime
import enum
import json
import math
from typing import Any

import pydantic
import pydantic_core

from roadstead.worker import mlflow_private

_MAX_DEPTH = 220


def to_json(value: Any) -> bytes:
    try:
        return pydantic_core.to_json(value, exclude_none=True, inf_nan_mode="null", fallback=_simplified)
    except (TypeError, ValueError):
        return json.dumps(plain(value), ensure_ascii=False).encode()


def attribute_json(value: Any) -> str:
    """For spans. Unlike pydantic's encoder, this never reads from an iterator that the agent has yet to use."""
    try:
        return _encode_attribute(value)
    except Exception:
        return _encode_attribute(plain(value))


def as_dict(value: Any) -> dict[str, Any]:
    if isinstance(value, pydantic.BaseModel):
        return value.model_dump(exclude_none=True, warnings=False)
    fields = value if isinstance(value, dict) else _simplified(value)
    if not isinstance(fields, dict):
        raise TypeError(f"expected an object or a dict from the agent, got {type(value).__name__}")
    return fields


def plain(value: Any, parents: tuple[int, ...] = ()) -> Any:
    """The slow way, for values that the encoders refuse: NaN, half characters, odd keys and cycles."""
    if isinstance(value, str):
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int):
        return value
    if id(value) in parents or len(parents) > _MAX_DEPTH:
        return f"<{type(value).__name__} that holds itself or is nested too deeply>"
    parents = (*parents, id(value))
    if isinstance(value, dict):
        return {plain(str(key)): plain(entry, parents) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry, parents) for entry in value]
    return plain(_simplified(value), parents)


def _simplified(value: Any) -> Any:
    try:
        match value:
            case pydantic.BaseModel():
                return as_dict(value)
            case bytes() | bytearray():
                return _bytes_as_text(bytes(value))
            case datetime.date() | datetime.time():
                return value.isoformat()
            case enum.Enum():
                return value.value
            case set() | frozenset():
                return list(value)
            case _ if dataclasses.is_dataclass(value) and not isinstance(value, type):
                return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            case _ if hasattr(type(value), "tolist"):
                return value.tolist()
            case _ if type(value).__name__ == "DataFrame" and hasattr(value, "iloc"):
                return value.to_dict(orient="records")
        return mlflow_private.describe(value)
    except Exception:
        return f"<{type(value).__name__}>"


def _bytes_as_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return base64.b64encode(data).decode()


_encode_attribute = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_simplified).encode
