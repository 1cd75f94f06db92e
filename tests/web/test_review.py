"""The stakeholder's journeys through the review app."""

import json
import re

import pytest

from tests.review.reviewing import AGENT, FEES, OWNER, UNHURRIED, ReviewServer, ok
from tests.support.browser import assert_accessible, expect
from tests.support.server import wait_for
from tests.web.console import button, hold_first_fetch


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ReviewServer(tmp_path_factory.mktemp("review"), env=UNHURRIED) as running:
        ok(running.http.patch(OWNER, json={"instructions": "Ask about **berths**."}))
        yield running


def give_name(page, name="Dock crew"):
    page.get_by_label("Your name").fill(name)
    page.keyboard.press("Enter")
    return page


def say(page, message):
    page.get_by_label("Message").fill(message)
    # An answer can be read back, and rated, a moment before its stream ends.
    expect(button(page, "Send")).to_be_enabled()
    page.keyboard.press("Enter")


def ask(page, message):
    expect(page.get_by_label("Message")).to_be_visible()
    answers = button(page, "Good answer").count()
    say(page, message)
    expect(button(page, "Good answer")).to_have_count(answers + 1)


def current_assessments(server, name):
    query = (
        f"SELECT * FROM agent_payload_assessment_logs WHERE is_current AND source_id LIKE 'guest:{name}#%'"
    )
    return server.sql(query)


@pytest.mark.parametrize("screen", ["laptop", "phone"])
def test_a_guest_enters_chats_checks_a_source_and_rates(server, visit, screen):
    page = visit(server, server.link(), token=None, phone=screen == "phone", dark=screen == "phone")
    expect(page.get_by_role("region", name="Instructions").locator("strong")).to_have_text("berths")
    assert_accessible(page)
    ask(give_name(page, screen), "What does it cost?")
    assert "#" not in page.url

    button(page, "Source 1").click()
    expect(page.get_by_role("dialog")).to_contain_text(FEES)
    button(page, "Not relevant").click()
    expect(page.get_by_role("dialog").get_by_role("status")).to_have_text("Saved")
    assert_accessible(page)
    page.keyboard.press("Escape")

    button(page, "Good answer").click()
    button(page, "Bad answer").click()
    page.get_by_label("Incomplete").check()
    page.get_by_label("Comment").fill("No VAT")
    page.get_by_label("Corrected answer").fill("3 crowns, plus VAT.")
    assert_accessible(page)
    button(page, "Save").click()
    expect(page.get_by_label("Comment")).to_be_hidden()
    source, answer = sorted(current_assessments(server, screen), key=lambda row: row["position"] is None)
    assert (source["position"], json.loads(source["value"])) == (0, "false")
    assert (answer["rating"], answer["corrected_answer"]) == ("negative", "3 crowns, plus VAT.")

    page.reload()
    expect(button(page, "Bad answer")).to_have_attribute("aria-pressed", "true")
    button(page, "Edit details").click()
    expect(page.get_by_label("Incomplete")).to_be_checked()
    expect(page.get_by_label("Comment")).to_have_value("No VAT")
    page.get_by_text("History").click()
    expect(page.locator("details .badge")).to_have_text(["Bad", "Bad", "Good"])


def test_earlier_conversations_reopen_and_go_on(server, visit):
    page = give_name(visit(server, server.link(), token=None, phone=True))
    ask(page, "tools please")
    expect(page.get_by_role("cell", name="Dinghy")).to_be_visible()
    expect(page.locator("pre")).to_have_text("print('fee')")
    page.get_by_text("look_up_fee").click()
    expect(page.get_by_text("nine crowns")).to_be_visible()
    button(page, "Menu").click()
    assert_accessible(page)
    # The old conversation is gone before the browser can deliver another key.
    follow = "async link => { await link.click(); return document.querySelectorAll('article').length }"
    assert page.get_by_role("link", name="New conversation").evaluate(follow) == 0
    ask(page, "say Unrelated")

    button(page, "Menu").click()
    page.get_by_role("link", name="tools please").click()
    expect(page.get_by_role("cell", name="Dinghy")).to_be_visible()
    ask(page, "request")
    expect(page.get_by_role("article").last).to_contain_text("tools please")
    expect(page.get_by_role("log")).not_to_contain_text("Unrelated")

    stranger = give_name(visit(server, f"{page.url}#{server.link().partition('#')[2]}", token=None))
    expect(stranger.get_by_text("Ask the agent something")).to_be_visible()


def test_an_answer_can_be_stopped_and_a_failure_asked_again(server, visit):
    page = give_name(visit(server, server.link(), token=None))
    say(page, "slow")
    expect(page.get_by_role("article")).to_contain_text("Still thinking. Still thinking.")
    button(page, "Stop").click()
    expect(button(page, "Good answer")).to_have_count(1)
    expect(page.get_by_role("article")).to_contain_text("Stopped.")
    ask(page, "fail")
    expect(page.get_by_role("alert")).to_have_text("The agent could not finish this answer.")
    button(page, "Ask again").click()
    expect(button(page, "Good answer")).to_have_count(3)
    ask(page, "say Back again")
    expect(page.get_by_role("article")).to_have_count(4)


