"""The session cookie, and telling our own pages' requests from those that another site makes a browser send."""

from starlette.requests import Request, cookie_parser
from starlette.responses import Response

from roadstead.auth.credentials import PASS_SECONDS, PassKind
from roadstead.core.errors import Code, RoadsteadError
from roadstead.server.http import Exchange

SESSION_COOKIE = "roadstead_session"
READING_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})


def session_secret(exchange: Exchange) -> str | None:
    secret = cookie_parser(exchange.headers.get(b"cookie", b"").decode("latin-1")).get(SESSION_COOKIE)
    if secret:
        # A browser always says where a change comes from, so silence is not trusted.
        require_own_page(exchange, trusts_silence=exchange.scope["method"] in READING_METHODS)
    return secret


def require_own_page(exchange: Exchange, *, trusts_silence: bool) -> None:
    """SameSite is not enough: to a browser, every port of a host and every sibling domain is the same site."""
    headers = exchange.headers
    if (site := headers.get(b"sec-fetch-site")) is not None:
        is_own = site in (b"same-origin", b"none")
    elif b"origin" in headers:
        is_own = not is_from_another_site(exchange)
    else:
        is_own = trusts_silence
    if not is_own:
        raise RoadsteadError(
            Code.PERMISSION_DENIED, "A browser session works only from Roadstead's own pages. Send a token."
        )


def is_from_another_site(exchange: Exchange) -> bool:
    origin = exchange.headers.get(b"origin")
    return origin is not None and origin.partition(b"://")[2] != exchange.headers.get(b"host")


def set_session_cookie(request: Request, response: Response, secret: str) -> None:
    response.set_cookie(
        SESSION_COOKIE,
        secret,
        max_age=PASS_SECONDS[PassKind.SESSION],
        httponly=True,
        samesite="strict",
        secure=is_https(request),
    )


def is_https(request: Request) -> bool:
    """As the browser sees it. Believing a false claim would only make the cookie stricter."""
    said = (request.headers.get("x-forwarded-proto"), request.headers.get("origin", "").partition(":")[0])
    return "https" in (request.scope["scheme"], *said)
