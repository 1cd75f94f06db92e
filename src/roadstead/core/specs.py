"""What a version is asked to be. Clients send it, the database keeps it, and the runtime makes it so."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from roadstead.core.access import resource_in_full
from roadstead.core.errors import RoadsteadError, bad_request

MAX_WORKERS = 64
MODEL_STYLE = "Model"
DIGEST = "^[0-9a-f]{64}$"
CONTRACT_FIELDS = ("custom_inputs_schema", "custom_outputs_schema", "example")
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class VersionSpec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    # A deployed version runs from a bundle. One that is named on `serve` runs in place, from `path`.
    bundle: Annotated[str, Field(pattern=DIGEST)] | None = None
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
    # Only kept for Databricks' clients to read back: one worker takes more turns than their largest size.
    workload_size: str | None = None
    # What a bare file cannot declare itself. Each resource is TYPE:NAME.
    resources: list[str] = []
    on_behalf_of: bool = False
    custom_inputs_schema: dict[str, Any] | None = None
    custom_outputs_schema: dict[str, Any] | None = None
    # A request whose answer must meet the outputs schema before the version takes traffic.
    example: dict[str, Any] | None = None
    # A model has this, and no bundle: where its service is, sealed, and its name there.
    upstream: dict[str, Any] | None = None

    @field_validator("resources")
    @classmethod
    def _known_types(cls, resources: list[str]) -> list[str]:
        return [resource_in_full(resource) for resource in resources]

    @field_validator("env")
    @classmethod
    def _usable_variables(cls, env: dict[str, str]) -> dict[str, str]:
        for name, value in env.items():
            if not _VARIABLE.fullmatch(name) or "\0" in value:
                raise ValueError(f"{name[:80]!r} cannot be an environment variable")
            if value.startswith("{{secrets/"):
                raise ValueError(
                    f"{name} names a Databricks secret. Pass its value, which is stored encrypted"
                )
        return env


def invalid_field(error: ValidationError) -> RoadsteadError:
    first = error.errors()[0]
    name = ".".join(map(str, first["loc"]))[:200]
    return bad_request(f"`{name}`: {first['msg'].removeprefix('Value error, '):.300}.", name)


def checked_name(name: str, of: str, longest: int = 63) -> str:
    if len(name) > longest or not _NAME.fullmatch(name):
        advice = f"Use up to {longest} letters, digits, dashes, dots and underscores."
        raise bad_request(f"{name[:80]!r} cannot name {of}. {advice}", "name")
    return name


def name_from(text: str) -> str:
    """The nearest valid name to a file's or a model's."""
    return re.sub(r"[^A-Za-z0-9_.-]", "_", text).lstrip(".-")[:63] or "agent"
