import asyncio
import hashlib
import json
import random

import pytest

from roadstead.core.ids import new_id, now_ms
from roadstead.store import whereabouts
from roadstead.store.block_tables import BLOCK_TURNS
from roadstead.store.sealing import seal_full_blocks
from roadstead.store.whereabouts import NOT_ERASED, Person
from tests.operating.looking import erase, is_on_disk, put, stored, tables_holding, wordy_turn
from tests.store.rows import fetch, store, turn
from tests.support.server import wait_for


def test_no_table_is_forgotten():
    ways = [
        whereabouts.of_turns(["id"]),
        whereabouts.of_turns(["id"], "source_turn_id"),
        whereabouts.of_person(Person(name="name")),
        whereabouts.of_person(Person(label="label")),
    ]
    reached = {"turns", "turn_bodies"} | {table.name for way in ways for table, _ in way}
    listed = set().union(*NOT_ERASED.values())
    assert not reached & listed
    forgotten = {table.name for table in whereabouts.all_tables()} - reached - listed
    assert not forgotten, "Give these a column that store/whereabouts.py knows, or list them in NOT_ERASED."


def test_a_principal_is_erased_everywhere_and_nobody_else(server):
    with server.client(server.user("ines", echo="CAN_QUERY")) as ines:
        conversation = ines.post("/v1/conversations", json={"metadata": {"about": "INES-SAID"}}).json()["id"]
        item = {"role": "user", "content": "INES-SAID too"}
        ines.post(f"/v1/conversations/{conversation}/items", json={"items": [item]}).raise_for_status()
        body = {"model": "echo", "input": "INES-SAID hello"}
        hers = [
            ines.post("/v1/responses", json={**body, "conversation": conversation}),
            ines.post("/v1/responses", json=body, headers={"idempotency-key": "once"}),
            ines.post("/v1/responses", json={**body, "stream": "INES-SAID"}),
        ]
    assert [reply.status_code for reply in hers] == [200, 200, 400]
    first = hers[0].headers["x-request-id"]
    model = server.new_endpoint()
    [child] = server.fill(model, 1, requester="service:echo", parent_id=first, question="INES-SAID")
    server.fill(model, 1, requester="service:other", parent_id=child, question="INES-SAID")
    other = server.invoke("echo", {"input": "someone else"}).headers["x-request-id"]
    server.assess(other, source_id="ines", value=False, comment="INES-SAID first")
    server.assess(other, source_id="ines", value=False, comment="INES-SAID wrong")
    server.assess(other, source_id="omar", value=True, comment="OMAR-SAID right")
    server.assess(first, source_id="omar", value=True, comment="about INES-SAID")
    here = {"endpoint_id": model.id, "conversation_id": "c", "turn_id": first}
    put(server, "review_chats", **here, reviewer="ines")
    put(server, "channel_messages", **here, chat="chat", activity_id="1")
    put(server, "review_items", queue_id="q", turn_id=first, place=0)
    put(server, "review_assignees", queue_id="q", name="ines")
    put(server, "refusals", hour=0, endpoint_id="", requester="ines", status_code=404, count=1)

    before = tables_holding(server, "INES-SAID")
    assert before >= {"turn_bodies", "assessments", "conversations", "conversation_items", "run_pieces"}
    counted = erase(server, principal="ines", dry_run=True)
    assert counted["turns"] == {"echo": 3, model.name: 2}
    assert counted["rows"].items() >= {"turns": 5, "assessments": 3, "conversation_items": 3}.items()
    assert tables_holding(server, "INES-SAID") == before

    said = server.cli("erase", "ines").stdout
    assert all(words in said for words in ("Erased", "does not reach", "Exports and backups"))
    assert tables_holding(server, "INES-SAID") == tables_holding(server, first) == set()
    assert tables_holding(server, "'ines'") == {"principals", "audit_log"}
    assert tables_holding(server, "OMAR-SAID") == {"assessments", "turn_bodies"}
    assert erase(server, principal="ines")["rows"] == {}
    entries = server.sql(
        "SELECT action FROM audit_log WHERE target = 'ines' AND action LIKE '%eras%' ORDER BY seq"
    )
    assert [entry["action"] for entry in entries][:3] == ["count for erasure", "begin erasure", "erase"]


