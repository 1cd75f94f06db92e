import base64
import json
import time

import httpx
import pytest
from joserfc.jwk import OctKey

from tests.identity.calls import ask, browser, post, status
from tests.identity.provider import CLIENT_ID, new_key, person
from tests.support.server import wait_for


def way_back(http, provider, claims, **query):
    """Leaves for the provider, and returns the address that it sends the browser back to."""
    provider.person = claims
    start = http.get(http.get("/api/v1/sign-in").json()["oidc_url"], params=query)
    return httpx.URL(http.get(start.headers["location"]).headers["location"])


def groups_of(server, token):
    return server.client(token).get("/api/v1/me").json()["groups"]


def test_signing_in_gives_a_session_with_the_claimed_groups(server, provider, name):
    post(server.http, f"groups/team-{name}")
    http, claims = browser(server), person(f"{name}@example.com", groups=[f"team-{name}", "unknown", "admin"])
    done = http.get(way_back(http, provider, claims, next="/app/endpoints"))
    assert (done.status_code, done.headers["location"]) == (303, "/app/endpoints")
    me = http.get("/api/v1/me").json()
    assert me == {
        "name": f"{name}@example.com",
        "kind": "user",
        "is_admin": False,
        "groups": [f"team-{name}"],
    }
    assert post(http, "tokens")["expires_at"] is not None
    entries = server.http.get("/api/v1/audit", params={"actor": me["name"]}).json()
    assert [entry["action"] for entry in entries[1:]] == ["sign in", "follow groups claim", "enrol by OIDC"]
    assert {entry["request_id"] for entry in entries[1:]} == {done.headers["x-request-id"]}


def test_a_sign_in_finishes_only_where_and_as_it_began(server, provider, name):
    http, other = browser(server), browser(server)
    others_way = way_back(other, provider, person(name))
    assert http.get(others_way).status_code == 401
    own_way = way_back(http, provider, person(name))
    assert http.get(others_way).status_code == 401
    assert "invalid_grant" in http.get(own_way.copy_set_param("code", others_way.params["code"])).text
    assert "nonce" in http.get(way_back(http, provider, person(name, nonce="another"))).text
    assert "aud" in http.get(way_back(http, provider, person(name, aud="another"))).text
    assert http.get("/api/v1/me").status_code == 401


@pytest.mark.parametrize(
    "elsewhere", ["//example.com", "https://example.com/app", "/app.example.com", "/app/\n"]
)
def test_a_sign_in_ends_only_on_our_pages(server, elsewhere):
    assert browser(server).get("/api/v1/oidc/start", params={"next": elsewhere}).status_code == 400


def test_an_identity_never_takes_over_an_account(server, provider, name):
    server.user(name)
    post(server.http, f"groups/team-{name}")
    assert status(server, provider.token(person(f"first-{name}"))) == 200
    for taken in ("admin", "Admin", name, f"team-{name}", f"first-{name}", "service:x", "guest:x"):
        claims, http = person(taken, sub="someone else"), browser(server)
        assert status(server, provider.token(claims)) == 401
        assert http.get(way_back(http, provider, claims)).status_code == 401
    renamed = provider.token(person(f"first-{name}", email="admin"))
    assert server.client(renamed).get("/api/v1/me").json()["name"] == f"first-{name}"


def test_a_reserved_name_can_be_granted_before_its_first_sign_in(server, provider, name):
    post(server.http, "users", name=name, uses_oidc=True)
    post(server.http, "endpoints/guarded/grants", principal=name, level="CAN_QUERY")
    assert ask(server, provider.token(person(name, email_verified=False))) == 401
    assert ask(server, provider.token(person(name))) == 200
    assert ask(server, provider.token(person(name, sub="a second person"))) == 401
    server.http.patch(f"/api/v1/users/{name}", json={"is_disabled": True}).raise_for_status()
    assert ask(server, provider.token(person(name))) == 401


def test_the_newest_claim_decides_and_leaves_an_admins_choice_alone(server, provider, name):
    claimed, chosen, now = f"a-{name}", f"b-{name}", int(time.time())
    post(server.http, f"groups/{claimed}")
    older = provider.token(person(name, groups=[claimed], iat=now - 20))
    assert groups_of(server, older) == [claimed]
    post(server.http, f"groups/{chosen}", members=[name])
    assert groups_of(server, provider.token(person(name, iat=now - 10))) == [chosen]
    assert groups_of(server, older) == [chosen]


def test_bearer_tokens_that_are_refused(server, provider, name):
    claims, now = person(name), int(time.time())
    good = provider.token(claims)
    unsigned = base64.urlsafe_b64encode(json.dumps({"alg": "none"}).encode()).decode().rstrip("=")
    shared_secret = OctKey.import_key("k" * 40, {"kid": provider.key.kid})
    changes = [{"aud": CLIENT_ID}, {"aud": None}, {"iss": "http://127.0.0.1:1"}, {"sub": None}]
    changes += [{"exp": now - 1}, {"exp": None}, {"exp": "never"}, {"nbf": now + 600}]
    refused = [provider.token(claims | change) for change in changes]
    refused += [
        provider.token(claims, new_key(provider.key.kid)),
        provider.token(claims, shared_secret, "HS256"),
    ]
    refused += [f"{unsigned}.{good.split('.')[1]}.", "a.b.c", "..", "W10.W10.W10", "MQ.MQ.MQ", good[:-8]]
    assert [status(server, token) for token in refused] == [401] * len(refused)
    assert status(server, good) == 200


def test_keys_can_be_rotated(server, provider, name):
    old = provider.token(person(name))
    assert status(server, old) == 200
    provider.key = new_key()
    wait_for(lambda: status(server, provider.token(person(name))) == 200, 30)
    wait_for(lambda: status(server, old) == 401, 30)


def test_a_provider_in_the_clear_stops_the_server(server, tmp_path):
    settings = {"ROADSTEAD_OIDC_ISSUER": "http://login.invalid", "ROADSTEAD_HOME": str(tmp_path)}
    done = server.cli(
        "serve", "--port", 0, "--data", tmp_path / "data", env=settings, check=False, timeout=90
    )
    assert done.returncode == 1
    assert "must start with https://" in done.stderr
