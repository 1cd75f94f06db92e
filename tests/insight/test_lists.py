import random
import unicodedata

import pytest

from tests.insight.history import START, WORDS, add_endpoint
from tests.store.rows import store, turn

TURNS = "/api/v1/endpoints/desk/turns"


def listed(desk, **filters):
    ids, parameters = [], {"limit": 200, **filters}
    while True:
        page = desk.server.http.get(TURNS, params=parameters).raise_for_status().json()
        ids += [turn["id"] for turn in page["turns"]]
        if page["next_cursor"] is None:
            return ids
        parameters["cursor"] = page["next_cursor"]


def plain(text):
    return unicodedata.normalize("NFKC", text or "").casefold()


def expected(desk, **filters):
    tests = {
        "q": lambda row, q: all(
            any(word in plain(text) for text in (row.question, row.answer, row.error))
            for word in plain(q).split()
        ),
        "status": lambda row, status: {200: "ok", 499: "cancelled"}.get(row.status_code, "error") == status,
        "status_code": lambda row, code: row.status_code == code,
        "version": lambda row, name: row.version_id == desk.versions[int(name[-1]) - 1],
        "user": lambda row, user: user in (row.requester, row.user_id),
        "conversation": lambda row, talk: row.conversation_id == talk,
        "origin": lambda row, origin: row.origin == origin,
        "include_tests": lambda row, _: row.origin not in ("evaluation", "rehearsal"),
        "rating": lambda row, rating: desk.ratings.get(row.id) == rating,
        "since": lambda row, since: row.started_at >= since,
        "until": lambda row, until: row.started_at < until,
    }
    return [row.id for row in desk.rows if all(tests[name](row, value) for name, value in filters.items())]


def test_paging_gives_every_turn_once_newest_first(desk):
    assert listed(desk) == [row.id for row in desk.rows]


@pytest.mark.parametrize(
    "words",
    [
        "京都",
        "港",
        "カタカナ",
        "abc",
        "école",
        "STRASSE",
        "привет",
        "100%",
        "a_b",
        "k\\s",
        "🙂",
        "needle",
        "keyerror",
    ],
)
def test_search_finds_any_part_of_a_text_in_any_case_or_width(desk, words):
    assert listed(desk, q=words) == expected(desk, q=words) != []


@pytest.mark.parametrize("rating", ["positive", "negative"])
def test_only_current_ratings_count(desk, rating):
    assert listed(desk, rating=rating) == expected(desk, rating=rating) != []


def test_any_mix_of_filters_equals_reading_every_turn(desk):
    chance, sizes = random.Random(1), []
    for _ in range(50):
        word = chance.choice(WORDS)
        choices = {
            "q": chance.choice(
                [word[chance.randrange(len(word)) :], f"{word} n1", f"n{chance.randrange(6000)}"]
            ),
            "status": chance.choice(["ok", "error", "cancelled"]),
            "status_code": chance.choice([200, 400]),
            "version": chance.choice(["v1", "2"]),
            "user": chance.choice(["analyst", f"user-{chance.randrange(300)}"]),
            "conversation": f"talk-{chance.randrange(500)}",
            "origin": chance.choice(["review", "evaluation"]),
            "rating": chance.choice(["positive", "negative"]),
            "since": START + chance.randrange(2000) * 30_000,
            "until": START + chance.randrange(2000) * 30_000,
        }
        filters = dict(chance.sample(sorted(choices.items()), chance.randint(2, 3)))
        wanted = expected(desk, **filters)
        assert listed(desk, limit=max(3, min(200, len(wanted) // 3)), **filters) == wanted, filters
        sizes.append(len(wanted))
    assert sum(map(bool, sizes)) > 20


def test_evaluations_and_rehearsals_can_be_left_out(desk):
    filters = {"status": "error", "include_tests": False}
    assert [] != listed(desk, **filters) == expected(desk, **filters) != expected(desk, status="error")


def test_a_quoted_phrase_keeps_its_order(desk):
    wanted = [row.id for row in desk.rows if "refund tide" in row.question]
    assert listed(desk, q='"Refund tide"') == wanted != []


def test_a_turn_is_found_by_its_id_and_linked_to_its_calls(desk):
    (lead, _), (aide, _) = add_endpoint(desk.database, "lead"), add_endpoint(desk.database, "aide")
    parent = "01900000-0000-7000-8000-000000000001"
    store(desk.database, turn("called", endpoint_id=aide, parent_id=parent), turn(parent, endpoint_id=lead))
    desk.server.stop()
    desk.server.start()
    http, path = desk.server.http, f"/api/v1/endpoints/lead/turns/{parent}/context"

    for words in (parent, "tr-" + parent.replace("-", "")):
        assert [
            t["id"] for t in http.get("/api/v1/endpoints/lead/turns", params={"q": words}).json()["turns"]
        ] == [parent]
    assert listed(desk, q=parent) == []
    assert [(t["endpoint"], t["id"]) for t in http.get(path).json()["called"]] == [("aide", "called")]
    assert http.get("/api/v1/endpoints/aide/turns/called/context").json()["parent"]["id"] == parent
    manager = desk.server.client(desk.server.user("lead-owner", lead="CAN_MANAGE"))
    assert manager.get(path).json()["called"] == []
    assert manager.get("/api/v1/endpoints/lead/turns/called").status_code == 404
    assert manager.get("/api/v1/endpoints/lead/turns/called/context").status_code == 404


def test_turns_need_can_manage_and_charts_can_view(desk):
    viewer = desk.server.client(desk.server.user("viewer", desk="CAN_VIEW"))
    stranger = desk.server.client(desk.server.user("stranger"))
    one = f"{TURNS}/{desk.rows[0].id}"
    for path in (TURNS, one, f"{one}/context", "/api/v1/endpoints/desk/turn-versions"):
        assert (desk.server.http.get(path).status_code, viewer.get(path).status_code) == (200, 403)
    for chart in ("traffic", "ratings", "scores"):
        path = f"/api/v1/endpoints/desk/charts/{chart}"
        assert (viewer.get(path).status_code, stranger.get(path).status_code) == (200, 403)


@pytest.mark.parametrize(
    ("name", "value"),
    [("q", "a\0b"), ("q", "x" * 501), ("cursor", "later"), ("limit", 0), ("since", 10**30), ("stauts", "ok")],
)
def test_a_bad_filter_is_named(desk, name, value):
    response = desk.server.http.get(TURNS, params={name: value})
    assert response.status_code == 400
    assert f"`{name}`" in response.text