def test_what_was_written_stays_text_and_the_secret_is_in_no_address(server, visit):
    page = visit(server, "/review", token=None)
    requests = []
    page.on("request", lambda request: requests.append(request))
    page.goto(server.link())
    give_name(page, "<b>admin</b>")
    ask(page, f"say <img src=x> [link](javascript:void(0)) ![chart]({server.url}/picture.png)")
    expect(page.get_by_role("article")).to_contain_text("<img src=x>")
    expect(page.locator("main img, a[href^=javascript]")).to_have_count(0)
    expect(page.get_by_role("navigation")).to_contain_text("<b>admin</b>Guest")
    sent = "".join(request.url.partition("#")[0] + request.headers.get("referer", "") for request in requests)
    assert "/chat" in sent
    assert "picture" not in sent
    assert server.link().partition("#")[2] not in sent


def test_a_replaced_link_shuts_an_open_page_and_the_new_one_admits_again(server, visit):
    page = give_name(visit(server, server.link(), token=None))
    ask(page, "Hello")
    # Typed first, because a fetch that is still under way may shut the page before the message does.
    page.get_by_label("Message").fill("Still there?")
    expect(button(page, "Send")).to_be_enabled()
    ok(server.http.post(f"{OWNER}/link"))
    page.keyboard.press("Enter")
    expect(page.get_by_text("You have no access")).to_be_visible()
    expect(page.get_by_text("This review link is wrong or has ended.")).to_be_visible()
    assert_accessible(page)
    page.goto(server.link())
    ask(give_name(page), "Hello again")
    button(page, "Leave").click()
    button(page.get_by_role("dialog"), "Leave").click()
    expect(page.get_by_label("Your name")).to_be_visible()


def test_an_on_behalf_of_agents_queue_link_leads_through_signing_in(server, visit):
    server.cli("deploy", AGENT, "--name", "personal", "--on-behalf-of")
    token = server.user("expert", personal="CAN_QUERY")
    ok(server.invoke("personal", {"input": "Queued question"}))
    url = json.loads(server.cli("review", "queue", "personal", "Checks", "--latest", 1, "--json").stdout)[
        "url"
    ]
    page = visit(server, url, token=None)
    expect(page.get_by_text("acts for the person who asks")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("link", name="Sign in").click()
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Queued question")).to_be_visible()
    page.get_by_role("link", name="New conversation").click()
    ask(page, "request")
    expect(page.get_by_role("article")).to_contain_text(re.compile('"user_id": "expert"'))


def test_an_expert_works_through_a_queue_by_keyboard(server, visit):
    questions = [
        {"name": "correct", "title": "Correct?", "kind": "pass_fail"},
        {"name": "tone", "title": "Tone?", "kind": "choice", "options": ["Warm", "Cold"]},
        {"name": "score", "title": "Score?", "kind": "number"},
        {"name": "facts", "title": "Facts?", "kind": "facts", "is_required": False},
        {"name": "fee", "title": "Fee?", "kind": "number", "maximum": 99, "is_required": False},
    ]
    turns = [server.turn(f"Question {number}") for number in (1, 2)]
    queue = server.queue(turns, questions=questions)
    page = give_name(visit(server, queue["url"], token=None), "Keys")
    expect(page.get_by_label("Pass")).to_be_focused()
    assert_accessible(page)
    page.keyboard.type("1n")
    expect(page.get_by_text("Question 2")).to_be_visible()
    page.keyboard.type("p")
    expect(page.get_by_text("Question 1")).to_be_visible()
    expect(page.get_by_label("Pass")).to_be_checked()
    expect(page.get_by_label("Pass")).to_be_focused()
    page.keyboard.type("2143 crowns\nper night")
    page.keyboard.press("Tab")
    page.keyboard.type("2.5")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("1 of 2 done")).to_be_visible()
    expect(page.get_by_text("Question 2")).to_be_visible()
    expect(page.get_by_label("Pass")).to_be_focused()
    page.keyboard.type("125")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("All done.")).to_be_visible()

    items = ok(server.http.get(f"{OWNER}/queues/{queue['id']}/results"))["items"]
    assert [answers for item in items for answers in item["answers"].values()] == [
        {"correct": "negative", "tone": "Warm", "score": 4, "facts": ["3 crowns", "per night"], "fee": 2.5},
        {"correct": "positive", "tone": "Cold", "score": 5},
    ]
    page.reload()
    page.get_by_role("link", name="Look over your answers").click()
    expect(page.get_by_label("Facts?")).to_have_value("3 crowns\nper night")
    ok(server.http.put(f"{OWNER}/queues/{queue['id']}/assignees", json={"assignees": []}))
    page.reload()
    expect(page.get_by_text("This queue is not assigned to you")).to_be_visible()


