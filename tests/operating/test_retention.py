import json

import pytest

from roadstead.core.ids import now_ms
from roadstead.store.erasure import BATCH
from tests.operating.looking import erase, put, stored, tables_holding
from tests.support.server import wait_for


def days_ago(days):
    return now_ms() - int(days * 86_400_000)


def keep(server, endpoint, days, **more):
    return server.http.put(f"/api/v1/endpoints/{endpoint.name}/retention", json={"days": days, **more})


def test_old_turns_go_only_where_a_retention_is_set(server):
    endpoint, other = server.new_endpoint(), server.new_endpoint()
    old = server.fill(endpoint, 2 * BATCH + 1, started_at=days_ago(30.1))
    kept = server.fill(endpoint, 2, started_at=days_ago(29.9)) + server.fill(
        other, 2, started_at=days_ago(999)
    )
    server.assess(old[0], value=True)
    assert keep(server, endpoint, 30, dry_run=True).json() == {"days": 30, "expired": len(old)}
    assert server.http.get(f"/api/v1/endpoints/{endpoint.name}/retention").json() == {
        "days": None,
        "expired": 0,
    }

    said = server.cli("retention", endpoint.name, "--days", 30, "--json").stdout
    assert json.loads(said) == {"days": 30, "expired": len(old)}
    wait_for(lambda: not stored(server, old))
    assert (stored(server, kept), tables_holding(server, old[0])) == (set(kept), set())
    assert "keeps every turn" in server.cli("retention", endpoint.name, "--forever").stdout
    assert "retentions" not in tables_holding(server, endpoint.id)


@pytest.mark.parametrize("expiring", [[0], [1], [0, 1], [1, 0]])
def test_erasure_finds_turns_that_outlived_those_that_caused_them(server, expiring):
    endpoints, ids = [server.new_endpoint() for _ in range(3)], [None]
    for endpoint, requester in zip(endpoints, ("noor", "service:a", "service:b"), strict=True):
        ids += server.fill(endpoint, 1, requester=requester, parent_id=ids[-1], started_at=days_ago(9))
    del ids[0]
    for place in expiring:
        keep(server, endpoints[place], 1).raise_for_status()
        wait_for(lambda place=place: not stored(server, [ids[place]]))
    assert len(stored(server, ids)) == 3 - len(expiring)
    erase(server, principal="noor")
    assert (stored(server, ids), tables_holding(server, "'noor'")) == (set(), {"audit_log"})


def test_a_dataset_row_survives_retention_but_not_erasure(server):
    endpoint, model = server.new_endpoint(), server.new_endpoint()
    [asked] = server.fill(endpoint, 1, requester="vera", started_at=days_ago(9))
    [again] = server.fill(endpoint, 1, requester="admin", started_at=now_ms(), question="VERA-SAID")
    server.fill(model, 1, requester="service:a", parent_id=again, question="VERA-SAID")
    hers = {"endpoint_id": endpoint.id, "requester": "vera", "place": 0, "content": "VERA-SAID"}
    put(server, "dataset_rows", **hers, key="k", dataset_id="d", source_turn_id=asked)
    put(server, "evaluation_rows", **hers, run_id="r", turn_id=again, is_passed=True, brief="")
    keep(server, endpoint, 1).raise_for_status()
    wait_for(lambda: not stored(server, [asked]))
    assert tables_holding(server, "VERA-SAID") == {"dataset_rows", "evaluation_rows", "turn_bodies"}
    counts = erase(server, principal="vera")["rows"]
    assert counts == {"turns": 2, "dataset_rows": 1, "evaluation_rows": 1}
    assert tables_holding(server, "VERA-SAID") == set()


@pytest.mark.parametrize("days", [0, -1, 1.5, True, "7", 10**12])
def test_days_are_a_whole_number_from_one(on_sqlite, days):
    reply = on_sqlite.http.put("/api/v1/endpoints/echo/retention", json={"days": days})
    assert (reply.status_code, "`days`" in reply.text) == (400, True)


@pytest.mark.parametrize("with_logs", [False, True])
def test_a_deleted_endpoint_loses_its_bots_secret(server, with_logs):
    endpoint = server.new_endpoint()
    [turn_id] = server.fill(endpoint, 1, started_at=now_ms())
    keep(server, endpoint, 5).raise_for_status()
    mine = {"endpoint_id": endpoint.id}
    put(server, "channel_bots", **mine, app_id="a", tenant="t", sealed_secret="s", channels=[])
    put(server, "channel_messages", **mine, chat="c", activity_id="1", conversation_id="c", turn_id="no turn")
    server.http.delete(
        f"/api/v1/endpoints/{endpoint.name}", params={"delete_logs": with_logs}
    ).raise_for_status()
    left = tables_holding(server, endpoint.id) - {"endpoints", "turn_tallies"}
    assert left == (set() if with_logs else {"turns", "retentions", "channel_messages"})
    assert bool(stored(server, [turn_id])) != with_logs
