"""Secrets that prove who a user is: tokens, OAuth clients, and the short-lived passes made from them.

Each is 256 random bits, and only its digest is stored.
"""

import hashlib
import hmac
import secrets
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, delete, insert, or_, select, update

from roadstead.auth import accounts
from roadstead.auth.accounts import Account
from roadstead.auth.principal import Kind, Principal, Proof
from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.ids import new_id, now_ms
from roadstead.store.identity_tables import ADMIN, SERVERS_TOKEN, oauth_clients, passes
from roadstead.store.tables import principals, tokens

# The provider is not asked again while such a token lives, so it must not live for ever.
OIDC_TOKEN_MS = 30 * 86_400_000


class PassKind(StrEnum):
    SESSION = "session"
    LINK = "link"
    ACCESS = "access"


PASS_SECONDS = {PassKind.SESSION: 12 * 3600, PassKind.LINK: 15 * 60, PassKind.ACCESS: 3600}


@dataclass(frozen=True, slots=True)
class Token:
    id: str
    user: str
    comment: str
    created_at: int
    expires_at: int | None
    made_with: str | None


@dataclass(frozen=True, slots=True)
class OAuthClient:
    client_id: str
    user: str
    comment: str
    created_at: int
    made_with: str | None


def new_token() -> str:
    return "rst_" + secrets.token_urlsafe(32)


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def holder(connection: Connection, digest: str) -> Principal | None:
    """Who has the token, session or access token with this digest, if it still works."""
    if token := _live_token(connection, digest=digest):
        return _user(connection, token.principal_id, Proof(token.expires_at, token.id, token.expires_at))
    query = select(passes).filter_by(digest=digest).where(passes.c.kind != PassKind.LINK)
    return _pass_holder(connection, connection.execute(query).first())


def add_token(
    connection: Connection,
    user: Account,
    secret: str,
    comment: str,
    maker: Proof,
    expires_at: int | None = None,
) -> Token:
    token = Token(new_id(), user.name, comment, now_ms(), expires_at, _maker_id(connection, maker))
    connection.execute(
        insert(tokens).values(**_row(token, secret), id=token.id, principal_id=user.id, expires_at=expires_at)
    )
    return token


def set_servers_token(connection: Connection, secret: str) -> None:
    """An earlier one keeps its row, so that what was made with it can still be revoked together."""
    admin, digest = accounts.ensure(connection, ADMIN, Kind.USER, is_admin=True), digest_of(secret)
    is_servers = (tokens.c.principal_id == admin.id) & (tokens.c.comment == SERVERS_TOKEN)
    is_this = tokens.c.digest == digest
    connection.execute(update(tokens).where(is_servers, ~is_this, _is_live()).values(revoked_at=now_ms()))
    # An unchanged token keeps its sessions.
    if not connection.execute(update(tokens).where(is_servers, is_this).values(revoked_at=None)).rowcount:
        connection.execute(delete(tokens).where(is_this))
        add_token(connection, admin, secret, SERVERS_TOKEN, Proof())


def list_tokens(connection: Connection, user: Principal | None) -> list[Token]:
    query = select(tokens, principals.c.name).join(principals).where(_is_live()).order_by(tokens.c.id)
    rows = connection.execute(query.where(principals.c.id == user.id) if user else query)
    return [
        Token(row.id, row.name, row.comment, row.created_at, row.expires_at, row.made_with) for row in rows
    ]


def add_client(connection: Connection, user: Account, secret: str, comment: str, maker: Proof) -> OAuthClient:
    client = OAuthClient(new_id(), user.name, comment, now_ms(), _maker_id(connection, maker))
    connection.execute(
        insert(oauth_clients).values(**_row(client, secret), id=client.client_id, user_id=user.id)
    )
    return client


def list_clients(connection: Connection) -> list[OAuthClient]:
    query = select(oauth_clients, principals.c.name).filter_by(revoked_at=None).join(principals)
    rows = connection.execute(query.order_by(oauth_clients.c.id))
    return [OAuthClient(row.id, row.name, row.comment, row.created_at, row.made_with) for row in rows]


def client_holder(connection: Connection, client_id: str, secret: str) -> Principal | None:
    if not client_id.isprintable():
        return None
    client = _live_client(connection, client_id)
    if client is None or not hmac.compare_digest(client.digest, digest_of(secret)):
        return None
    return accounts.active_user(connection, client.user_id)


def add_pass(connection: Connection, kind: PassKind, user: Principal, client_id: str | None = None) -> str:
    """It ends with the client or, if there is one, with the token that the user showed."""
    secret, now = new_token(), now_ms()
    connection.execute(delete(passes).where(passes.c.expires_at < now))
    connection.execute(
        insert(passes).values(
            digest=digest_of(secret),
            kind=kind,
            user_id=user.id,
            token_id=user.proof.token_id,
            client_id=client_id,
            expires_at=now + PASS_SECONDS[kind] * 1000,
        )
    )
    return secret


def link_holder(connection: Connection, code: str) -> Principal | None:
    query = select(passes).filter_by(digest=digest_of(code), kind=PassKind.LINK)
    return _pass_holder(connection, connection.execute(query).first())


def end_pass(connection: Connection, kind: PassKind, secret: str) -> bool:
    """True for exactly one of several callers."""
    return bool(connection.execute(delete(passes).filter_by(digest=digest_of(secret), kind=kind)).rowcount)


def _pass_holder(connection: Connection, row: Any) -> Principal | None:
    if row is None or row.expires_at <= now_ms():
        return None
    if row.token_id:
        if (token := _live_token(connection, id=row.token_id)) is None:
            return None
        proof = Proof(min(row.expires_at, token.expires_at or row.expires_at), token.id, token.expires_at)
    elif row.client_id:
        if _live_client(connection, row.client_id) is None:
            return None
        proof = Proof(row.expires_at, horizon=row.expires_at, client_id=row.client_id)
    else:
        proof = Proof(row.expires_at, horizon=now_ms() + OIDC_TOKEN_MS)
    return _user(connection, row.user_id, proof)


def _user(connection: Connection, user_id: str, proof: Proof) -> Principal | None:
    user = accounts.active_user(connection, user_id)
    return user and replace(user, proof=proof)


def _row(made: Token | OAuthClient, secret: str) -> dict[str, Any]:
    return {
        "digest": digest_of(secret),
        "comment": made.comment,
        "created_at": made.created_at,
        "made_with": made.made_with,
    }


def _maker_id(connection: Connection, maker: Proof) -> str | None:
    """Checked again, since a revocation that came after the request began would miss what the request makes."""
    if (maker.token_id and not _live_token(connection, id=maker.token_id)) or (
        maker.client_id and not _live_client(connection, maker.client_id)
    ):
        raise RoadsteadError(Code.UNAUTHENTICATED, "The token has expired or been revoked.")
    return maker.credential_id


def _live_client(connection: Connection, client_id: str) -> Any:
    return connection.execute(select(oauth_clients).filter_by(id=client_id, revoked_at=None)).first()


def _is_live() -> Any:
    return tokens.c.revoked_at.is_(None) & or_(tokens.c.expires_at.is_(None), tokens.c.expires_at > now_ms())


def _live_token(connection: Connection, **equal: str) -> Any:
    return connection.execute(select(tokens).filter_by(**equal).where(_is_live())).first()
