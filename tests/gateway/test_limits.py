import asyncio
from concurrent.futures import ThreadPoolExecutor

from roadstead.store import counters
from roadstead.store.counters import Claim, Counters
from roadstead.store.database import Database
from tests.models.service import model_service


def statuses(server, count, http=None, name="parrot"):
    return [
        server.invoke(name, {"messages": [{"role": "user", "content": "hi"}]}, http).status_code
        for _ in range(count)
    ]


def test_calls_that_arrive_together_are_counted_exactly(server):
    server.cli("gateway", "limit", "parrot", "--calls", 7)
    with ThreadPoolExecutor(20) as pool:
        replies = list(pool.map(lambda _: server.invoke("parrot", {"input": "hi"}), range(20)))
    refused = [reply for reply in replies if reply.status_code != 200]
    assert [reply.status_code for reply in refused] == [429] * 13
    assert refused[0].json()["message"] == "parrot allows 7 calls a minute for all callers together."
    assert 0 < int(refused[0].headers["retry-after"]) <= 60
    assert server.row("parrot", refused[0].headers["x-request-id"]) is None

    assert "No rate limits." in server.cli("gateway", "limit", "parrot").stdout
    assert statuses(server, 1) == [200]


def test_a_callers_own_limit_comes_before_their_groups_and_the_default(server):
    ann, bo, cy, di = (
        server.client(server.user(name, parrot="CAN_QUERY")) for name in ("ann", "bo", "cy", "di")
    )
    server.cli("group", "add", "crew", "bo", "cy", "di")
    limits = [
        {"key": "user", "calls": 1},
        {"key": "user_group", "principal": "crew", "calls": 3},
        {"key": "user", "principal": "di", "calls": 2},
    ]
    server.http.put(
        "/api/2.0/serving-endpoints/parrot/rate-limits", json={"rate_limits": limits}
    ).raise_for_status()
    assert statuses(server, 2, ann) == [200, 429]
    assert statuses(server, 2, bo) + statuses(server, 2, cy) == [200, 200, 200, 429]
    assert statuses(server, 3, di) == [200, 200, 429]


def test_tokens_are_limited(server):
    with model_service() as service:
        server.cli("model", "add", "metered", "--url", service.url)
        server.cli("gateway", "limit", "metered", "--tokens", 25, "--each-caller")
        assert statuses(server, 4, name="metered") == [200, 200, 200, 429]


def test_a_limit_without_a_number_is_refused(server):
    reply = server.http.put("/api/v1/endpoints/parrot/gateway", json={"rate_limits": [{"key": "user"}]})
    assert (reply.status_code, "needs `calls` or `tokens`" in reply.text) == (400, True)


def test_nodes_share_a_count_which_starts_again_after_a_minute(database_url, monkeypatch):
    now = [10**12]
    monkeypatch.setattr(counters, "now_ms", lambda: now[0])
    databases = [Database(database_url), Database(database_url)]
    databases[0].migrate()

    async def let_in():
        nodes = [Counters(database) for database in databases]
        counts = []
        for step in (0, 59_000, 1_000, 3_600_000):
            now[0] += step
            claims = [Claim("a", 1, 25), Claim("b", 1, 100)]
            fulls = await asyncio.gather(*(nodes[n % 2].take(claims[:: 1 - n % 2 * 2]) for n in range(60)))
            counts.append(fulls.count(None))
        return counts

    try:
        assert asyncio.run(let_in()) == [25, 0, 25, 25]
    finally:
        for database in databases:
            database.close()
