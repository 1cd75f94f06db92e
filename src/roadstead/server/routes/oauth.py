"""OAuth's client credentials grant, at the addresses where `databricks-sdk` looks for it."""

import base64
from urllib.parse import parse_qsl

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse

from roadstead.auth import credentials
from roadstead.auth.credentials import PASS_SECONDS, PassKind
from roadstead.core.items import Json
from roadstead.server.auditing import describe
from roadstead.server.dependencies import Parts

router = APIRouter(include_in_schema=False)

_GRANT = "client_credentials"
_SCOPE = "all-apis"


@router.get("/.well-known/databricks-config")
async def databricks_config(request: Request) -> Json:
    """Databricks' clients ask before every call, and warn if there is no answer."""
    return {"oidc_endpoint": f"{request.base_url}oidc"}


@router.get("/oidc/.well-known/oauth-authorization-server")
async def authorization_server(request: Request) -> Json:
    return {
        "issuer": f"{request.base_url}oidc",
        # The SDK expects one, though this grant never goes there.
        "authorization_endpoint": f"{request.base_url}app/login",
        "token_endpoint": f"{request.base_url}oidc/v1/token",
        "token_endpoint_auth_methods_supported": ["client_secret_basic", "client_secret_post"],
        "grant_types_supported": [_GRANT],
        "response_types_supported": [],
        "scopes_supported": [_SCOPE],
    }


@router.post("/oidc/v1/token")
async def issue_access_token(request: Request, services: Parts) -> JSONResponse:
    body = await request.scope["exchange"].body()
    form = dict(parse_qsl(body.decode("latin-1")))
    client_id, secret = _basic(request) or (form.get("client_id", ""), form.get("client_secret", ""))
    user = await services.database.read(lambda c: credentials.client_holder(c, client_id, secret))
    if user is None:
        return _refusal(401, "invalid_client", "The client id or secret is wrong or revoked.")
    if form.get("grant_type") != _GRANT:
        return _refusal(400, "unsupported_grant_type", f"The only grant type is {_GRANT}.")
    # Whoever asks for less than everything must not silently get everything.
    if form.get("scope", _SCOPE) != _SCOPE or form.keys() & {"assume_group", "authorization_details"}:
        return _refusal(400, "invalid_scope", f"The only scope is {_SCOPE}. Limit a client by its grants.")
    token = await services.database.write(lambda c: credentials.add_pass(c, PassKind.ACCESS, user, client_id))
    request.scope["user"] = user
    describe(request, "get access token", user.name, client_id=client_id)
    lifetime = PASS_SECONDS[PassKind.ACCESS]
    return JSONResponse(
        {"access_token": token, "token_type": "Bearer", "expires_in": lifetime, "scope": _SCOPE}
    )


def _basic(request: Request) -> tuple[str, str] | None:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    try:
        client_id, _, secret = base64.b64decode(value).decode().partition(":")
    except ValueError:
        return None
    return (client_id, secret) if scheme.lower() == "basic" else None


def _refusal(status: int, error: str, description: str) -> JSONResponse:
    return JSONResponse({"error": error, "error_description": description}, status)