def test_a_label_is_erased_and_is_not_kept_in_the_audit_log(server):
    label, endpoint = "jo@example.com", server.new_endpoint()
    conversation = server.http.post("/v1/conversations", json={"metadata": {"of": label}}).json()["id"]
    body = {"model": "echo", "input": "JO-SAID", "context": {"user_id": label}}
    server.http.post("/v1/responses", json={**body, "conversation": conversation}).raise_for_status()
    first = server.http.post("/v1/responses", json=body).json()["id"]
    unlabelled = {"model": "echo", "input": "and then?", "previous_response_id": first}
    server.http.post("/v1/responses", json=unlabelled).raise_for_status()
    namesake = server.fill(endpoint, 1, requester="another-app", user_id=label)
    others = server.fill(endpoint, 1, requester="admin", user_id="someone else")
    server.assess(others[0], source_id="admin", source_label=label, value=True, comment="JO-SAID")

    done = server.cli("erase", "--user-id", label, "--sent-by", "admin", "--json")
    assert json.loads(done.stdout)["turns"] == {"echo": 3}
    assert (tables_holding(server, "JO-SAID"), stored(server, namesake)) == (set(), set(namesake))
    erase(server, user_id=label)
    assert (tables_holding(server, label), stored(server, others)) == (set(), set(others))
    assert tables_holding(server, hashlib.sha256(label.encode()).hexdigest()) == {"audit_log", "erasures"}


def test_a_label_that_is_an_accounts_id_leaves_the_account_alone(server):
    server.user("shut-out")
    [(user_id,)] = fetch(server.database, "SELECT id FROM principals WHERE name = 'shut-out'")
    put(server, "disabled_users", user_id=user_id)
    assert erase(server, user_id=user_id)["rows"] == {}
    assert "disabled_users" in tables_holding(server, user_id)


def test_a_guest_is_erased(server):
    name = "guest:Pia#0a0b0c0d"
    put(server, "review_guests", name=name, endpoint_id="e", digest="d", link_digest="l", created_at=0)
    assert erase(server, principal=name)["rows"] == {"review_guests": 1}
    assert tables_holding(server, name) == {"audit_log"}


def test_what_was_derived_from_the_turns_goes_with_them(server):
    endpoint = server.new_endpoint()
    server.fill(endpoint, 3, requester="tallied", started_at=now_ms())
    server.fill(server.new_endpoint(), BLOCK_TURNS)
    asyncio.run(seal_full_blocks(server.database))
    assert "turn_tallies" in tables_holding(server, endpoint.id)
    erase(server, principal="tallied")
    assert tables_holding(server, endpoint.id) == {"endpoints"}


def test_no_byte_stays_in_the_sqlite_files(on_sqlite):
    chance, endpoint, file = random.Random(3), on_sqlite.new_endpoint(), on_sqlite.folder / "turns.db"
    people = [chance.randrange(6) for _ in range(3000)]
    assert not any(
        store(on_sqlite.database, *(wordy_turn(chance, n, endpoint_id=endpoint.id) for n in people))
    )
    for person in range(5):
        assert is_on_disk(file, f"<WORDS-OF-{person}>")
        assert erase(on_sqlite, user_id=f"p{person}")["rows"] == {"turns": people.count(person)}
        assert not is_on_disk(file, f"<WORDS-OF-{person}>")


def test_a_turn_that_was_under_way_is_erased_once_it_is_stored(server):
    endpoint, began = server.new_endpoint(), now_ms()
    # The call to a model has ended, but nothing says yet whose it is.
    child = server.fill(endpoint, 1, requester="service:echo", parent_id=(slow := new_id()), started_at=began)
    assert erase(server, user_id="in-flight")["rows"] == {}
    kept = server.fill(endpoint, 1, user_id="in-flight", started_at=now_ms() + 1)
    kept += server.fill(endpoint, 1, user_id="beside them", started_at=began)
    store(server.database, turn(slow, endpoint_id=endpoint.id, user_id="in-flight", started_at=began))
    wait_for(lambda: not stored(server, [slow, *child]))
    assert stored(server, kept) == set(kept)


@pytest.mark.parametrize(
    "body", [{}, {"principal": ""}, {"principal": "a", "user_id": "b"}, {"principal": "a", "sent_by": "b"}]
)
def test_an_erasure_names_exactly_one_person(on_sqlite, body):
    assert on_sqlite.http.post("/api/v1/erasures", json=body).status_code == 400


def test_only_an_admin_erases(server):
    with server.client(server.user("manager", echo="CAN_MANAGE")) as manager:
        assert (
            manager.post("/api/v1/erasures", json={"principal": "admin", "dry_run": True}).status_code == 403
        )
    assert erase(server, principal="nul\0 %")["rows"] == {}
