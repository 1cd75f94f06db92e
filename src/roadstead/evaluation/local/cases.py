"""What each local judge is given. `request` is always the text of the user's last message."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Exchange:
    request: str
    response: str


@dataclass(frozen=True)
class CorrectnessCase:
    """The response must give one of the `alternatives`, if there are any, and all of the `facts`."""

    request: str
    response: str
    alternatives: Sequence[str] = ()
    facts: Sequence[str] = ()


@dataclass(frozen=True)
class GroundednessCase:
    request: str
    response: str
    contexts: Sequence[str]


@dataclass(frozen=True)
class ChunkCase:
    request: str
    chunk: str


@dataclass(frozen=True)
class SufficiencyCase:
    """The contexts must hold one of the `alternatives`, if there are any, and all of the `facts`."""

    request: str
    contexts: Sequence[str]
    alternatives: Sequence[str] = ()
    facts: Sequence[str] = ()


@dataclass(frozen=True)
class CitationCase:
    """`passages[n]` is the text that the marker `[n]` in the response points to."""

    response: str
    passages: Mapping[int, str]
    request: str = ""
