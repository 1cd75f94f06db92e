"""Says who holds a token, and what they hold.

Answers are cached, because every turn asks. A change made through `change` empties the cache at once, and waits
until other nodes' answers are too old to use. Only the event loop touches the cache.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from sqlalchemy import Connection

from roadstead.auth import accounts, credentials
from roadstead.auth.credentials import digest_of, new_token
from roadstead.auth.principal import Principal
from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.ids import now_ms
from roadstead.store.database import Database
from roadstead.store.freshness import TRUSTED_SECONDS, reach_all_nodes, write_alone
from roadstead.store.identity_tables import ADMIN

__all__ = ["ADMIN", "Directory", "new_token"]

T = TypeVar("T")
Lookup = Callable[[], Awaitable[Principal | None]]

_ONE_NODES_SECONDS = 1.0
_CACHE_SIZE = 10_000


class _Cache:
    def __init__(self, database: Database) -> None:
        self._seconds = _ONE_NODES_SECONDS if database.is_sqlite else TRUSTED_SECONDS
        self._answers: dict[str, tuple[Principal, float]] = {}
        self._lookups: dict[str, tuple[asyncio.Task[Principal | None], float]] = {}

    def fresh(self, key: str) -> Principal | None:
        answer = self._answers.get(key)
        return answer[0] if answer and time.monotonic() < answer[1] else None

    async def look_up(self, key: str, lookup: Lookup) -> Principal | None:
        """Calls that arrive together share one look-up."""
        while (under_way := self._lookups.get(key)) and under_way[1] < time.monotonic():
            # It may have read before a change that has since been answered.
            await asyncio.wait([under_way[0]])
        if key not in self._lookups:
            fresh_until = time.monotonic() + self._seconds
            self._lookups[key] = asyncio.create_task(self._fill(key, lookup, fresh_until)), fresh_until
        return await asyncio.shield(self._lookups[key][0])

    async def _fill(self, key: str, lookup: Lookup, fresh_until: float) -> Principal | None:
        try:
            principal = await lookup()
        finally:
            del self._lookups[key]
        if principal is not None:
            if (end := principal.proof.expires_at) is not None:
                fresh_until = min(fresh_until, time.monotonic() + (end - now_ms() - 1) / 1000)
            if len(self._answers) >= _CACHE_SIZE:
                self._answers.clear()
            self._answers[key] = (principal, fresh_until)
        return principal


class Directory:
    def __init__(self, database: Database) -> None:
        # Tokens that are not stored, by their first four characters, and who knows their holder.
        self.issuers: dict[str, Callable[[str], Awaitable[Principal]]] = {}
        # Knows the holder of an OIDC provider's token, where a provider is set up.
        self.jwt_holder: Callable[[str], Awaitable[Principal | None]] | None = None
        self.database = database
        self._cache = _Cache(database)

    async def authenticate(self, token: str | None) -> Principal:
        if not token:
            raise RoadsteadError(
                Code.UNAUTHENTICATED, "Send a token in the header `Authorization: Bearer TOKEN`."
            )
        if issuer := self.issuers.get(token[:4]):
            return await issuer(token)
        digest, cache = digest_of(token), self._cache
        principal = cache.fresh(digest) or await cache.look_up(digest, lambda: self._holder(token, digest))
        if principal is None:
            raise RoadsteadError(
                Code.UNAUTHENTICATED, "The token is wrong, expired or revoked, or its user is disabled."
            )
        return principal

    async def user_named(self, name: str) -> Principal | None:
        """What a user holds now, or None if they are disabled. Cached, since every call of an agent asks."""

        def read(connection: Connection) -> Principal | None:
            account = accounts.find(connection, name)
            return accounts.active_user(connection, account.id) if account else None

        key, cache = f"user {name}", self._cache
        return cache.fresh(key) or await cache.look_up(key, lambda: self.database.read(read))

    async def set_admin_token(self, token: str) -> None:
        """Replaces the one that the server started with last time."""
        await self.change(lambda connection: credentials.set_servers_token(connection, token))

    async def change(self, change: Callable[[Connection], T]) -> T:
        """Every write that alters who is who, or who may do what, goes through here."""
        try:
            return await write_alone(self.database, change)
        finally:
            # A new one, so that a look-up already under way fills the old one.
            self._cache = _Cache(self.database)
            await reach_all_nodes(self.database)

    async def _holder(self, token: str, digest: str) -> Principal | None:
        principal = await self.database.read(lambda connection: credentials.holder(connection, digest))
        if principal is None and self.jwt_holder and token.count(".") == 2:
            principal = await self.jwt_holder(token)
        return principal and replace(principal, token=token)
