import json
import time

import pytest

from tests.review.reviewing import OWNER, Reviewer, ReviewServer, ok


def test_the_link_shows_the_instructions_and_admits_a_named_guest(server):
    server.cli("review", "instructions", "agent", "Ask about **fees**.")
    assert ok(server.enter(None)) == {
        "needs_sign_in": False,
        "instructions": "Ask about **fees**.",
        "reviewer": None,
        "token": None,
    }
    guest = server.guest("  山田   花子 ")
    assert guest.name.startswith("guest:山田 花子#")
    assert ok(guest.http.get(guest.home))["reviewer"] == guest.name
    assert ok(server.http.get(OWNER))["guests"][0]["name"] == guest.name


def test_a_wrong_link_does_not_tell_whether_the_endpoint_exists(server):
    others_secret = server.link("other").partition("#")[2]
    refusals = [server.enter("Guest", endpoint, others_secret) for endpoint in ("agent", "absent", "\0")]
    assert {(r.status_code, r.json()["message"]) for r in refusals} == {
        (401, "This review link is wrong or has ended. Ask for a new one.")
    }


@pytest.mark.parametrize("name", ["", "  ", "a\0b", "\u202eadmin", "x" * 61])
def test_a_name_that_cannot_be_shown_is_refused(server, name):
    assert server.enter(name).status_code == 400


def test_a_guest_never_passes_for_a_user_or_a_namesake(server):
    first, second = server.guest("admin"), server.guest("admin")
    assert len({first.name, second.name, "admin"}) == 3
    assert server.row("agent", first.ask()["id"])["requester"] == first.name
    assert first.read(server.turn()).status_code == 404
    assert server.http.post("/api/v1/tokens", json={"user": first.name}).status_code == 400
    grant = {"principal": first.name, "level": "CAN_QUERY"}
    assert server.http.post("/api/v1/endpoints/agent/grants", json=grant).is_client_error


def test_a_guest_reaches_only_the_review_app_of_their_endpoint(server):
    guest = server.guest()
    turn_id = guest.ask()["id"]
    for method, address in [
        ("GET", "/api/v1/endpoints"),
        ("GET", OWNER),
        ("GET", f"/api/v1/endpoints/agent/turns/{turn_id}"),
        ("GET", "/api/v1/review/endpoints/other"),
        ("GET", "/api/v1/review/endpoints/absent"),
        ("POST", "/api/v1/tokens"),
        ("POST", "/api/v1/sql"),
        ("POST", "/serving-endpoints/agent/invocations"),
        ("POST", "/serving-endpoints/agent/served-models/feedback/invocations"),
        ("POST", "/api/2.0/vector-search/indexes/any/query"),
    ]:
        assert guest.http.request(method, address).status_code == 403, address
    assert server.client(None).post("/api/v1/session", json={"token": guest.token}).is_client_error


def test_only_managers_see_the_link(server):
    member = server.member("reviewer", "CAN_REVIEW")
    assert ok(member.http.get("/api/v1/endpoints/agent"))["review_app_url"] is None
    for address in ("", "/queues", "/ratings"):
        assert member.http.get(OWNER + address).status_code == 403
    outsider = Reviewer(server, server.user("outsider"), "outsider")
    assert outsider.send("Hello").status_code == 403


def test_revoking_or_replacing_the_link_ends_its_guests_access(server):
    for change in ("--replace", "--revoke"):
        guest, secret = server.guest(), server.link().partition("#")[2]
        turn_id = guest.ask()["id"]
        ok(guest.rate(turn_id, "positive"))
        review = json.loads(server.cli("review", "link", "agent", change, "--json").stdout)
        assert (review["url"], review["guests"]) == (server.link(), [])
        refused = [guest.send("Hi"), guest.read(turn_id), guest.rate(turn_id, None)]
        assert [r.status_code for r in [*refused, server.enter("Late", secret=secret)]] == [401] * 4
        assert len(server.assessments(turn_id)) == 1
    assert server.link() is None
    ok(server.http.post(f"{OWNER}/link"))
    assert guest.send("Hi").status_code == 401
    assert server.guest().ask()["status"] == "done"


def test_the_end_date_shuts_guests_out_and_can_be_moved(server):
    guest = server.guest()
    assert "It ended at 2020-01-01" in server.cli("review", "link", "agent", "--until", "2020-01-01").stdout
    assert (guest.send("Hi").status_code, server.enter("Late").status_code) == (401, 401)
    tomorrow = int(time.time() + 86_400) * 1000
    ok(server.http.patch(OWNER, json={"link_expires_at": tomorrow}))
    assert guest.send("Hi").status_code == 200
    assert ok(server.http.post(f"{OWNER}/link"))["link_expires_at"] == tomorrow
    ok(server.http.patch(OWNER, json={"link_expires_at": 1}))
    assert ok(server.http.post(f"{OWNER}/link"))["link_expires_at"] is None
    assert "--until takes" in server.cli("review", "link", "agent", "--until", "soon", check=False).stderr


def test_secrets_reach_no_log_and_no_table(server):
    guest = server.guest("Audited")
    queue = server.queue([guest.ask()["id"]])
    ok(guest.join(queue))
    audit = server.http.get("/api/v1/audit").text
    assert guest.name in audit
    stored = b"".join(file.read_bytes() for file in server.data.glob("*.db*"))
    assert guest.name.encode() in stored
    for secret in (server.link().partition("#")[2], guest.token):
        assert secret not in server.output + audit
        assert secret.encode() not in stored


def test_reviewers_must_sign_in_once_a_version_acts_for_its_callers(server):
    guest = server.guest(endpoint="other")
    turn_id = guest.ask()["id"]
    server.cli("deploy", "other.py", "--on-behalf-of")
    assert ok(server.enter(None, "other"))["needs_sign_in"] is True
    for refused in (server.enter("Guest", "other"), guest.send("Hi"), guest.read(turn_id)):
        assert refused.status_code == 401
        assert "must sign in" in refused.text
    member = server.member("signed-in", endpoint="other")
    assert server.row("other", member.ask()["id"])["requester"] == "signed-in"


def test_guests_are_rate_limited_each_and_together(tmp_path):
    limits = {"ENTRIES": "8", "MESSAGES": "1", "RATINGS": "2"}
    env = {f"ROADSTEAD_REVIEW_{what}_PER_MINUTE": limit for what, limit in limits.items()}
    with ReviewServer(tmp_path, env=env) as server:
        member = server.member("member")
        assert [server.enter("X", secret="wrong").status_code for _ in range(9)] == [401] * 8 + [429]
        first, *others = [server.guest() for _ in range(8)]
        assert server.enter("One too many").status_code == 429
        turn_id = first.ask()["id"]
        refused = first.send("Again")
        assert (refused.status_code, "retry-after" in refused.headers) == (429, True)
        assert [guest.send("Hi").status_code for guest in others] == [200] * 5 + [429] * 2
        assert [first.rate(turn_id, "positive").status_code for _ in range(3)] == [200, 200, 429]
        assert [member.send("Hi").status_code for _ in range(3)] == [200] * 3
