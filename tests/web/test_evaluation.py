"""Datasets, runs, comparisons and the monitor, in Chromium."""

import pytest

from tests.evaluation.office import HOSTILE, open_office
from tests.support.browser import assert_accessible, expect
from tests.support.server import wait_for

HOME = "/app/evaluation/clerk"


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    with open_office(tmp_path_factory.mktemp("evaluation")) as opened:
        yield opened


@pytest.fixture(scope="module")
def two_runs(office):
    questions = ["What does a berth cost?", "When is high tide?", "Is there fuel?", HOSTILE]
    rows = [
        {"request_id": str(n), "request": text, "expected_response": "12"} for n, text in enumerate(questions)
    ]
    office.upload("harbour", rows)
    first = office.ended(office.start("harbour", metrics=None))["number"]
    changed = ["What does a berth cost at low tide?", "When is high water?", "Will it crash?"]
    office.upload("harbour", [{**row, "request": text} for row, text in zip(rows, changed, strict=False)])
    return first, office.ended(office.start("harbour", metrics=None))["number"]


def test_a_corrected_turn_becomes_a_row_and_is_run(office, visit):
    turn = office.ask(
        "And the tide?", previous_response_id=office.ask("Hello"), custom_inputs={"port": "Oban"}
    )
    office.rate(turn, False, "At noon.")
    page = visit(office.server, f"/app/endpoints/clerk/turns/{turn}")
    expect(page.get_by_label("Dataset")).not_to_have_value("")
    page.get_by_role("button", name="Add to dataset").click()
    page.get_by_role("status").get_by_role("link").click()
    expect(page.get_by_role("row").last).to_contain_text("At noon.")

    page.get_by_role("button", name="New run").click()
    page.get_by_label("Judge", exact=True).select_option("umpire")
    assert_accessible(page)
    page.get_by_role("button", name="Start").click()
    page.wait_for_url("**/runs/*")
    office.ended(page.url.rpartition("/")[2])
    page.get_by_role("button", name="Groundedness").click()
    page.get_by_role("link", name="And the tide?").click()
    for text in ("Earlier: user", "Oban", "At noon.", "Root cause"):
        expect(page.get_by_text(text).first).to_be_visible()
    expect(page.get_by_role("tree")).to_contain_text("search")


def test_a_file_is_uploaded_and_its_rows_are_edited(office, visit):
    page = visit(office.server, f"{HOME}/datasets")
    page.get_by_role("button", name="Upload").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Dataset").fill("uploaded")
    file = {"name": "a.csv", "mimeType": "text/csv", "buffer": b"request\nFee?\nFuel?\n"}
    dialog.get_by_label("File").set_input_files(file)
    dialog.get_by_role("button", name="Upload").click()

    page.get_by_role("button", name="Edit row 1").click()
    page.get_by_label("Expected facts").fill("12\na night")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Delete row 2").click()
    dialog.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("row")).to_have_count(2)
    assert [case["expected_facts"] for case in office.cases("uploaded")] == [["12", "a night"]]


def test_two_runs_are_compared_and_one_is_saved(office, visit, two_runs, tmp_path):
    first, second = two_runs
    page = visit(office.server, f"{HOME}/runs/{second}")
    expect(page.get_by_role("link", name=HOSTILE)).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="HTML").click()
    download.value.save_as(tmp_path / "run.html")

    page.get_by_label("Compare with").select_option(str(first))
    expect(page.get_by_role("heading", name="2 rows got worse")).to_be_visible()
    expect(page.get_by_role("heading", name="1 row got better")).to_be_visible()
    expect(page.get_by_role("row", name="Overall")).to_contain_text("Not clear")
    page.get_by_role("link", name="After").nth(1).click()
    expect(page.get_by_role("tree")).to_be_visible()

    page.goto((tmp_path / "run.html").as_uri())
    expect(page.locator("summary").last).to_contain_text(HOSTILE)


def test_a_monitor_is_started_and_stopped(office, visit):
    page = visit(office.server, "/app/evaluation")
    page.get_by_role("link", name="Monitor").click()
    page.get_by_role("button", name="Start a monitor").click()
    page.get_by_label("Percentage of turns").fill("100")
    page.get_by_label("Judge", exact=True).select_option("umpire")
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.get_by_text("100% of the answered turns")).to_be_visible()
    office.ask("Fee?")
    wait_for(lambda: office.call("GET", "monitor")["monitor"]["judged"])
    expect(page.locator(".facts > div", has_text="Turns judged")).to_contain_text("1")
    assert_accessible(page)
    page.get_by_role("button", name="Stop").click()
    page.get_by_role("dialog").get_by_role("button", name="Stop").click()
    expect(page.get_by_text("clerk is not monitored")).to_be_visible()


@pytest.mark.parametrize("look", [{}, {"phone": True, "dark": True}], ids=["wide", "phone"])
def test_every_page_is_accessible_and_fits(office, visit, two_runs, look):
    first, second = two_runs
    page = visit(office.server, HOME, **look)
    run = f"runs/{second}"
    for address in ("runs", run, f"{run}/rows/1", f"{run}/against/{first}", "datasets", "datasets/harbour"):
        page.goto(f"{office.server.url}{HOME}/{address}")
        expect(page.locator(".table, [role=tree]").first).to_be_visible()
        assert_accessible(page)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), address
