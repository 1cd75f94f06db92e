"""What a version is asked to be. Clients send it, the database keeps it, and the runtime makes it so."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from roadstead.core.errors import bad_request

MAX_WORKERS = 64
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,62}")


class VersionSpec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    # A deployed version runs from a bundle. One that is named on `serve` runs in place, from `path`.
    bundle: str | None = None
    path: str | None = None
    # What `path` held when this version was made.
    fingerprint: str | None = None
    model_name: str | None = None
    model_version: str | None = None
    # The values are encrypted once the spec is stored.
    env: dict[str, str] = {}
    workers: Annotated[int, Field(ge=1, le=MAX_WORKERS)] = 1
    max_workers: Annotated[int, Field(ge=1, le=MAX_WORKERS)] | None = None
    scale_to_zero: bool = False
    # The share that it takes from the others once it is ready.
    traffic: Annotated[int, Field(ge=0, le=100)] = 100
    # Kept for clients that read them back, such as Databricks' `workload_size`.
    notes: dict[str, Any] = {}


def checked_name(name: str, of: str) -> str:
    if not _NAME.fullmatch(name):
        raise bad_request(
            f"{name[:80]!r} cannot name {of}. Use up to 63 letters, digits, dashes, dots and underscores.",
            "name",
        )
    return name


def name_from(text: str) -> str:
    """The nearest valid name to a file's or a model's."""
    return re.sub(r"[^A-Za-z0-9_.-]", "_", text).lstrip(".-")[:63] or "agent"
