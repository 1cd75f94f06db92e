"""Tokens and OAuth clients. A secret is shown once, in the answer that makes it."""

from dataclasses import asdict, dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from roadstead.auth import accounts, credentials, revoking
from roadstead.auth.credentials import OAuthClient, Token
from roadstead.auth.principal import Kind, Principal
from roadstead.auth.revoking import Choice, CredentialKind, Revocation
from roadstead.core.errors import bad_request
from roadstead.core.ids import now_ms
from roadstead.server.auditing import describe
from roadstead.server.dependencies import AdminInPerson, Parts, Person
from roadstead.serving.services import Services
from roadstead.store.identity_tables import SERVERS_TOKEN

router = APIRouter(prefix="/api/v1", tags=["access"])

Comment = Annotated[str, Field(max_length=200, pattern=r"^[^\x00-\x1f]*$")]
MadeWithIt = Annotated[
    Choice | None,
    Query(
        description="What becomes of the tokens and clients that were made with it. Left out, they are revoked; "
        "but the call is refused if they are other users', or if the caller uses it or one of them."
    ),
]
Keep = Annotated[
    list[str] | None, Query(description="The ids of those that stay, while the rest are revoked.")
]
_TEN_YEARS = 3653 * 86_400


class TokenRequest(BaseModel):
    # A misspelt lifetime must not give a token that never ends.
    model_config = ConfigDict(extra="forbid")

    user: str | None = None
    comment: Comment = ""
    lifetime_seconds: Annotated[int, Field(gt=0, le=_TEN_YEARS)] | None = None


class ClientRequest(BaseModel):
    user: str
    comment: Comment = ""


@dataclass(frozen=True, slots=True)
class NewToken(Token):
    token: str


@dataclass(frozen=True, slots=True)
class NewOAuthClient(OAuthClient):
    client_secret: str


@router.post("/tokens")
async def create_token(body: TokenRequest, request: Request, caller: Person, services: Parts) -> NewToken:
    """For the caller. An admin may name another user, who is made if new."""
    name = caller.name if body.user is None else body.user
    if name != caller.name:
        caller.require_admin()
    if body.comment == SERVERS_TOKEN:
        raise bad_request("That comment marks the token that the server starts with.", "comment")
    secret, expires_at = credentials.new_token(), _end(caller, body.lifetime_seconds)

    def add(connection: Connection) -> Token:
        user = accounts.ensure(connection, name, Kind.USER)
        return credentials.add_token(connection, user, secret, body.comment, caller.proof, expires_at)

    token = await services.directory.change(add)
    describe(request, "create token", name, id=token.id, expires_at=expires_at)
    return NewToken(**asdict(token), token=secret)


@router.get("/tokens")
async def list_tokens(caller: Person, services: Parts) -> list[Token]:
    """The caller's tokens that still work. An admin gets everyone's."""
    owner = None if caller.is_admin else caller
    return await services.database.read(lambda connection: credentials.list_tokens(connection, owner))


@router.delete("/tokens/{token_id}")
async def revoke_token(
    token_id: str,
    request: Request,
    caller: Person,
    services: Parts,
    made_with_it: MadeWithIt = None,
    keep: Keep = None,
) -> Revocation:
    return await _revoke("token", token_id, made_with_it, keep, request, caller, services)


@router.post("/oauth-clients")
async def create_client(
    body: ClientRequest, request: Request, caller: AdminInPerson, services: Parts
) -> NewOAuthClient:
    """A client id and secret that act as a user, who is made if new."""
    secret = credentials.new_token()
    client = await services.directory.change(
        lambda c: credentials.add_client(
            c, accounts.ensure(c, body.user, Kind.USER), secret, body.comment, caller.proof
        )
    )
    describe(request, "create client", client.user, client_id=client.client_id)
    return NewOAuthClient(**asdict(client), client_secret=secret)


@router.get("/oauth-clients")
async def list_clients(_: AdminInPerson, services: Parts) -> list[OAuthClient]:
    return await services.database.read(credentials.list_clients)


@router.delete("/oauth-clients/{client_id}")
async def revoke_client(
    client_id: str,
    request: Request,
    caller: AdminInPerson,
    services: Parts,
    made_with_it: MadeWithIt = None,
    keep: Keep = None,
) -> Revocation:
    return await _revoke("client", client_id, made_with_it, keep, request, caller, services)


async def _revoke(
    kind: CredentialKind,
    target_id: str,
    choice: Choice | None,
    keep: list[str] | None,
    request: Request,
    caller: Principal,
    services: Services,
) -> Revocation:
    done = await services.directory.change(
        lambda c: revoking.revoke(c, kind, target_id, caller, choice, keep or ())
    )
    also_revoked, kept = ([one.id for one in some] for some in (done.also_revoked, done.kept))
    describe(request, f"revoke {kind}", done.user, id=done.id, also_revoked=also_revoked, kept=kept)
    return done


def _end(caller: Principal, lifetime_seconds: int | None) -> int | None:
    wanted = lifetime_seconds and now_ms() + lifetime_seconds * 1000
    horizon = None if caller.is_admin else caller.proof.horizon
    return min(filter(None, (wanted, horizon)), default=None)
