"""The tokens that `roadstead check --as-me` lends: those that the agent would hold if its author deployed it.

Nothing is stored. Each is its own terms, sealed, so any node takes it; and it ends with the token that asked for it.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from fastapi import APIRouter, FastAPI, Request
from pydantic import BaseModel, Field

from roadstead.auth.delegated import Delegate, ServicePrincipal
from roadstead.auth.principal import Kind, Principal
from roadstead.core.access import Access
from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.core.ids import now_ms
from roadstead.server.auditing import describe
from roadstead.server.dependencies import Parts, Person
from roadstead.serving.services import Services

_PREFIX = "rsk_"
_LONGEST_SECONDS = 3600
# It must fit in a header.
_LONGEST_TERMS = 10_000


class CheckTokenRequest(BaseModel, extra="forbid"):
    access: Access
    lifetime_seconds: int = Field(gt=0, description="An hour at most is given.")


class CheckTokens(BaseModel):
    service_token: str
    # For an agent that acts for its callers.
    callers_token: str | None


class _Terms(BaseModel):
    lenders_token: str
    access: Access
    is_callers: bool
    expires_at: int


@asynccontextmanager
async def _issuing(app: FastAPI) -> AsyncIterator[None]:
    app.state.services.directory.issuers[_PREFIX] = partial(_holder, app.state.services)
    yield


router = APIRouter(prefix="/api/v1", tags=["access"], lifespan=_issuing)


@router.post("/check-tokens")
async def lend_check_tokens(
    body: CheckTokenRequest, request: Request, caller: Person, services: Parts
) -> CheckTokens:
    """They only query, and only what the agent declares and the caller may query."""
    if len(body.access.model_dump_json()) > _LONGEST_TERMS:
        raise bad_request(f"The declared resources take more than {_LONGEST_TERMS:,} characters.", "access")
    expires_at = now_ms() + min(body.lifetime_seconds, _LONGEST_SECONDS) * 1000

    def token(*, is_callers: bool) -> str:
        terms = _Terms(
            lenders_token=caller.token or "", access=body.access, is_callers=is_callers, expires_at=expires_at
        )
        return _PREFIX + services.vault.seal(terms.model_dump_json())

    describe(request, "lend check tokens", caller.name, expires_at=expires_at)
    callers_token = None if body.access.scopes is None else token(is_callers=True)
    return CheckTokens(service_token=token(is_callers=False), callers_token=callers_token)


async def _holder(services: Services, token: str) -> Principal:
    try:
        terms = _Terms.model_validate_json(services.vault.unseal(token.removeprefix(_PREFIX)))
    except (RoadsteadError, ValueError):
        terms = None
    if terms is None or terms.expires_at <= now_ms():
        raise RoadsteadError(Code.UNAUTHENTICATED, "This token was for one check, which has ended.")
    user = await services.directory.authenticate(terms.lenders_token)
    user.require_user()
    if terms.is_callers:
        return Delegate.of(user, "", terms.access, token)
    return ServicePrincipal(
        id=f"service:check:{user.id}",
        name=f"service:check:{user.name}",
        is_admin=False,
        grants={},
        kind=Kind.SERVICE,
        token=token,
        version_id="",
        access=terms.access,
        deployer_name=user.name,
        deployer=user,
    )
