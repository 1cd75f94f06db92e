"""A new route fails here until it checks its caller, or is added to a list below on purpose."""

import pytest

from tests.identity.walk import RAW_BODIES, every_route
from tests.support.server import events_of

PAGES = ("GET /app/", "GET /review/")
# These answer anyone, and hold no data.
PUBLIC = {
    "GET /",
    "GET /app",
    "GET /review",
    "GET /health",
    "GET /ready",
    "GET /.well-known/databricks-config",
    "GET /oidc/.well-known/oauth-authorization-server",
    "GET /api/v1/sign-in",
    "GET /api/v1/oidc/start",
}
# These pass the gate, and refuse whoever lacks a secret of their own.
SELF_CHECKING = (
    "GET /api/v1/oidc/callback",
    "POST /api/v1/session",
    "POST /oidc/v1/token",
    "POST /api/v1/review/enter",
    "POST /channels/teams/",
)
# What every user may do for themselves.
OWN_BUSINESS = {
    "GET /api/v1/openapi.json",
    "GET /api/v1/me",
    "GET /api/2.0/preview/scim/v2/Me",
    "GET /api/v1/tokens",
    "POST /api/v1/tokens",
    "POST /api/v1/check-tokens",
    "POST /api/v1/login-links",
    "DELETE /api/v1/session",
}
ROUTES = [route for route in every_route() if str(route) not in PUBLIC and not str(route).startswith(PAGES)]


@pytest.fixture(scope="module")
def names(server, catalog):
    endpoint = server.http.get("/api/2.0/serving-endpoints/guarded").json()
    turn = server.invoke("guarded", {"input": "hello"}).headers["x-request-id"]
    server.http.post("/api/v1/groups/walked", json={}).raise_for_status()
    client = server.http.post("/api/v1/oauth-clients", json={"user": "walked-client"}).json()
    return {
        "endpoint": "guarded",
        "endpoint_id": endpoint["id"],
        "version": endpoint["config"]["served_entities"][0]["name"],
        "turn_id": turn,
        "index": "handbook",
        "index_name": "handbook",
        "connection": "shared",
        "collection": "endpoints",
        "digest": "0" * 64,
        "bundle": "0" * 64,
        "user": "admin",
        "group": "walked",
        "client_id": client["client_id"],
        "token_id": server.http.post("/api/v1/tokens", json={"user": "walked-client"}).json()["id"],
        "url": server.url,
        "position": 0,
        "response_id": turn,
        "conversation_id": server.http.post("/v1/conversations").json()["id"],
    }


def is_empty_list(reply):
    is_stream = reply.headers.get("content-type", "").startswith("text/event-stream")
    if not is_stream and "json" not in reply.headers.get("content-type", ""):
        return False
    value = events_of(reply)[-1] if is_stream else reply.json()
    if isinstance(value, dict) and "jsonrpc" in value:
        value = value["result"]
    parts = [part for key, part in value.items() if key != "object"] if isinstance(value, dict) else value
    return not any(parts)


def assert_safe(http, names, routes, is_safe):
    replies = ((route, route.send(http, names)) for route in routes)
    unsafe = [
        f"{route}: {reply.status_code} {reply.text:.200}"
        for route, reply in replies
        if not is_safe(route, reply)
    ]
    assert not unsafe, "\n".join(unsafe)


def test_the_walk_finds_the_routes():
    found = set(map(str, ROUTES))
    assert {"POST /v1/responses", "POST /api/v1/sql", "PUT /api/2.0/serving-endpoints/{name}/config"} <= found


@pytest.mark.parametrize("token", [None, "wrong"])
def test_a_stranger_can_use_no_route(server, names, token):
    def is_refused(route, reply):
        return reply.is_client_error if str(route).startswith(SELF_CHECKING) else reply.status_code == 401

    assert_safe(server.client(token), names, ROUTES, is_refused)


def test_a_user_without_grants_can_use_no_route_and_sees_nothing(server, names):
    def is_refused(route, reply):
        if reply.status_code == 200:
            return (route.method == "GET" or str(route) in RAW_BODIES) and is_empty_list(reply)
        # A 400 proves nothing: a better request might have passed. Give `names` what the route needs.
        return reply.status_code in (403, 405) or (
            reply.status_code == 404 and "There is no route" not in reply.text
        )

    routes = [r for r in ROUTES if str(r) not in OWN_BUSINESS and not str(r).startswith(SELF_CHECKING)]
    assert_safe(server.client(server.user("ungranted")), names, routes, is_refused)
