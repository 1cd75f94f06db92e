"""Signing a browser in and out: with a token, a one-time link or the OIDC provider."""

import contextlib
import hmac
from collections.abc import AsyncIterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel

from roadstead.auth import login
from roadstead.auth.credentials import PASS_SECONDS, PassKind
from roadstead.auth.oidc_settings import OidcSettings
from roadstead.auth.principal import Kind, Principal
from roadstead.core.errors import Code, RoadsteadError, bad_request, not_found
from roadstead.core.ids import now_ms
from roadstead.core.jsonio import dumps, loads
from roadstead.server import cookies
from roadstead.server.auditing import describe
from roadstead.server.dependencies import Caller, Parts, Person
from roadstead.serving.services import Services

if TYPE_CHECKING:
    from roadstead.auth.oidc import Attempt, Provider

_ATTEMPT_COOKIE = "roadstead_oidc"
_ATTEMPT_PATH = "/api/v1/oidc"
_ATTEMPT_SECONDS = 600
# Only our own pages, so that a sign-in cannot be made to end on another site.
OwnPage = Annotated[str, Query(max_length=1000, pattern=r"^/(app|review)([/?][!-~]*)?$")]


@contextlib.asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    settings, directory = OidcSettings(), app.state.services.directory
    settings.check()
    app.state.oidc = None
    async with contextlib.AsyncExitStack() as stack:
        if settings.issuer:
            from roadstead.auth.oidc import Provider

            provider = Provider(settings, directory)
            stack.push_async_callback(provider.close)
            directory.jwt_holder = provider.holder
            app.state.oidc = provider if settings.client_id else None
        yield


router = APIRouter(prefix="/api/v1", tags=["sign-in"], lifespan=_lifespan)


class SignInWays(BaseModel):
    token: bool = True
    link: bool = True
    # Where to send the browser, with `?next=/app/...` if wanted. Null without a provider.
    oidc_url: str | None


class SignIn(BaseModel):
    token: str | None = None
    # What follows the `#` of a login link.
    code: str | None = None


class Me(BaseModel):
    name: str
    kind: Kind
    is_admin: bool
    groups: list[str]


class LoginLink(BaseModel):
    url: str
    lifetime_seconds: int


@router.get("/sign-in")
async def get_sign_in_ways(request: Request) -> SignInWays:
    return SignInWays(oidc_url=f"{_ATTEMPT_PATH}/start" if request.app.state.oidc else None)


@router.get("/me")
async def get_me(caller: Caller) -> Me:
    return Me(name=caller.name, kind=caller.kind, is_admin=caller.is_admin, groups=sorted(caller.groups))


@router.post("/session")
async def sign_in(body: SignIn, request: Request, response: Response, services: Parts) -> Me:
    # Another site must not sign the browser in to an account of its choosing.
    cookies.require_own_page(request.scope["exchange"], trusts_silence=True)
    if body.token and not body.code:
        way, secret = "token", await login.session_from_token(services.directory, body.token.strip())
    elif body.code and not body.token:
        way, secret = "link", await login.session_from_link(services.directory, body.code)
    else:
        raise bad_request("The body needs either `token` or `code`.")
    return await get_me(await _hand_over(request, response, secret, way))


@router.delete("/session")
async def sign_out(request: Request, response: Response, caller: Person, services: Parts) -> Me:
    await login.end_session(services.directory, caller.token or "")
    response.delete_cookie(cookies.SESSION_COOKIE)
    describe(request, "sign out", caller.name)
    return await get_me(caller)


@router.post("/login-links")
async def create_login_link(request: Request, caller: Person, services: Parts) -> LoginLink:
    url = await login.login_link(services.directory, str(request.base_url), caller.token)
    describe(request, "create login link", caller.name)
    return LoginLink(url=url, lifetime_seconds=PASS_SECONDS[PassKind.LINK])


@router.get("/oidc/start", include_in_schema=False)
async def start_oidc(request: Request, services: Parts, next: OwnPage = "/app") -> Response:
    provider = _provider(request)
    from roadstead.auth.oidc import Attempt

    redirect_url = provider.settings.redirect_url or str(request.url_for("finish_oidc"))
    attempt = Attempt(redirect_url=redirect_url, next=next)
    response = RedirectResponse(await provider.authorization_url(attempt), 303)
    # The browser keeps the attempt, so a stranger's visits store nothing and any node can finish it.
    response.set_cookie(
        _ATTEMPT_COOKIE,
        services.vault.seal(dumps(asdict(attempt)).decode()),
        max_age=_ATTEMPT_SECONDS,
        path=_ATTEMPT_PATH,
        httponly=True,
        samesite="lax",
        secure=cookies.is_https(request),
    )
    return response


@router.get("/oidc/callback", include_in_schema=False)
async def finish_oidc(
    request: Request, services: Parts, state: str = "", code: str = "", error: str = "no code"
) -> Response:
    provider, attempt = _provider(request), _attempt(request, services, state)
    if not code:
        raise RoadsteadError(Code.UNAUTHENTICATED, f"The OIDC provider refused the sign-in: {error:.80}.")
    if (user := await provider.signed_in(attempt, code)) is None:
        raise RoadsteadError(Code.UNAUTHENTICATED, "An admin has disabled this user.")
    response = RedirectResponse(attempt.next, 303)
    response.delete_cookie(_ATTEMPT_COOKIE, path=_ATTEMPT_PATH)
    await _hand_over(request, response, await login.start_session(services.directory, user), "OIDC")
    return response


async def _hand_over(request: Request, response: Response, secret: str, way: str) -> Principal:
    user: Principal = await request.app.state.services.directory.authenticate(secret)
    request.scope["user"] = user
    cookies.set_session_cookie(request, response, secret)
    describe(request, "sign in", user.name, way=way)
    return user


def _provider(request: Request) -> "Provider":
    provider: Provider | None = request.app.state.oidc
    if provider is None:
        raise not_found("This server has no OIDC sign-in. ROADSTEAD_OIDC_ISSUER and _CLIENT_ID set one up.")
    return provider


def _attempt(request: Request, services: Services, state: str) -> "Attempt":
    from roadstead.auth.oidc import Attempt

    with contextlib.suppress(RoadsteadError, ValueError, TypeError):
        attempt = Attempt(**loads(services.vault.unseal(request.cookies.get(_ATTEMPT_COOKIE, ""))))
        is_recent = now_ms() - attempt.started_at < _ATTEMPT_SECONDS * 1000
        if is_recent and hmac.compare_digest(attempt.state, state):
            return attempt
    raise RoadsteadError(
        Code.UNAUTHENTICATED, "This sign-in took too long, or did not start in this browser. Start again."
    )
