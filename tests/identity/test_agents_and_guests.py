import sys
from pathlib import Path

import pytest

from roadstead.server.gate import is_open
from tests.identity.walk import every_route
from tests.support.server import Server

IDENTITY = (
    "/tokens",
    "/oauth-clients",
    "/users",
    "/groups",
    "/grants",
    "/permissions/",
    "/login-links",
    "/audit",
)
NAMES = {"endpoint": "x", "index": "x", "connection": "x", "collection": "endpoints"}
ROUTES = [route for route in every_route() if not is_open(route.method, route.path)]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    program = [sys.executable, str(Path(__file__).with_name("with_issuer.py"))]
    with Server(tmp_path_factory.mktemp("kinds"), program=program) as running:
        yield running


@pytest.mark.parametrize("kind", ["service", "delegate", "guest"])
def test_only_users_make_credentials_or_change_access(server, kind):
    http = server.client(f"test-{kind}")
    routes = [route for route in ROUTES if any(part in route.path for part in IDENTITY)]
    assert len(routes) > 15
    assert [str(route) for route in routes if route.send(http, NAMES).status_code != 403] == []
    assert http.post("/api/v1/session", json={"token": f"test-{kind}"}).status_code == 403


@pytest.mark.parametrize("kind", ["service", "delegate"])
def test_an_agent_can_ask_who_it_is(server, kind):
    assert server.client(f"test-{kind}").get("/api/2.0/preview/scim/v2/Me").json()["userName"] == f"{kind}:x"


def test_a_guest_reaches_only_the_review_api(server):
    http = server.client("test-guest")
    elsewhere = [route for route in ROUTES if not route.path.startswith("/api/v1/review/")]
    assert [str(route) for route in elsewhere if route.send(http, NAMES).status_code != 403] == []
    assert http.get("/api/v1/review/no/such/route/at/all").status_code == 404
