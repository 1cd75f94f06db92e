"""The owner's list of turns, a turn's page and the dashboard, in Chromium."""

import re

import pytest

from tests.insight.history import assess, rating
from tests.support.browser import assert_accessible, expect
from tests.web.turns_desk import HOSTILE, open_desk

ARCHIVE = "/app/endpoints/archive"
GUIDE = "/app/endpoints/guide/turns"


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with open_desk(tmp_path_factory.mktemp("turns")) as opened:
        yield opened


def expect_listed(page, rows):
    assert rows
    expect(page.locator(".row-link")).to_have_text([row.question for row in rows])


def card(page, title):
    return page.locator(".card").filter(has=page.get_by_role("heading", name=title, exact=True))


def test_paging_goes_both_ways_and_has_an_address(desk, visit):
    page = visit(desk.server, f"{ARCHIVE}/turns")
    expect_listed(page, desk.rows[:50])
    for start in (50, 100, 150):
        page.get_by_role("link", name="Older").click()
        expect_listed(page, desk.rows[start : start + 50])
    expect(page.get_by_role("link", name="Older")).to_have_count(0)
    page.get_by_role("link", name="Newer").click()
    expect_listed(page, desk.rows[100:150])

    shared = visit(desk.server, page.url)
    expect_listed(shared, desk.rows[100:150])
    shared.get_by_label("Status").select_option("Failed")
    expect_listed(shared, [row for row in desk.rows if row.status_code == 424])


def test_filters_add_up_and_survive_a_reload_and_a_visit_to_a_turn(desk, visit):
    page = visit(desk.server, f"{ARCHIVE}/turns")
    page.get_by_label("Search").fill("REFUND")
    rows = [row for row in desk.rows if "refund" in row.question]
    expect_listed(page, rows)
    expect(page.locator("mark").first).to_have_text("refund")
    page.get_by_label("Version").select_option("v2")
    page.get_by_label("Rating").select_option("Rated good")
    rows = [
        row for row in rows if row.version_id == desk.versions[1] and desk.ratings.get(row.id) == "positive"
    ]
    expect_listed(page, rows)
    page.get_by_label("User").fill(rows[0].user_id)
    page.wait_for_url(re.compile("user="))
    rows = [row for row in rows if row.user_id == rows[0].user_id]

    page.reload()
    page.locator(".row-link").first.click()
    page.get_by_role("link", name="Back to turns").click()
    expect_listed(page, rows)
    expect(page.get_by_label("Search")).to_have_value("REFUND")
    page.get_by_role("link", name="Clear filters").click()
    expect(page.get_by_label("Search")).to_have_value("")
    expect_listed(page, desk.rows[:50])


def test_a_time_can_be_recent_or_between_two_moments(desk, visit):
    since, until = desk.rows[30].started_at, desk.rows[10].started_at
    page = visit(desk.server, f"{ARCHIVE}/turns?since={since}&until={until}")
    expect_listed(page, desk.rows[11:31])
    page.get_by_label("To", exact=True).fill("2999-01-01T00:00")
    expect_listed(page, desk.rows[:31])
    page.clock.set_fixed_time((desk.rows[3].started_at + 3_599_000) / 1000)
    page.get_by_label("Time", exact=True).select_option("Last hour")
    expect_listed(page, desk.rows[:4])


def test_interleaved_conversations_are_grouped_and_can_be_walked(desk, visit):
    for question, conversation in [("mooring 1", "a"), ("mooring 2", "b"), ("mooring 3", "a")]:
        desk.ask(question, conversation)
    page = visit(desk.server, f"{GUIDE}?q=mooring")
    expect(page.locator(".row-link")).to_have_text(["mooring 3", "mooring 1", "mooring 2"])
    page.get_by_label("Group by conversation").click()
    expect(page.locator(".row-link")).to_have_text(["mooring 3", "mooring 2", "mooring 1"])

    page.get_by_role("link", name="mooring 1").click()
    around = page.get_by_role("list", name="Conversation").get_by_role("link")
    expect(around).to_contain_text(["mooring 1", "mooring 3"])
    around.last.click()
    expect(page.locator(".question")).to_have_text("mooring 3")


def test_empty_missing_and_forbidden_pages_say_so(desk, visit):
    page = visit(desk.server, "/app/endpoints/unused/turns")
    expect(page.get_by_text("No turns yet")).to_be_visible()
    for address, words in {
        "/app/endpoints/unused/dashboard": "No turns in this time",
        f"{ARCHIVE}/turns?q=zzzz(": "No turns match",
        f"{ARCHIVE}/turns?version=v9": "has never had a version 'v9'",
        f"{ARCHIVE}/turns/nothing": "has no turn 'nothing'",
        f"{ARCHIVE}/turns/turn-0": "This turn has no trace",
        f"{ARCHIVE}/dashboard?since=9&until=3": "must be before",
    }.items():
        page.goto(address)
        expect(page.get_by_text(words)).to_be_visible()
    viewer = visit(desk.server, f"{ARCHIVE}/turns", token=desk.server.user("viewer", archive="CAN_VIEW"))
    expect(viewer.get_by_text("You have no access to this")).to_be_visible()


