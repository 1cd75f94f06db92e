import pytest

from tests.support.browser import assert_accessible, expect
from tests.support.server import Server
from tests.web.console import button, deploy, field, row, submit


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("console")) as server:
        deploy(server, "tides")
        yield server


def shares(server, name):
    versions = server.http.get(f"/api/v1/endpoints/{name}").json()["versions"]
    return {version["name"]: version["traffic"] for version in versions}


def test_an_owner_moves_traffic_rolls_back_and_deletes(server, visit):
    deploy(server, "berths")
    page = visit(server, "/app/endpoints")
    field(page, "Find an endpoint").fill("BERTH")
    expect(page.get_by_role("row")).to_have_count(2)
    page.get_by_role("link", name="berths").click()
    expect(row(page, "v1")).to_contain_text("100%")
    expect(button(page, "Roll back")).to_have_count(0)

    deploy(server, "berths", "--traffic", "10")
    expect(row(page, "v2")).to_contain_text("10%")
    expect(submit(page, "Change traffic", "Save", **{"v2 (%)": "75"})).to_be_hidden()
    assert shares(server, "berths") == {"v1": 25, "v2": 75}
    expect(row(page, "v1")).to_contain_text("25%")

    button(page, "Roll back").click()
    expect(page.get_by_role("dialog")).to_contain_text("v1 90%, v2 10%")
    assert_accessible(page)
    button(page.get_by_role("dialog"), "Roll back").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert shares(server, "berths") == {"v1": 90, "v2": 10}

    expect(submit(page, "Delete v2", "Delete")).to_be_hidden()
    assert shares(server, "berths") == {"v1": 100}

    assert server.invoke("berths", {"input": "Hello"}).status_code == 200
    dialog = submit(page, "Delete endpoint", "Delete", **{"Type its name to confirm": "tides"})
    expect(dialog.get_by_role("alert")).to_have_text("Type berths to confirm.")
    field(dialog, "Type its name to confirm").fill("berths")
    button(dialog, "Delete").click()
    expect(page.get_by_role("heading", name="Endpoints")).to_be_visible()
    expect(row(page, "berths")).to_have_count(0)
    assert len(server.sql("SELECT * FROM berths_payload")) == 1


def test_logs_arrive_live_once_and_as_text(server, visit):
    page = visit(server, "/app/endpoints/tides/logs")
    for question in ["<b>one</b>", "\x1b[31mtwo\x1b[0m 港"]:
        server.invoke("tides", {"input": question})
        expect(page.get_by_role("log")).to_contain_text("asked: two 港" if "two" in question else question)
    assert page.get_by_role("log").inner_text().count("<b>one</b>") == 1
    field(page, "Filter lines").fill("TWO")
    expect(page.get_by_role("log")).not_to_contain_text("one")


def test_a_failed_deployment_shows_its_cause(server, visit):
    (server.folder / "broken.py").write_text("raise RuntimeError('no chart of these waters')")
    server.cli("deploy", "broken.py", "--name", "tides", check=False)
    page = visit(server, "/app/endpoints/tides")
    expect(row(page, "v2")).to_contain_text("Failed")
    expect(page.get_by_role("main")).to_contain_text("no chart of these waters")
    assert_accessible(page)
    expect(submit(page, "Delete v2", "Delete")).to_be_hidden()


def test_a_viewer_gets_no_controls_and_loses_the_page_with_the_grant(server, visit):
    page = visit(server, "/app/endpoints/tides", token=server.user("viewer", tides="CAN_VIEW"))
    expect(row(page, "v1")).to_contain_text("Ready")
    expect(page.get_by_role("button", name="Delete")).to_have_count(0)
    expect(page.get_by_role("navigation", name="Endpoint").get_by_role("link")).to_have_text(["Overview"])
    server.http.delete("/api/v1/endpoints/tides/grants/viewer").raise_for_status()
    expect(page.get_by_text("You have no access to this")).to_be_visible()
    page.get_by_role("link", name="Playground").click()
    expect(page.get_by_text("No endpoint is open to you")).to_be_visible()


@pytest.mark.parametrize("look", [{}, {"phone": True, "dark": True}], ids=["desktop", "dark phone"])
def test_every_page_is_accessible(server, visit, look):
    page = visit(server, "/app/nowhere", **look)
    expect(page.get_by_text("There is no such page")).to_be_visible()
    walks = [["Endpoints", "tides", "Logs", "Grants"], ["Resources", "Connections"]]
    walks.append(["Access", "Grants", "Users", "Groups", "Clients", "Audit"])
    for name in (name for walk in walks for name in walk):
        page.get_by_role("link", name=name, exact=True).first.click()
        expect(page.locator(".card").first).to_be_visible()
        expect(page.locator(".loading")).to_have_count(0)
        assert_accessible(page)
