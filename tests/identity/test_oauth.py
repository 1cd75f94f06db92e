import json

import pytest
from databricks.sdk.errors import Unauthenticated

from tests.identity.calls import browser, post, status, workspace


def exchange(server, client, **form):
    secret = (client["client_id"], client["client_secret"])
    return server.client(None).post(
        "/oidc/v1/token", data={"grant_type": "client_credentials", **form}, auth=secret
    )


def test_the_sdk_signs_in_with_a_client_id_and_secret(server, name):
    client = json.loads(server.cli("client", "create", name, "--json").stdout)
    sdk = workspace(server, client_id=client["client_id"], client_secret=client["client_secret"])
    assert (sdk.config.auth_type, sdk.current_user.me().user_name) == ("oauth-m2m", name)
    assert list(sdk.serving_endpoints.list()) == []
    post(server.http, "endpoints/guarded/grants", principal=name, level="CAN_VIEW")
    assert [endpoint.name for endpoint in sdk.serving_endpoints.list()] == ["guarded"]
    server.cli("client", "revoke", client["client_id"])
    with pytest.raises(Unauthenticated):
        sdk.current_user.me()
    assert exchange(server, client).status_code == 401


def test_what_the_token_route_refuses(server, name):
    client = post(server.http, "oauth-clients", user=name)
    assert exchange(server, client | {"client_secret": "wrong"}).json()["error"] == "invalid_client"
    assert exchange(server, client, grant_type="password").json()["error"] == "unsupported_grant_type"
    assert exchange(server, client, scope="sql").json()["error"] == "invalid_scope"
    assert status(server, client["client_secret"]) == 401
    server.http.patch(f"/api/v1/users/{name}", json={"is_disabled": True}).raise_for_status()
    assert exchange(server, client).status_code == 401


def test_an_access_token_gives_nothing_that_lasts_longer(server, name):
    token = exchange(server, post(server.http, "oauth-clients", user=name)).json()["access_token"]
    made = post(server.client(token), "tokens")
    assert made["expires_at"] - made["created_at"] <= 3_600_000
    assert browser(server).post("/api/v1/session", json={"token": token}).status_code == 403
