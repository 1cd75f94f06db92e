"""What every request passes: a route is open only if this file lists it."""

from roadstead.auth.directory import Directory
from roadstead.auth.principal import Kind, Principal
from roadstead.core.errors import Code, RoadsteadError
from roadstead.server.cookies import session_secret
from roadstead.server.http import Exchange, Headers

# A path that ends in `*` stands for all that start so.
OPEN_ROUTES = (
    ("GET", "/health"),
    ("GET", "/ready"),
    # Pages and their scripts, which hold no data.
    ("GET", "/"),
    ("GET", "/app"),
    ("GET", "/app/*"),
    ("GET", "/review"),
    ("GET", "/review/*"),
    # How to sign in.
    ("GET", "/.well-known/databricks-config"),
    ("GET", "/oidc/.well-known/oauth-authorization-server"),
    ("GET", "/api/v1/sign-in"),
    ("GET", "/api/v1/oidc/start"),
    # Each of these checks a secret of its own.
    ("GET", "/api/v1/oidc/callback"),
    ("POST", "/api/v1/session"),
    ("POST", "/oidc/v1/token"),
    ("POST", "/api/v1/review/enter"),
    ("POST", "/channels/teams/*"),
)
GUESTS_PREFIX = "/api/v1/review/"

_OPEN_EXACTLY = frozenset(OPEN_ROUTES)
_OPEN_PREFIXES = {
    method: tuple(path[:-1] for other, path in OPEN_ROUTES if other == method and path.endswith("*"))
    for method, _ in OPEN_ROUTES
}
_STRANGERS_BODY_BYTES = 1024 * 1024
_DEFAULT_HEADERS = {
    b"x-content-type-options": b"nosniff",
    b"cache-control": b"no-store",
    b"referrer-policy": b"same-origin",
    b"x-frame-options": b"DENY",
}


class GuardedExchange(Exchange):
    """A stranger's body must be small, and an answer has the security headers unless it sets its own."""

    @property
    def body_limit(self) -> int:
        return super().body_limit if "user" in self.scope else _STRANGERS_BODY_BYTES

    async def start(self, status: int, headers: Headers) -> None:
        own = list(headers)
        names = dict(own)
        await super().start(status, own + [pair for pair in _DEFAULT_HEADERS.items() if pair[0] not in names])


def is_open(method: str, path: str) -> bool:
    method = "GET" if method == "HEAD" else method
    return (method, path) in _OPEN_EXACTLY or path.startswith(_OPEN_PREFIXES.get(method, ()))


async def admit(exchange: Exchange, directory: Directory) -> Principal:
    has_header = b"authorization" in exchange.headers
    caller = await directory.authenticate(exchange.token if has_header else session_secret(exchange))
    if caller.kind is Kind.GUEST and not exchange.path.startswith(GUESTS_PREFIX):
        raise RoadsteadError(Code.PERMISSION_DENIED, "A guest can use only the review app.")
    return caller