def test_a_turn_shows_its_answer_verdicts_and_the_agent_that_it_called(desk, visit):
    turn = desk.ask("What does it cost?", delegate=True)
    said = {"comment": "No tax.", "reasons": ["Incomplete"], "corrected_answer": "37 euros."}
    judged = {"source_type": "llm_judge", "source_id": "judge", "name": "grounded", "value": False}
    marked = rating("true") | {"position": 1}
    desk.write(assess, [(turn, rating("negative") | said), (turn, marked), (turn, judged)])
    page = visit(desk.server, f"{GUIDE}/{turn}")

    expect(page.get_by_role("article", name="Answer").get_by_role("cell", name="36")).to_be_visible()
    for words in ("Bad answer", "No tax.", "Incomplete", "37 euros.", "Source 2Relevant"):
        expect(card(page, "Ratings")).to_contain_text(words)
    expect(card(page, "Judges' scores")).to_contain_text("groundedFail")
    page.get_by_role("link", name="tides: When is high water?").click()
    expect(page.get_by_role("article", name="Answer")).to_have_text("High water is at 14:20.")
    card(page, "Called by").get_by_role("link").click()
    page.wait_for_url(f"**/{turn}")


def test_a_failure_is_listed_by_its_cause_and_a_bad_request_can_be_read(desk, visit):
    desk.ask("Book pontoon 9", fail="no such pontoon")
    page = visit(desk.server, f"{GUIDE}?q=pontoon")
    expect(page.locator("td .failed")).to_have_text("KeyError: 'no such pontoon'")
    page.locator(".row-link").click()
    page.get_by_text("The whole error").click()
    expect(card(page, "Turn")).to_contain_text("in free_berths")

    refused = desk.server.http.post("/serving-endpoints/guide/invocations", content="{not JSON")
    page.goto(f"{GUIDE}/{refused.headers['x-request-id']}")
    page.get_by_text("Request", exact=True).click()
    expect(card(page, "Turn")).to_contain_text(re.compile(r"status 400.*\{not JSON"))


def test_the_dashboard_counts_real_traffic_by_version_and_leads_to_its_turns(desk, visit):
    real = [row for row in desk.rows if row.origin == "api"]
    page = visit(desk.server, f"{ARCHIVE}/dashboard")
    expect(page.locator(".stat strong").first).to_have_text(str(len(real)))
    for title in ("Turns", "Errors", "Latency", "Time to first token", "Tokens", "Ratings", "groundedness"):
        expect(page.get_by_role("img", name=f"{title} over time")).to_contain_text("v1v2")

    own = [row for row in real if row.version_id == desk.versions[1]]
    cells = page.get_by_role("row", name="v2").get_by_role("cell")
    expect(cells.nth(1)).to_have_text(str(len(own)))
    expect(cells.nth(6)).to_contain_text(f"of {sum(row.id in desk.ratings for row in own)}")
    median = cells.nth(3).inner_text()
    page.get_by_role("button", name="99th").click()
    expect(cells.nth(3)).not_to_have_text(median)

    page.get_by_label("Version", exact=True).select_option("v2")
    expect(page.locator(".stat strong").first).to_have_text(str(len(own)))
    failed = [row for row in own if row.status_code == 424]
    page.get_by_role("link", name=f"{len(failed)} failed").click()
    expect_listed(page, failed)


@pytest.mark.parametrize("look", [{}, {"phone": True, "dark": True}], ids=["desktop", "dark phone"])
def test_hostile_text_stays_text_and_every_page_is_accessible(desk, visit, look):
    label = HOSTILE[:200]
    desk.ask(HOSTILE, label, label, fail=HOSTILE)
    turn = desk.ask(HOSTILE, label, label, echo=HOSTILE)
    said = {"comment": HOSTILE, "reasons": [HOSTILE], "corrected_answer": HOSTILE, "source_label": HOSTILE}
    judged = {"source_type": "code", "source_id": HOSTILE, "name": HOSTILE, "value": 0.5}
    desk.write(assess, [(turn, rating("negative") | said), (turn, judged)])
    page = visit(desk.server, f"{GUIDE}?q=script", **look)

    def check(shown):
        expect(shown.first).to_contain_text("<script>")
        assert page.locator("main :is(img, script, a[href^=javascript])").count() == 0
        assert not page.evaluate("window.hacked")
        assert_accessible(page)

    check(page.locator(".row-link"))
    page.locator(".row-link").first.click()
    page.get_by_role("treeitem", name="search").click()
    expect(page.get_by_role("region", name="Span")).to_contain_text("score 0.831")
    expect(page.get_by_role("list", name="Conversation")).to_be_visible()
    check(page.get_by_role("region", name="Span"))
    page.get_by_role("link", name="Dashboard").click()
    check(page.get_by_role("table", name="Versions"))
