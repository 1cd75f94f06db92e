"""How fast people without an account may act. Each node counts for itself, on its event loop."""

import time
from collections import Counter

from pydantic import PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from roadstead.auth.principal import Principal
from roadstead.core.errors import Code, RoadsteadError
from roadstead.review.links import Guest

# Anyone with the link can enter under many names, so all of its guests together have a limit too.
_GUESTS_AT_FULL_SPEED = 6


class PerMinute(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ROADSTEAD_REVIEW_", env_ignore_empty=True, frozen=True)

    entries_per_minute: PositiveInt = 60
    messages_per_minute: PositiveInt = 20
    ratings_per_minute: PositiveInt = 120


class Limits:
    def __init__(self, allowed: PerMinute) -> None:
        self._allowed = allowed
        self._counts: Counter[tuple[str, str]] = Counter()
        self._minute_ends = 0.0

    def enter(self, key: str) -> None:
        self._take("attempts to enter", {key: self._allowed.entries_per_minute})

    def chat(self, caller: Principal) -> None:
        self._take_for_guest("messages", caller, self._allowed.messages_per_minute)

    def rate(self, caller: Principal) -> None:
        self._take_for_guest("ratings", caller, self._allowed.ratings_per_minute)

    def _take_for_guest(self, what: str, caller: Principal, limit: int) -> None:
        if isinstance(caller, Guest):
            self._take(what, {caller.name: limit, caller.endpoint_id: limit * _GUESTS_AT_FULL_SPEED})

    def _take(self, what: str, limits: dict[str, int]) -> None:
        if (now := time.monotonic()) >= self._minute_ends:
            self._counts.clear()
            self._minute_ends = now + 60
        if any(self._counts[what, key] >= limit for key, limit in limits.items()):
            raise RoadsteadError(Code.REQUEST_LIMIT_EXCEEDED, f"Too many {what}. Try again in a minute.")
        self._counts.update((what, key) for key in limits)
