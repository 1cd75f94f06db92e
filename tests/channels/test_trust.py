import json
import time
import uuid

import pytest
from joserfc.jwk import OctKey, RSAKey

from tests.channels.microsoft import APP_ID, BOT, PERSON, SECRET, TENANT, Chat
from tests.support.server import Server, wait_for

OTHER = str(uuid.UUID(int=99))


def assert_nothing_was_answered(chat):
    assert chat.say("recall")["text"] == "[]"
    assert len(chat.received()) == 1


def test_only_the_connectors_token_is_taken(server, microsoft, chat):
    now, before = int(time.time()), microsoft.key_fetches
    tokens = {
        "signature": microsoft.token(RSAKey.generate_key(2048)),
        "shared secret": microsoft.token(OctKey.generate_key(256), alg="HS256"),
        "issuer": microsoft.token(iss=f"https://sts.windows.net/{TENANT}/"),
        "audience": microsoft.token(aud=OTHER),
        "no audience": microsoft.token(aud=None),
        "expired": microsoft.token(exp=now - 400),
        "no expiry": microsoft.token(exp=None),
        "early": microsoft.token(nbf=now + 4000),
        "service URL": microsoft.token(serviceurl=microsoft.url + "/other/"),
        "no service URL": microsoft.token(serviceurl=None),
        "an admin's": server.token,
        "malformed": "e30.e30.e30",
        **{f"unknown key {n}": microsoft.token(microsoft.keys["first"], kid=str(n)) for n in range(30)},
    }
    statuses = {name: chat.post(token, text="hello").status_code for name, token in tokens.items()}
    assert statuses == dict.fromkeys(tokens, 401)
    assert microsoft.key_fetches - before < 15
    assert chat.http.post(chat.path, json={}).status_code == 401
    assert Chat(server, microsoft, "absent").post(text="hello").status_code == 401
    assert_nothing_was_answered(chat)


def test_a_new_key_is_fetched(microsoft, chat):
    chat.say("hello")
    microsoft.keys["second"] = RSAKey.generate_key(2048)
    token = microsoft.token(kid="second")
    wait_for(lambda: chat.post(token, text="again").status_code == 202)
    assert chat.messages(2)[1]["text"] == "You said again"


def test_only_the_bots_tenant_and_channels_are_answered(chat, set_up):
    set_up(channels=["msteams", "slack"]).raise_for_status()
    own, foreign = {"id": chat.id}, {"id": chat.id, "tenantId": OTHER}
    for status, fields in [
        (403, {"conversation": foreign, "channelData": {"tenant": {"id": OTHER}}}),
        (403, {"conversation": foreign}),
        (403, {"from": {"id": "29:visitor", "tenantId": OTHER}}),
        (403, {"conversation": own, "channelData": None}),
        (403, {"channelId": "webchat"}),
        # The key is not endorsed for it.
        (403, {"channelId": "slack"}),
    ]:
        assert chat.post(text="hello", **fields).status_code == status, fields
    assert_nothing_was_answered(chat)


@pytest.mark.parametrize(
    "fields",
    [{"id": None}, {"type": None}, {"from": None}, {"conversation": 3}, {"id": "a\0"}, {"entities": [1]}],
)
def test_a_broken_activity_is_refused(chat, fields):
    assert chat.post(text="hello", **fields).status_code == 400


def test_nobody_in_a_channel_passes_for_a_user(chat, set_up):
    set_up(channels=["msteams", "webchat"], custom_inputs={"k": 3}).raise_for_status()
    assert json.loads(chat.say("who")["text"]) == [f"channel:msteams:{PERSON}", {"k": 3}]
    claimed = {"channelId": "webchat", "from": {"id": "admin", "aadObjectId": PERSON}}
    assert chat.say("recall", **claimed)["text"] == "[]"
    assert json.loads(chat.say("who", **claimed)["text"])[0] == "channel:webchat:admin"


def test_an_agent_that_acts_for_its_callers_is_closed_to_channels(server, microsoft, agent):
    address = "/api/v1/endpoints/delegating/channels/teams"
    server.cli("deploy", agent, "--name", "delegating")
    server.http.put(address, json=BOT).raise_for_status()
    server.cli("deploy", agent, "--name", "delegating", "--on-behalf-of")
    assert "acts for the person who asks" in Chat(server, microsoft, "delegating").say("hello")["text"]
    assert server.sql("SELECT * FROM delegating_payload WHERE requester LIKE 'channel:%'") == []
    assert server.http.put(address, json=BOT).status_code == 403
    server.cli("delete", "delegating")


def test_the_commands(server, microsoft):
    def add(secret):
        options = ("--app-id", APP_ID.upper(), "--tenant", TENANT, "--secret-env", "BOT_SECRET")
        return server.cli("channel", "add", "agent", *options, env={"BOT_SECRET": secret}, check=False)

    assert "/channels/teams/agent" in add(SECRET + "\n").stdout
    assert "Microsoft refused the bot's app id, tenant or secret" in add("wrong").stderr
    listed, chat = server.cli("channel", "list", "--json").stdout, Chat(server, microsoft)
    assert [(bot["endpoint"], bot["app_id"]) for bot in json.loads(listed)] == [("agent", APP_ID)]
    assert chat.say("hello")["text"] == "You said hello"
    stored = b"".join(file.read_bytes() for file in server.data.iterdir() if file.is_file())
    assert APP_ID.encode() in stored
    assert SECRET.encode() not in stored + (listed + server.output).encode()
    asker = server.client(server.user("asker", agent="CAN_QUERY"))
    assert asker.get("/api/v1/channels").json() == []
    assert asker.put("/api/v1/endpoints/agent/channels/teams", json=BOT).status_code == 403
    server.cli("channel", "delete", "agent")
    assert chat.post(text="hello").status_code == 401


def test_without_the_extra_the_install_command_is_given(tmp_path, microsoft, agent):
    (tmp_path / "hidden").mkdir()
    (tmp_path / "hidden" / "microsoft_agents.py").touch()
    with Server(tmp_path, agent, env={**microsoft.env, "PYTHONPATH": str(tmp_path / "hidden")}) as server:
        refusal = server.http.put("/api/v1/endpoints/agent/channels/teams", json=BOT)
    assert "pip install '.[teams]'" in refusal.json()["message"]
