import json

import pytest
from databricks.sdk.errors import PermissionDenied, ResourceDoesNotExist
from databricks.sdk.service.serving import ServingEndpointAccessControlRequest as Entry
from databricks.sdk.service.serving import ServingEndpointPermissionLevel as SdkLevel

from roadstead import agents
from roadstead.bundles.pack import pack
from tests.identity.calls import QUESTION, ask, post, workspace
from tests.support.server import wait_for


def test_grants_by_bare_and_by_qualified_name(server, catalog, name):
    http = server.client(server.user(name))
    server.cli("grant", "handbook", name, "CAN_QUERY")
    server.cli("grant", "connection:shared", name, "CAN_MANAGE")
    unclear = server.cli("grant", "shared", name, "CAN_QUERY", check=False)
    assert "index:shared or connection:shared" in unclear.stderr
    held = [(r["resource_type"], r["name"], r["level"]) for r in http.get("/api/v1/resources").json()]
    assert held == [("index", "handbook", "CAN_QUERY"), ("connection", "shared", "CAN_MANAGE")]
    assert http.get("/api/v1/connections/shared/grants").status_code == 200
    assert http.get("/api/v1/indexes/shared/grants").status_code == 403
    assert http.get("/api/v1/indexes/handbook/grants").status_code == 403
    listed = json.loads(server.cli("grants", "index:handbook", "--json").stdout)
    assert listed == [{"principal": name, "kind": "user", "level": "CAN_QUERY"}]
    server.cli("revoke", "handbook", name)
    assert server.http.delete(f"/api/v1/indexes/handbook/grants/{name}").status_code == 404


def test_the_permissions_api(server, name):
    token, member = server.user(name), server.user(f"member-{name}")
    post(server.http, f"groups/team-{name}", members=[f"member-{name}"])
    api = workspace(server).serving_endpoints
    endpoint_id = api.get("guarded").id
    api.set_permissions(
        endpoint_id, access_control_list=[Entry(user_name=name, permission_level=SdkLevel.CAN_QUERY)]
    )
    team = Entry(group_name=f"team-{name}", permission_level=SdkLevel.CAN_MANAGE)
    api.update_permissions(endpoint_id, access_control_list=[team])
    entries = api.get_permissions(endpoint_id).access_control_list
    assert [(e.user_name, e.group_name, e.all_permissions[0].permission_level) for e in entries] == [
        (None, f"team-{name}", SdkLevel.CAN_MANAGE),
        (name, None, SdkLevel.CAN_QUERY),
    ]
    with pytest.raises(PermissionDenied):
        workspace(server, token=token).serving_endpoints.get_permissions(endpoint_id)
    with pytest.raises(ResourceDoesNotExist, match="no user 'nobody'"):
        nobody = Entry(user_name="nobody", permission_level=SdkLevel.CAN_VIEW)
        api.set_permissions(endpoint_id, access_control_list=[team, nobody])
    assert (ask(server, token), ask(server, member)) == (200, 200)
    workspace(server, token=member).serving_endpoints.set_permissions(endpoint_id, access_control_list=[team])
    assert (ask(server, token), ask(server, member)) == (403, 200)
    assert len(api.get_permission_levels(endpoint_id).permission_levels) == 3


def test_a_manager_deploys_to_their_endpoint_and_creates_none(server, name):
    manager = {"ROADSTEAD_TOKEN": server.user(name, guarded="CAN_MANAGE")}
    assert "admin" in server.cli("deploy", "guarded.py", "--name", "mine", env=manager, check=False).stderr
    server.cli("deploy", "guarded.py", env=manager)
    assert server.http.get("/api/v1/endpoints/guarded").json()["versions"][-1]["creator"] == name


def test_set_permissions(server, name, monkeypatch):
    labels = {"model_name": "main.docs.helper", "model_version": "1"}
    monkeypatch.setenv("ROADSTEAD_URL", server.url)
    monkeypatch.setenv("ROADSTEAD_TOKEN", server.token)
    with pack(str(server.folder / "guarded.py"), ()) as bundle:
        stored = f"/api/v1/endpoints/labelled/bundles/{bundle.digest}"
        server.http.put(stored, content=bundle.archive.read_bytes()).raise_for_status()
    post(server.http, "endpoints/labelled/versions", spec={"bundle": bundle.digest, **labels})
    wait_for(lambda: server.http.get("/api/v1/endpoints/labelled").json()["is_ready"])
    http = server.client(server.user(name))
    agents.set_permissions("main.docs.helper", [name], agents.PermissionLevel.CAN_QUERY)
    assert server.invoke("labelled", QUESTION, http).status_code == 200
    agents.set_permissions("main.docs.helper", [name], agents.PermissionLevel.NO_PERMISSIONS)
    assert server.invoke("labelled", QUESTION, http).status_code == 403
    with pytest.raises(ValueError, match="No endpoint serves"):
        agents.set_permissions("main.docs.other", [name], "CAN_QUERY")
    agents.delete_deployment("main.docs.helper")
