import json
import random
import time

import pytest

from tests.identity.calls import ask, browser, post, status
from tests.support.server import Server


def test_users_make_list_and_revoke_only_their_own_tokens(server, name):
    http = server.client(server.user(name))
    others = post(server.http, "tokens", user=f"other-{name}")
    own = post(http, "tokens", comment="laptop")
    listed = http.get("/api/v1/tokens")
    assert [(token["user"], token["comment"]) for token in listed.json()] == [(name, ""), (name, "laptop")]
    assert own["token"] not in listed.text
    assert http.post("/api/v1/tokens", json={"user": "admin"}).status_code == 403
    assert http.delete(f"/api/v1/tokens/{others['id']}").status_code == 404
    assert status(server, own["token"]) == 200
    http.delete(f"/api/v1/tokens/{own['id']}").raise_for_status()
    assert (status(server, own["token"]), status(server, others["token"])) == (401, 200)


def test_neither_the_cache_nor_a_session_outlives_a_token(server, name):
    made = post(server.http, "tokens", user=name, lifetime_seconds=2)
    http, session = server.client(made["token"]), browser(server)
    session.post("/api/v1/session", json={"token": made["token"]})
    while time.time() * 1000 <= made["expires_at"]:
        http.get("/api/v1/me"), session.get("/api/v1/me")
        time.sleep(0.07)
    assert (http.get("/api/v1/me").status_code, session.get("/api/v1/me").status_code) == (401, 401)


def test_a_user_cannot_prolong_their_own_access(server, name):
    first = json.loads(server.cli("token", "create", name, "--expires", "1h", "--json").stdout)
    assert 3_590_000 < first["expires_at"] - first["created_at"] <= 3_600_000
    session = browser(server)
    post(session, "session", token=first["token"])
    for http in (server.client(first["token"]), session):
        assert post(http, "tokens")["expires_at"] == first["expires_at"]
        assert post(http, "tokens", lifetime_seconds=10**6)["expires_at"] == first["expires_at"]


def test_disabling_and_promoting_hold_at_once(server, name):
    token = server.user(name)
    http = server.client(token)
    for change, expected in [
        ({"is_admin": True}, 200),
        ({"is_disabled": True}, 401),
        ({"is_disabled": False}, 200),
        ({"is_admin": False}, 403),
    ]:
        server.http.patch(f"/api/v1/users/{name}", json=change).raise_for_status()
        assert http.get("/api/v1/users").status_code == expected


def test_the_admin_cannot_be_locked_out(server):
    (own,) = (t for t in server.http.get("/api/v1/tokens").json() if "server's" in t["comment"])
    assert server.http.delete(f"/api/v1/tokens/{own['id']}").status_code == 400
    for change in ({"is_admin": False}, {"is_disabled": True}):
        assert server.http.patch("/api/v1/users/admin", json=change).status_code == 400
    assert server.http.get("/api/v1/me").json()["is_admin"]


@pytest.mark.parametrize("taken", ["service:x", "guest:x", "", "a b", "x\n", "x\0", "x" * 201, "ADMIN"])
def test_names_that_cannot_be_taken(server, taken):
    for path, body in [
        ("tokens", {"user": taken}),
        ("users", {"name": taken}),
        ("oauth-clients", {"user": taken}),
    ]:
        assert server.http.post(f"/api/v1/{path}", json=body).status_code in (400, 409)


def test_a_user_and_a_group_never_share_a_name(server, name):
    server.user(name)
    post(server.http, f"groups/group-{name}")
    assert server.http.post(f"/api/v1/groups/{name}", json={}).status_code == 409
    assert server.http.post("/api/v1/groups/service:x", json={}).status_code == 400
    assert server.http.post("/api/v1/tokens", json={"user": f"group-{name}"}).status_code == 409


def test_a_user_holds_the_highest_level_of_theirs_and_their_groups(server, name):
    levels = [None, "CAN_VIEW", "CAN_QUERY", "CAN_REVIEW", "CAN_MANAGE"]
    http, groups = server.client(server.user(name)), [f"{name}-a", f"{name}-b"]
    for group in groups:
        post(server.http, f"groups/{group}")
    held, joined, chance = dict.fromkeys([name, *groups], 0), set(), random.Random(4)
    for _ in range(60):
        holder = chance.choice(list(held))
        if holder == name or chance.random() < 0.5:
            held[holder] = chance.randrange(5)
            change = {"levels": {holder: levels[held[holder]]}}
            server.http.patch("/api/v1/endpoints/guarded/grants", json=change).raise_for_status()
        elif holder in joined:
            joined.remove(holder)
            server.http.delete(f"/api/v1/groups/{holder}/members/{name}").raise_for_status()
        else:
            joined.add(holder)
            post(server.http, f"groups/{holder}", members=[name])
        expected = levels[max(held[holder] for holder in (name, *joined))]
        assert http.get("/api/v1/endpoints/guarded").json().get("level") == expected


def test_the_commands_for_users_and_groups(server, name):
    server.cli("user", "add", name)
    server.cli("group", "add", f"team-{name}", name)
    server.cli("grant", "guarded", f"team-{name}", "can_query")
    token = server.user(name)
    assert ask(server, token) == 200
    assert f"team-{name}" in server.cli("user", "list").stdout
    server.cli("group", "delete", f"team-{name}")
    assert ask(server, token) == 403


def test_two_nodes_agree(tmp_path, postgres_server):
    settings = {"ROADSTEAD_DATABASE": postgres_server.fresh_url(), "ROADSTEAD_SECRET_KEY": "shared by both"}
    with Server(tmp_path / "a", env=settings) as first:
        session = browser(first)
        post(session, "session", token=first.token)
        del session.headers["Origin"]
        with Server(tmp_path / "b", env=settings) as second:
            assert session.get(f"{second.url}/api/v1/me").json()["name"] == "admin"
            made = post(first.http, "tokens", user="analyst")
            post(first.http, "groups/finance", members=["analyst"])
            assert second.client(made["token"]).get("/api/v1/me").json()["groups"] == ["finance"]
            client = post(first.http, "oauth-clients", user="nightly")
            assert second.http.get("/api/v1/oauth-clients").json()[0]["client_id"] == client["client_id"]
            first.http.delete(f"/api/v1/tokens/{made['id']}").raise_for_status()
            assert status(second, made["token"]) == 401
            assert second.http.get("/api/v1/audit").json()[0]["action"] == "revoke token"
            for path in ("users/%00", "groups/%00", "tokens/%00", "oauth-clients/%00"):
                assert first.http.delete(f"/api/v1/{path}").status_code == 404
