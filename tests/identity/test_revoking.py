import asyncio
import json

import pytest

from roadstead.auth import accounts, credentials, revoking
from roadstead.auth.directory import Directory
from roadstead.core.errors import RoadsteadError
from tests.identity.calls import browser, post, status


def made_with(server, maker, **body):
    return post(server.client(maker["token"]), "tokens", **body)


def revoke(server, target, by=None, **options):
    http = server.client(by["token"]) if by else server.http
    return http.delete(f"/api/v1/tokens/{target['id']}", params=options)


def working(server, *tokens):
    return [status(server, token["token"]) == 200 for token in tokens]


def test_what_was_made_with_a_token_ends_with_it(server, name):
    leaked, unrelated = (post(server.http, "tokens", user=name) for _ in range(2))
    second, session = made_with(server, leaked), browser(server)
    third = made_with(server, second)
    post(session, "session", token=leaked["token"])
    from_session = post(session, "tokens")
    # A gap in the chain hides nothing.
    revoke(server, second, third).raise_for_status()

    said = server.cli("token", "revoke", leaked["id"]).stdout
    assert third["id"] in said and from_session["id"] in said
    assert working(server, leaked, third, from_session, unrelated) == [False, False, False, True]
    entry = server.http.get("/api/v1/audit", params={"target": name}).json()[0]
    assert set(entry["details"]["also_revoked"]) == {third["id"], from_session["id"]}


def test_a_rotation_keeps_the_new_token_until_the_old_is_revoked_again(server, name):
    old = post(server.http, "tokens", user=name)
    new = made_with(server, old)
    assert [kept["id"] for kept in revoke(server, old, new).json()["kept"]] == [new["id"]]
    assert working(server, old, new) == [False, True]
    revoke(server, old).raise_for_status()
    assert working(server, new) == [False]


def test_what_may_be_a_rotation_locks_nobody_out_unasked(server, name):
    old = post(server.http, "tokens", user=name)
    new, other = made_with(server, old), made_with(server, old, comment="nightly job")
    for by in (old, new):
        refused = revoke(server, old, by)
        assert refused.status_code == 400 and "nightly job" in refused.text
    assert revoke(server, old, old, keep="misspelt").status_code == 400
    assert working(server, old, new, other) == [True, True, True]
    server.cli("token", "revoke", old["id"], "--keep", new["id"], env={"ROADSTEAD_TOKEN": old["token"]})
    assert working(server, old, new, other) == [False, True, False]


def test_an_admins_token_takes_other_users_tokens_and_clients_with_it_once_asked(server, name):
    leaked = post(server.http, "tokens")
    client = post(server.client(leaked["token"]), "oauth-clients", user=name)
    form = {"grant_type": "client_credentials"} | {key: client[key] for key in ("client_id", "client_secret")}
    access = {"token": server.client(None).post("/oidc/v1/token", data=form).json()["access_token"]}
    last = made_with(server, access)
    assert revoke(server, leaked).status_code == 400
    assert (
        len(json.loads(server.cli("token", "revoke", leaked["id"], "--only", "--json").stdout)["kept"]) == 2
    )
    assert working(server, leaked, access, last) == [False, True, True]
    server.cli("token", "revoke", leaked["id"], "--all")
    assert working(server, access, last) == [False, False]
    assert server.client(None).post("/oidc/v1/token", data=form).status_code == 401


def test_a_replaced_admin_token_makes_nothing_more_and_what_it_made_can_be_revoked(database):
    async def main():
        directory = Directory(database)
        await directory.set_admin_token("first")
        first = await directory.authenticate("first")

        def make(secret):
            return directory.change(
                lambda db: credentials.add_token(db, accounts.named(db, "admin"), secret, "", first.proof)
            )

        made = await make("made")
        await directory.set_admin_token("second")
        # As a request would that passed the gate just before.
        with pytest.raises(RoadsteadError, match="revoked"):
            await make("too late")
        assert (await directory.authenticate("made")).is_admin
        second = await directory.authenticate("second")
        done = await directory.change(
            lambda db: revoking.revoke(db, "token", made.made_with, second, None, ())
        )
        assert [one.id for one in done.also_revoked] == [made.id]
        await directory.set_admin_token("first")
        assert (await directory.authenticate("first")).is_admin

    asyncio.run(main())
