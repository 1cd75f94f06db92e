"""What a list of turns can be narrowed by: as SQL, which decides, and as facts, which the index knows."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, exists, func

from roadstead.store.blocks import of_endpoint
from roadstead.store.periods import TEST_ORIGINS
from roadstead.store.review_tables import assessments
from roadstead.store.tables import turn_bodies, turns

Outcome = Literal["ok", "error", "cancelled"]
Rating = Literal["positive", "negative"]

CANCELLED = 499
SEARCHED = turn_bodies.c["question", "answer", "error"]
_EQUAL = (
    "endpoint_id",
    "version_id",
    "origin",
    "conversation_id",
    "parent_id",
    "client_request_id",
    "status_code",
)
# A chain of responses is named after its first turn, which could not know that it would be continued.
_COLUMNS: dict[str, ColumnElement[Any]] = {name: turns.c[name] for name in _EQUAL} | {
    "conversation_id": func.coalesce(turns.c.conversation_id, turns.c.id)
}
FACT_COLUMNS = (*_COLUMNS.values(), turns.c.requester, turns.c.user_id)
_OUTCOMES: dict[Outcome, ColumnElement[bool]] = {
    "ok": turns.c.status_code < 400,
    "error": (turns.c.status_code >= 400) & (turns.c.status_code != CANCELLED),
    "cancelled": turns.c.status_code == CANCELLED,
}


@dataclass(frozen=True, slots=True, kw_only=True)
class TurnFilter:
    endpoint_id: str | None = None
    version_id: str | None = None
    origin: str | None = None
    with_tests: bool = True
    conversation_id: str | None = None
    parent_id: str | None = None
    client_request_id: str | None = None
    status_code: int | None = None
    outcome: Outcome | None = None
    # The authenticated caller, or the label that a caller gave its own user.
    user: str | None = None
    rating: Rating | None = None
    # Of when a turn started: from `since`, and before `until`.
    since: int = 0
    until: int = 2**62
    search: str = ""

    def terms(self) -> list[str]:
        """Words and "quoted phrases", all of which a turn must contain."""
        return [phrase or word for phrase, word in re.findall(r'"([^"]+)"|(\S+)', folded(self.search))]

    def facts(self) -> list[str]:
        """Those likely to be rare come first."""
        names = ("user", "outcome", *reversed(_EQUAL))
        return [f"{name}={value}" for name in names if (value := getattr(self, name)) is not None]

    def conditions(self) -> list[ColumnElement[bool]]:
        """All but the search. None of them can use an index of `turns`: the caller names the rows to try."""
        wanted: list[ColumnElement[bool]] = [(turns.c.started_at + 0).between(self.since, self.until - 1)]
        for name in _EQUAL:
            if (value := getattr(self, name)) is not None:
                wanted.append(of_endpoint(value) if name == "endpoint_id" else _COLUMNS[name] == value)
        if not self.with_tests:
            wanted.append(turns.c.origin.not_in(TEST_ORIGINS))
        if self.outcome:
            wanted.append(_OUTCOMES[self.outcome])
        if self.user is not None:
            wanted.append((turns.c.requester == self.user) | (turns.c.user_id == self.user))
        if self.rating:
            rated = (assessments.c.turn_id == turns.c.id) & assessments.c.is_current
            wanted.append(exists().where(rated, assessments.c.rating == self.rating))
        return wanted


def facts_of(*values: Any) -> list[str]:
    """From a row of FACT_COLUMNS."""
    status_code = values[_EQUAL.index("status_code")]
    named = zip((*_EQUAL, "user", "user", "outcome"), (*values, outcome_of(status_code)), strict=True)
    return [f"{name}={value}" for name, value in named if value is not None]


def outcome_of(status_code: int) -> Outcome:
    return "ok" if status_code < 400 else "cancelled" if status_code == CANCELLED else "error"


def searched_text(texts: Iterable[str | None]) -> str:
    """From a row of SEARCHED. No search holds a NUL, so no phrase matches across two texts."""
    return "\0".join(filter(None, texts))


def folded(words: str) -> str:
    """What search compares: case, and the width of Latin letters and kana, make no difference."""
    return unicodedata.normalize("NFKC", words).casefold()
