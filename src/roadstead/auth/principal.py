"""Someone who has shown a token, and what they may do."""

from collections.abc import Mapping
from dataclasses import dataclass

from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.levels import Level
from roadstead.store.catalog import Endpoint

ENDPOINT = "endpoint"


@dataclass(frozen=True, slots=True)
class Principal:
    id: str
    name: str
    is_admin: bool
    # By resource type and id.
    grants: Mapping[tuple[str, str], Level]

    def level_on(self, endpoint: Endpoint) -> Level | None:
        return Level.CAN_MANAGE if self.is_admin else self.grants.get((ENDPOINT, endpoint.id))

    def can(self, level: Level, endpoint: Endpoint) -> bool:
        held = self.level_on(endpoint)
        return held is not None and held.includes(level)

    def require(self, level: Level, endpoint: Endpoint) -> None:
        if not self.can(level, endpoint):
            raise RoadsteadError(
                Code.PERMISSION_DENIED,
                f"{self.name} needs {level} on {endpoint.name}. "
                f"Whoever manages it can run: roadstead grant {endpoint.name} {self.name} {level}",
            )

    def require_admin(self) -> None:
        if not self.is_admin:
            raise RoadsteadError(
                Code.PERMISSION_DENIED, f"Only an admin may do this, and {self.name} is not one."
            )
