"""Users, their tokens and their grants.

Answers are cached, because every turn asks. A change made here empties the cache at once.
"""

import hashlib
import re
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, TypeVar

from sqlalchemy import Connection, delete, insert, or_, select

from roadstead.auth.principal import Principal
from roadstead.core.errors import Code, RoadsteadError, bad_request, not_found
from roadstead.core.ids import new_id, now_ms
from roadstead.core.levels import Level, ResourceType
from roadstead.store.database import Database
from roadstead.store.tables import grants, principals, tokens

T = TypeVar("T")

ADMIN = "admin"
_CACHE_SECONDS = 2.0
_USER_NAME = re.compile(r"\w[\w.@+-]{0,199}")
_FIRST_TOKEN = "the server's admin token"


def new_token() -> str:
    return "rst_" + secrets.token_urlsafe(32)


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


class Directory:
    def __init__(self, database: Database) -> None:
        # Tokens that are not stored, by their first four characters, and who knows their holder.
        self.issuers: dict[str, Callable[[str], Awaitable[Principal]]] = {}
        self._database = database
        self._cache: dict[str, tuple[Principal, float]] = {}

    async def authenticate(self, token: str | None) -> Principal:
        if not token:
            raise RoadsteadError(
                Code.UNAUTHENTICATED, "Send a token in the header `Authorization: Bearer TOKEN`."
            )
        if issuer := self.issuers.get(token[:4]):
            return await issuer(token)
        digest, cache = _digest(token), self._cache
        principal, fresh_until = cache.get(digest, (None, 0.0))
        if principal is None or time.monotonic() > fresh_until:
            principal = await self._database.read(lambda connection: _holder(connection, digest))
            if principal is None:
                cache.pop(digest, None)
                raise RoadsteadError(Code.UNAUTHENTICATED, "The token is wrong, expired or revoked.")
            principal = replace(principal, token=token)
            cache[digest] = (principal, time.monotonic() + _CACHE_SECONDS)
        return principal

    async def user_named(self, name: str) -> Principal | None:
        """What a user holds now. Asked on every call that an agent makes, so it is cached like a token."""
        key, cache = f"user {name}", self._cache
        principal, fresh_until = cache.get(key, (None, 0.0))
        if principal is None or time.monotonic() > fresh_until:
            named = select(principals).where(principals.c.name == name)
            principal = await self._database.read(lambda c: _with_grants(c, c.execute(named).first()))
            if principal is not None:
                cache[key] = (principal, time.monotonic() + _CACHE_SECONDS)
        return principal

    async def set_admin_token(self, token: str) -> None:
        """Replaces the one that the server started with last time."""

        def put(connection: Connection) -> None:
            admin_id = _user_id(connection, ADMIN) or _add_user(connection, ADMIN, is_admin=True)
            earlier = (tokens.c.principal_id == admin_id) & (tokens.c.comment == _FIRST_TOKEN)
            connection.execute(delete(tokens).where(earlier | (tokens.c.digest == _digest(token))))
            _add_token(connection, admin_id, token, _FIRST_TOKEN)

        await self._change(put)

    async def create_token(self, user: str) -> str:
        if not _USER_NAME.fullmatch(user):
            raise bad_request("A user's name has up to 200 letters, digits and the signs . @ + - _", "user")
        token = new_token()
        await self._change(lambda c: _add_token(c, _user_id(c, user) or _add_user(c, user), token, ""))
        return token

    async def grant(self, endpoint_id: str, user: str, level: Level) -> None:
        def put(connection: Connection) -> None:
            if (user_id := _user_id(connection, user)) is None:
                raise not_found(f"There is no user {user[:200]!r}. `roadstead token create` makes one.")
            key = {
                "resource_type": ResourceType.ENDPOINT,
                "resource_id": endpoint_id,
                "principal_id": user_id,
            }
            connection.execute(delete(grants).filter_by(**key))
            connection.execute(insert(grants).values(**key, level=level))

        await self._change(put)

    async def _change(self, change: Callable[[Connection], T]) -> T:
        try:
            return await self._database.write(change)
        finally:
            # A new dictionary, so that a look-up already under way fills the old one.
            self._cache = {}


def _holder(connection: Connection, digest: str) -> Principal | None:
    is_valid = tokens.c.revoked_at.is_(None) & or_(
        tokens.c.expires_at.is_(None), tokens.c.expires_at > now_ms()
    )
    user = connection.execute(
        select(principals).join(tokens).where(tokens.c.digest == digest, is_valid)
    ).first()
    return _with_grants(connection, user)


def _with_grants(connection: Connection, user: Any) -> Principal | None:
    if user is None:
        return None
    held = connection.execute(select(grants).where(grants.c.principal_id == user.id))
    levels = {(grant.resource_type, grant.resource_id): Level(grant.level) for grant in held}
    return Principal(user.id, user.name, user.is_admin, levels)


def _user_id(connection: Connection, name: str) -> str | None:
    return connection.execute(select(principals.c.id).where(principals.c.name == name)).scalar_one_or_none()


def _add_user(connection: Connection, name: str, *, is_admin: bool = False) -> str:
    user_id = new_id()
    connection.execute(
        insert(principals).values(id=user_id, name=name, kind="user", is_admin=is_admin, created_at=now_ms())
    )
    return user_id


def _add_token(connection: Connection, principal_id: str, token: str, comment: str) -> None:
    connection.execute(
        insert(tokens).values(
            id=new_id(),
            principal_id=principal_id,
            digest=_digest(token),
            comment=comment,
            created_at=now_ms(),
        )
    )