def test_a_slow_first_fetch_hides_neither_a_joined_queue_nor_an_answers_rating(server, visit):
    page = visit(server, server.queue([server.turn("Queued question")])["url"], token=None)
    hold_first_fetch(page, "**/api/**/queues", "**/api/**/join")
    hold_first_fetch(page, "**/api/**/conversations/*", "**/api/**/chat")
    expect(give_name(page).get_by_text("Queued question")).to_be_visible()
    page.get_by_role("link", name="New conversation").click()
    ask(page, "Hello")


def test_the_owner_edits_the_instructions_and_ends_replaces_and_revokes_the_link(server, visit):
    guest = server.guest("Night shift")
    ok(guest.rate(guest.ask()["id"], "negative", comment="<i>Too dear</i>"))
    page = visit(server, "/app/endpoints/agent/review")
    expect(page.get_by_label("Review link")).to_have_value(server.link())
    expect(page.get_by_role("list", name="Guests")).to_contain_text("Night shift")
    expect(page.get_by_role("list", name="Latest ratings")).to_contain_text("<i>Too dear</i>")
    assert_accessible(page)

    button(page, "Edit instructions").click()
    page.get_by_role("textbox", name="Instructions").fill("Ask about **berths** and tides.")
    page.get_by_label("Custom inputs").fill("[broken")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("must be a JSON object")
    page.get_by_label("Custom inputs").fill("")
    button(page, "Save").click()
    wait_for(lambda: "tides" in ok(guest.http.get(guest.home))["instructions"])

    button(page, "End date").click()
    page.get_by_label("End date").fill("2020-01-01T12:00")
    button(page, "Save").click()
    expect(page.get_by_text("Ended", exact=True)).to_be_visible()
    assert guest.send("Hi").status_code == 401
    button(page, "Revoke").click()
    button(page, "Revoke the link").click()
    button(page, "Make a new link").click()
    button(page, "Make the link").click()
    expect(page.get_by_text("Active", exact=True)).to_be_visible()
    expect(page.get_by_label("Review link")).to_have_value(server.link())


def test_the_owner_makes_a_queue_from_logged_turns_and_sees_agreement(server, visit):
    first, second, _ = (server.turn(f"Mooring {word}") for word in ("one", "two", "three"))
    member, guest = server.member("pilot"), server.guest("Day shift")
    page = visit(server, "/app/endpoints/agent/review", phone=True)
    page.get_by_role("link", name="New queue").click()
    page.get_by_label("Queue name").fill("Moorings")
    button(page, "Make the queue").click()
    expect(page.get_by_role("alert")).to_have_text("Pick at least one turn.")
    page.get_by_label("Search turns").fill("mooring")
    expect(page.locator(".turn-picker > label")).to_have_count(3)
    page.get_by_label("All shown").check()
    page.get_by_label("Mooring three").uncheck()
    button(page, "Add a question").click()
    added = page.get_by_role("group", name="Question 3")
    added.get_by_label("Question").fill("Which tone?")
    added.get_by_label("Kind of answer").select_option("Choice")
    added.get_by_label("Options").fill("Warm\nCold\n")
    page.get_by_label("Users and groups").fill("pilot")
    page.get_by_label("Day shift").check()
    assert_accessible(page)
    button(page, "Make the queue").click()
    expect(page.get_by_text("0 of 2 turns reviewed")).to_be_visible()

    queue = {"id": page.url.rpartition("/")[2]}
    for turn_id, tone in [(first, "Warm"), (second, "Cold")]:
        ok(member.answer(queue, turn_id, answer_correct="positive", which_tone="Warm"))
        ok(guest.answer(queue, turn_id, answer_correct="positive", which_tone=tone))
    page.reload()
    expect(page.get_by_text(re.compile(r"^\d+% agreement$"))).to_have_text(
        ["100% agreement", "50% agreement"]
    )
    assert_accessible(page)
    button(page, "Disputed").click()
    expect(page.get_by_role("list", name="Answers").get_by_role("link")).to_have_text(["Mooring two"])

    button(page, "Remove from the queue").click()
    button(page, "Remove").click()
    expect(page.get_by_text("1 of 1 turn reviewed")).to_be_visible()
    button(page, "Add turns").click()
    page.get_by_label("Mooring three").check()
    button(page, "Add").click()
    expect(page.get_by_text("1 of 2 turns reviewed")).to_be_visible()
    button(page, "Assign").click()
    page.get_by_role("checkbox", name="Day shift").uncheck()
    button(page, "Save").click()
    wait_for(lambda: guest.item(queue, first).status_code == 404)
    button(page, "Delete").click()
    button(page, "Delete the queue").click()
    expect(page.get_by_role("link", name="New queue")).to_be_visible()
    assert member.item(queue, first).status_code == 404
