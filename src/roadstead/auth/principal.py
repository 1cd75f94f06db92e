"""Someone who has shown a token, and what they may do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.levels import Level, ResourceType


class Guarded(Protocol):
    """An endpoint or another resource."""

    @property
    def resource_type(self) -> ResourceType: ...
    @property
    def id(self) -> str: ...
    @property
    def name(self) -> str: ...


class Kind(StrEnum):
    USER = "user"
    GROUP = "group"
    GUEST = "guest"
    # An agent, as its version's service principal or for the caller of one turn. Neither is ever stored.
    SERVICE = "service"
    DELEGATE = "delegate"


@dataclass(frozen=True, slots=True)
class Proof:
    """What a user's standing rests on."""

    # When the secret that they showed stops working.
    expires_at: int | None = None
    # The stored token that they showed, or that their session was made with.
    token_id: str | None = None
    # The latest end of a token that they make for themselves, so that no one can prolong their own access.
    horizon: int | None = None
    # The OAuth client whose access token they showed.
    client_id: str | None = None

    @property
    def credential_id(self) -> str | None:
        return self.token_id or self.client_id


@dataclass(frozen=True)
class Principal:
    id: str
    name: str
    is_admin: bool
    # By resource type and id, with those of its groups.
    grants: Mapping[tuple[str, str], Level]
    kind: Kind = Kind.USER
    groups: frozenset[str] = frozenset()
    # What it showed, so that an agent acting for it stops when that is revoked. Held in memory only.
    token: str | None = field(default=None, repr=False, compare=False)
    proof: Proof = field(default=Proof(), compare=False)

    @property
    def reader_names(self) -> frozenset[str]:
        """The names under which a restricted document may be opened to it."""
        return self.groups | {self.name}

    def level_on(self, resource: Guarded) -> Level | None:
        return Level.CAN_MANAGE if self.is_admin else self.grants.get((resource.resource_type, resource.id))

    def can(self, level: Level, resource: Guarded) -> bool:
        held = self.level_on(resource)
        return held is not None and held.includes(level)

    def require(self, level: Level, resource: Guarded) -> None:
        if not self.can(level, resource):
            raise RoadsteadError(Code.PERMISSION_DENIED, self.refusal(level, resource))

    def refusal(self, level: Level, resource: Guarded) -> str:
        is_endpoint = resource.resource_type is ResourceType.ENDPOINT
        name = resource.name if is_endpoint else f"{resource.resource_type}:{resource.name}"
        return (
            f"{self.name} needs {level} on the {resource.resource_type} {resource.name}. "
            f"Whoever manages it can run: roadstead grant {name} {self.name} {level}"
        )

    def require_user(self) -> None:
        if self.kind is not Kind.USER:
            raise RoadsteadError(
                Code.PERMISSION_DENIED, f"Only a user may do this, and {self.name} is a {self.kind}."
            )

    def require_admin(self) -> None:
        if not self.is_admin:
            raise RoadsteadError(
                Code.PERMISSION_DENIED, f"Only an admin may do this, and {self.name} is not one."
            )
