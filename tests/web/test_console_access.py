import pytest

from tests.demo.running import PASSAGE, QUESTION, Demo
from tests.support.browser import assert_accessible, expect
from tests.web.console import button, copied, field, hold_first_fetch, row, submit


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Demo(tmp_path_factory.mktemp("console")) as demo:
        yield demo


def test_a_stranger_signs_in_reaches_the_shared_address_and_signs_out(server, visit):
    page = visit(server, "/app/endpoints/docs_helper/logs?kind=build", token=None)
    field(page, "Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_be_visible()
    assert_accessible(page)
    field(page, "Token").fill(server.token)
    page.keyboard.press("Enter")
    expect(button(page, "Build")).to_have_attribute("aria-pressed", "true")
    assert page.evaluate("document.cookie") == ""
    button(page, "Sign out").click()
    expect(field(page, "Token")).to_be_visible()
    assert page.request.get("/api/v1/me").status == 401


def test_a_login_link_works_once_and_leads_only_to_our_own_pages(server, visit):
    link = server.cli("login").stdout.strip()
    page = visit(server, link.replace("#", f"?next=//127.0.0.1:{server.port}/health#"), token=None)
    expect(field(page, "Message")).to_be_visible()
    assert page.url == f"{server.url}/app/playground?endpoint=docs_helper"
    again = visit(server, link, token=None)
    expect(again.get_by_role("alert")).to_contain_text("This link has been used")
    assert "#" not in again.url


def test_pages_have_a_strict_policy(server):
    headers = server.client(None).get("/app/playground").headers
    assert headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
    assert "unsafe" not in headers["content-security-policy"]
    assert headers["referrer-policy"] == "no-referrer"


def test_a_citation_opens_its_passage_by_keyboard(server, visit):
    page = visit(server, "/app/")
    button(page, QUESTION).click()
    expect(button(page, "Show this trace")).to_be_visible()
    citation = button(page, "Source 1")
    citation.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text(PASSAGE)
    page.keyboard.press("Escape")
    expect(citation).to_be_focused()


def test_a_click_outside_closes_a_dialog_unless_something_would_be_lost(server, visit):
    page = visit(server, "/app/access")
    dialog = page.get_by_role("dialog")
    button(page, "New token").click()
    dialog.click(position={"x": 8, "y": 30})
    expect(dialog).to_be_visible()
    page.mouse.click(5, 5)
    expect(dialog).to_be_hidden()
    expect(button(page, "New token")).to_be_focused()

    button(page, "New token").click()
    field(dialog, "User").fill("bosun")
    page.mouse.click(5, 5)
    button(dialog, "Create").click()
    expect(button(dialog, "Copy the token")).to_be_visible()
    page.mouse.click(5, 5)
    button(dialog, "Done").click()


def test_a_slow_first_fetch_does_not_hide_what_a_dialog_added(server, visit):
    page = visit(server, "/app/nowhere")
    hold_first_fetch(page, "**/api/v1/groups", "**/api/v1/groups/*")
    page.goto("/app/access/groups")
    submit(page, "New group", "Add", Name="night-watch")
    expect(row(page, "night-watch")).to_be_visible()


def test_a_token_is_shown_once_and_revoking_it_ends_its_session(server, visit):
    page = visit(server, "/app/access")
    submit(page, "New token", "Create", User="pilot", Comment="<b>laptop</b>")
    token = copied(page, "Copy the token")
    button(page, "Done").click()
    expect(row(page, "<b>laptop</b>")).to_contain_text("in 3 months")
    assert token not in page.content()

    theirs = visit(server, "/app/access", token=token)
    expect(theirs.get_by_role("navigation", name="Access").get_by_role("link")).to_have_text(
        ["Tokens", "Grants"]
    )
    # A fetch that was still under way would end their session before they follow the link.
    expect(row(theirs, "<b>laptop</b>")).to_be_visible()
    expect(submit(page, "Revoke a token of pilot", "Revoke")).to_be_hidden()
    theirs.get_by_role("link", name="Endpoints").click()
    expect(theirs.get_by_role("heading", name="Sign in")).to_be_visible()


@pytest.mark.parametrize(("choice", "status"), [("keep", 200), ("revoke", 401)])
def test_revoking_a_token_asks_about_those_made_with_it(server, visit, choice, status):
    name = f"mate-{choice}"
    first = server.user(name)
    second = server.client(first).post("/api/v1/tokens", json={"comment": "second"}).json()["token"]
    page = visit(server, "/app/access", token=first)
    button(page.get_by_role("row").filter(has_not_text="second"), f"Revoke a token of {name}").click()
    dialog = page.get_by_role("dialog")
    button(dialog, "Revoke").click()
    expect(dialog.get_by_role("alert")).to_contain_text("Nothing was revoked")
    dialog.get_by_label("Tokens and clients made with it").select_option(choice)
    button(dialog, "Revoke").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert server.client(second).get("/api/v1/me").status_code == status


def test_a_client_is_made_and_revoked(server, visit):
    page = visit(server, "/app/access/clients")
    submit(page, "New client", "Create", User="front-end")
    client_id = copied(page, "Copy the client id")
    button(page, "Done").click()
    expect(row(page, client_id)).to_contain_text("front-end")
    submit(page, "Revoke a client of front-end", "Revoke")
    expect(page.get_by_text("No clients")).to_be_visible()


def test_access_goes_through_a_group_and_is_audited(server, visit):
    page = visit(server, "/app/access/users")
    expect(submit(page, "New user", "Add", Name="no spaces").get_by_role("alert")).to_be_visible()
    button(page, "Cancel").click()
    expect(submit(page, "New user", "Add", Name="deckhand")).to_be_hidden()
    http = server.client(server.user("deckhand"))

    def status():
        return server.invoke("docs_helper", {"input": QUESTION}, http).status_code

    page.get_by_role("link", name="Groups").click()
    submit(page, "New group", "Add", Name="crew")
    expect(submit(page, "Add to crew", "Add", User="deckhand")).to_be_hidden()
    assert status() == 403
    page.goto("/app/endpoints/docs_helper/grants")
    submit(page, "Grant access", "Grant", **{"User or group": "crew"})
    expect(row(page, "crew")).to_contain_text("Can query")
    assert status() == 200
    expect(submit(page, "Revoke the grant of crew", "Revoke")).to_be_hidden()
    assert status() == 403

    page.goto("/app/access/groups")
    submit(page, "Remove deckhand from crew", "Remove")
    expect(row(page, "crew")).to_contain_text("None")
    page.get_by_role("link", name="Users").click()
    button(page, "Edit deckhand").click()
    page.get_by_label("Disabled").check()
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert status() == 401

    page.get_by_role("link", name="Audit").click()
    field(page, "Target").fill("crew")
    button(page, "Filter").click()
    actions = page.locator("tbody td:nth-child(3)")
    expect(actions).to_have_text(["remove from group", "add to group", "add group"])


def test_an_index_can_be_searched_and_granted(server, visit):
    page = visit(server, "/app/resources/indexes")
    expect(submit(page, "Search demo.documents", "Search", Question=QUESTION)).to_contain_text(PASSAGE)
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Grants on demo.documents").click()
    expect(page.get_by_text("Who may use demo.documents")).to_be_visible()


def test_a_connection_keeps_its_key_hidden_and_is_not_overwritten(server, visit):
    page = visit(server, "/app/resources/connections")
    submit(page, "New connection", "Add", Name="tickets", URL=f"{server.url}/mcp", Key="key-of-the-tickets")
    expect(row(page, "tickets")).to_contain_text(server.url)
    assert "key-of-the-tickets" not in page.content()
    expect(submit(page, "New connection", "Add", Name="tickets", URL=server.url)).to_contain_text("already")
    button(page, "Cancel").click()
    submit(page, "Delete tickets", "Delete")
    expect(page.get_by_text("No connections")).to_be_visible()
