from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.identity.calls import QUESTION, browser, post, status


def signed_in(server, token):
    http = browser(server)
    post(http, "session", token=token)
    return http


def test_a_pasted_token_gives_a_cookie_that_scripts_cannot_read(server, name):
    token, http = server.user(name, guarded="CAN_QUERY"), browser(server)
    cookie = http.post("/api/v1/session", json={"token": token}).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie and token not in cookie
    assert http.get("/api/v1/me").json() == {"name": name, "kind": "user", "is_admin": False, "groups": []}
    reply = server.invoke("guarded", QUESTION, http)
    assert server.row("guarded", reply.headers["x-request-id"])["requester"] == name


def test_the_cookie_is_secure_behind_https(server):
    headers = {"X-Forwarded-Proto": "https"}
    reply = browser(server).post("/api/v1/session", json={"token": server.token}, headers=headers)
    assert "Secure" in reply.headers["set-cookie"]


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_another_site_cannot_use_the_cookie(server, headers):
    http = signed_in(server, server.token)
    del http.headers["Origin"]
    assert http.post("/api/v1/tokens", json={}, headers=headers).status_code == 403
    assert (
        http.post("/v1/responses", json={"model": "guarded", **QUESTION}, headers=headers).status_code == 403
    )
    if headers:
        assert http.get("/api/v1/me", headers=headers).status_code == 403
        assert http.post("/api/v1/session", json={"token": server.token}, headers=headers).status_code == 403


def test_a_wrong_token_does_not_fall_back_to_the_cookie(server):
    http = signed_in(server, server.token)
    assert http.get("/api/v1/me", headers={"Authorization": "Bearer wrong"}).status_code == 401


def test_signing_out_ends_the_session_and_keeps_the_token(server, name):
    token = server.user(name)
    http = signed_in(server, token)
    secret = http.cookies["roadstead_session"]
    http.delete("/api/v1/session").raise_for_status()
    assert not http.cookies
    assert (status(server, secret), status(server, token)) == (401, 200)


def test_sessions_and_links_end_with_their_token(server, name):
    made = post(server.http, "tokens", user=name)
    http = signed_in(server, made["token"])
    code = post(http, "login-links")["url"].partition("#")[2]
    server.http.delete(f"/api/v1/tokens/{made['id']}").raise_for_status()
    assert http.get("/api/v1/me").status_code == 401
    assert browser(server).post("/api/v1/session", json={"code": code}).status_code == 401


def test_a_login_link_works_once_and_is_no_token(server):
    page, _, code = server.cli("login").stdout.strip().partition("#")
    assert page == f"{server.url}/app/login"
    assert status(server, code) == 401
    with ThreadPoolExecutor(6) as pool:
        replies = list(
            pool.map(lambda _: browser(server).post("/api/v1/session", json={"code": code}), range(6))
        )
    assert sorted(reply.status_code for reply in replies) == [200] + [401] * 5
    assert code not in server.output + server.http.get("/api/v1/audit").text


def test_answers_carry_security_headers(server):
    streamed = server.invoke("guarded", {**QUESTION, "stream": True})
    for reply in (server.invoke("guarded", QUESTION), server.client(None).get("/api/v1/me"), streamed):
        assert reply.headers["x-content-type-options"] == "nosniff"
        assert len(reply.headers.get_list("cache-control")) == 1
    assert server.http.get("/api/v1/me").headers["cache-control"] == "no-store"


def test_a_stranger_cannot_send_a_large_body(server):
    assert browser(server).post("/api/v1/session", json={"token": "x" * 2**20}).status_code == 413
