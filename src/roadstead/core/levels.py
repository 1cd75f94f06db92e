"""What a principal may do with what. Each level includes those before it."""

from enum import StrEnum


class ResourceType(StrEnum):
    ENDPOINT = "endpoint"
    INDEX = "index"
    CONNECTION = "connection"


class Level(StrEnum):
    CAN_VIEW = "CAN_VIEW"
    CAN_QUERY = "CAN_QUERY"
    CAN_REVIEW = "CAN_REVIEW"
    CAN_MANAGE = "CAN_MANAGE"

    def includes(self, other: "Level") -> bool:
        return _RANKS[self] >= _RANKS[other]


_RANKS = {level: rank for rank, level in enumerate(Level)}
