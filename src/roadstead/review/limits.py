"""How fast people without an account may act."""

from pydantic import PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from roadstead.auth.principal import Principal
from roadstead.core.errors import Code, RoadsteadError
from roadstead.review.links import Guest
from roadstead.store.counters import Claim, Counters

# Anyone with the link can enter under many names, so all of its guests together have a limit too.
_GUESTS_AT_FULL_SPEED = 6


class PerMinute(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ROADSTEAD_REVIEW_", env_ignore_empty=True, frozen=True)

    entries_per_minute: PositiveInt = 60
    messages_per_minute: PositiveInt = 20
    ratings_per_minute: PositiveInt = 120


class Limits:
    def __init__(self, allowed: PerMinute, counters: Counters) -> None:
        self._allowed = allowed
        self._counters = counters

    async def enter(self, key: str) -> None:
        await self._take("attempts to enter", {key: self._allowed.entries_per_minute})

    async def chat(self, caller: Principal) -> None:
        await self._take_for_guest("messages", caller, self._allowed.messages_per_minute)

    async def rate(self, caller: Principal) -> None:
        await self._take_for_guest("ratings", caller, self._allowed.ratings_per_minute)

    async def _take_for_guest(self, what: str, caller: Principal, limit: int) -> None:
        if isinstance(caller, Guest):
            await self._take(what, {caller.name: limit, caller.endpoint_id: limit * _GUESTS_AT_FULL_SPEED})

    async def _take(self, what: str, limits: dict[str, int]) -> None:
        if full := await self._counters.take(
            [Claim(f"review {key} {what}", 1, most) for key, most in limits.items()]
        ):
            message = f"Too many {what}. Try again in a minute."
            raise RoadsteadError(Code.REQUEST_LIMIT_EXCEEDED, message, retry_seconds=full.seconds_left)
