import json

from tests.identity.calls import ask, browser, post


def newest(server):
    return server.http.get("/api/v1/audit", params={"limit": 1}).json()[0]


def test_a_change_is_recorded_with_who_what_and_the_request(server, name):
    http = server.client(server.user(name, guarded="CAN_MANAGE"))
    reply = http.post("/api/v1/endpoints/guarded/grants", json={"principal": name, "level": "CAN_VIEW"})
    (entry,) = json.loads(server.cli("audit", "--actor", name, "--json").stdout)
    assert (entry["action"], entry["target"]) == ("change grants", "endpoint:guarded")
    assert entry["details"] == {"levels": {name: "CAN_VIEW"}}
    assert entry["request_id"] == reply.headers["x-request-id"]
    assert entry["request_id"] in server.cli("audit").stdout
    earlier = server.http.get("/api/v1/audit", params={"before": entry["seq"]}).json()[0]
    assert (earlier["actor"], earlier["details"]) == ("admin", {"levels": {name: "CAN_MANAGE"}})


def test_a_route_that_says_nothing_is_recorded_too(server):
    path = "/api/2.0/serving-endpoints/guarded/tags"
    server.http.patch(f"{path}?key=private", json={"delete_tags": ["private"]}).raise_for_status()
    entry = newest(server)
    assert (entry["action"], entry["target"], entry["request"]) == ("change tags", "guarded", f"PATCH {path}")
    assert "private" not in json.dumps(entry)


def test_turns_reads_and_refusals_are_not_changes(server, name):
    token = server.user(name, guarded="CAN_QUERY")
    before = newest(server)
    assert ask(server, token) == 200
    assert server.client(token).post("/api/v1/users", json={"name": "x"}).status_code == 403
    assert server.http.post("/api/v1/users", json={"name": name}).status_code == 409
    assert newest(server) == before


def test_no_secret_is_stored_or_logged(server, name):
    token, http = server.user(name), browser(server)
    post(http, "session", token=token)
    client = post(server.http, "oauth-clients", user=name)
    access = server.client(None).post("/oidc/v1/token", data={"grant_type": "client_credentials", **client})
    secrets = [token, server.token, client["client_secret"], access.json()["access_token"]]
    secrets += [http.cookies["roadstead_session"], post(http, "login-links")["url"].partition("#")[2]]
    kept = b"".join(path.read_bytes() for path in server.data.glob("roadstead.db*")) + server.output.encode()
    assert name.encode() in kept
    assert [secret for secret in secrets if secret.encode() in kept] == []
