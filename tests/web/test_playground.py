import json
import random
import subprocess
import sys

import pytest

from tests.support.browser import assert_accessible, expect
from tests.support.server import Server
from tests.web.console import ask, button, copied, deploy, field, send, set_custom_inputs

PLAYGROUND = "/app/playground?endpoint=tides"
DOUBLER = """
import mlflow

class Doubler(mlflow.pyfunc.PythonModel):
    def predict(self, model_input, params=None):
        return [2 * int(number) for number in model_input]

mlflow.models.set_model(Doubler())
"""
HOSTILE = """<script>window.hacked = 1</script> <img src=x onerror="window.hacked = 1">

[script link](javascript:window.hacked=1) [data link](data:text/html,x) [local link](/api/v1/me)
[plain link](https://example.invalid/a) ![pixel](https://example.invalid/pixel.png) ![own](/health) [1]
"""
SALES = "| Month | Total sales |\n|---|--:|\n| May | $1,200.50 |\n| June | **$300** |\n| July | $2,000 |"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("playground")
    (folder / "doubler.py").write_text(DOUBLER)
    with Server(folder, folder / "doubler.py") as server:
        deploy(server, "tides")
        deploy(server, "tides", "--env", "EDITION=second", "--traffic", "50")
        yield server


@pytest.fixture
def page(server, visit):
    return visit(server, f"{PLAYGROUND}&version=v1")


def seen_by_agent(answer):
    return json.loads(answer.locator("pre").inner_text())


def test_a_conversation_with_its_steps_and_trace(server, page):
    answer = ask(page, "When is high water?")
    expect(answer.locator("strong")).to_have_text("14:05")
    answer.get_by_text("look_up_tides").click()
    expect(answer).to_contain_text('"high_water": "14:05"')
    expect(page.get_by_role("complementary", name="Trace")).to_contain_text("look_up_tides")
    assert_accessible(page)
    turn_id = answer.get_by_role("link", name="Open the logged turn").get_attribute("href").split("/")[-1]
    row = server.row("tides", turn_id)
    assert (row["request"], row["origin"]) == ("When is high water?", "playground")

    expect(ask(page, "And tomorrow?")).to_contain_text("message 5")
    button(page, "New chat").click()
    expect(ask(page, "And today?")).to_contain_text("message 1")


def test_two_versions_answer_side_by_side_at_an_address_that_can_be_shared(server, visit):
    page = visit(server, PLAYGROUND, dark=True)
    button(page, "Compare").click()
    page.reload()
    send(page, "When is high water?")
    expect(page.get_by_role("region", name="First chat")).to_contain_text("The first edition")
    expect(page.get_by_role("region", name="Second chat")).to_contain_text("The second edition")
    assert_accessible(page)


def test_another_version_starts_a_new_conversation(page):
    ask(page, "When is high water?")
    field(page, "Version").select_option("v2")
    expect(page.get_by_role("article")).to_have_count(0)
    expect(ask(page, "When is high water?")).to_contain_text("The second edition answers message 1")


def test_settings_and_an_attached_file_reach_the_agent(page):
    set_custom_inputs(page, {"harbour": "北"})
    field(page, "Temperature").fill("0")
    field(page, "Other parameters").fill('{"top_p": 0.5}')
    page.locator("[type=file]").set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"hi"})
    expect(button(page, "Remove a.txt")).to_be_visible()
    seen = seen_by_agent(ask(page, "Read this"))
    assert seen["custom_inputs"] == {"harbour": "北"}
    assert (seen["params"]["temperature"], seen["params"]["top_p"]) == (0, 0.5)
    file = {"type": "input_file", "filename": "a.txt", "file_data": "data:text/plain;base64,aGk="}
    assert seen["input"][0]["content"][1] == file
    assert_accessible(page)


def test_settings_that_cannot_be_read_hold_the_message_back(page):
    set_custom_inputs(page, {})
    field(page, "Message").fill("echo")
    for typed, said in [
        ("[1]", "Give a JSON object"),
        ('{"id": 9007199254740993}', "would round"),
        ("{", "JSON"),
    ]:
        field(page, "Custom inputs").fill(typed)
        expect(page.locator(".field-error")).to_contain_text(said)
        expect(button(page, "Send")).to_be_disabled()


def test_stop_ends_the_turn_and_keeps_its_text(server, page):
    send(page, "forever")
    expect(page.get_by_role("article")).to_contain_text("and on and on")
    button(page, "Stop").click()
    expect(page.get_by_role("article")).to_contain_text("Stopped.")
    expect(page.get_by_role("complementary", name="Trace")).to_contain_text("predict")
    assert seen_by_agent(ask(page, "echo"))["input"][1]["role"] == "assistant"


@pytest.mark.parametrize(
    ("choice", "badge", "said"),
    [("Approve", "Approved", "The berth is booked."), ("Refuse", "Refused", "Nothing was booked.")],
)
def test_a_tool_call_is_decided_once(page, choice, badge, said):
    asked = ask(page, "book a berth")
    expect(asked).to_contain_text('"berth": "C4"')
    button(asked, choice).click()
    expect(page.get_by_role("article").last).to_contain_text(said)
    expect(asked).to_contain_text(badge)
    expect(button(page, "Approve")).to_have_count(0)


def test_only_a_manager_sees_why_a_turn_failed(server, visit, page):
    expect(ask(page, "fail").get_by_role("alert")).to_be_visible()
    expect(page.get_by_role("complementary", name="Trace")).to_contain_text("the tide gauge is under water")

    page = visit(server, PLAYGROUND, token=server.user("analyst", tides="CAN_QUERY"))
    expect(ask(page, "fail").get_by_role("alert")).to_be_visible()
    assert "tide gauge" not in page.content()
    ask(page, "When is high water?")
    expect(page.get_by_role("complementary", name="Trace")).to_contain_text("This is an outline")
    expect(field(page, "Endpoint").locator("option")).to_have_text(["tides"])


@pytest.mark.parametrize(("language", "program"), [("curl", ["sh"]), ("Python", [sys.executable])])
def test_copied_code_makes_the_same_call(server, page, language, program):
    pieces = ["'", '"', "\\", "\n", "\nEOF\n", "$HOME", "$(echo x)", "`echo x`", "{x}", "港", "🌊", "\u2028"]
    text = "".join(random.Random(5).sample(pieces * 3, len(pieces) * 3))
    custom_inputs = {"text": text, text: [True, None, 1.5, {}, []]}
    set_custom_inputs(page, custom_inputs)
    button(ask(page, "echo"), "Copy as curl or Python").click()
    button(page, language).click()
    code = copied(page, f"Copy as {language}")
    assert server.token not in code
    subprocess.run(program, input=code.encode(), env=server.client_env, check=True, capture_output=True)
    latest = server.http.get("/api/v1/endpoints/tides/turns").json()["turns"][0]
    stored = server.http.get(f"/api/v1/endpoints/tides/turns/{latest['id']}").json()
    assert (stored["streamed"], latest["version"]) == (False, "v1")
    assert json.loads(stored["request"])["custom_inputs"] == custom_inputs


def test_hostile_output_stays_text(server, page):
    page.route(lambda url: not url.startswith(server.url), lambda route: route.abort())
    source = {"title": "<b>x</b>", "url": "javascript:window.hacked=1", "text": HOSTILE}
    set_custom_inputs(page, {"text": HOSTILE, "outputs": {"citations": [source]}})
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    answer = ask(page, "say <i>it</i>")
    expect(answer).to_contain_text("<script>window.hacked = 1</script>")
    expect(page.get_by_text("say <i>it</i>").first).to_be_visible()
    button(answer, "Source 1").click()
    expect(page.get_by_role("dialog", name="<b>x</b>")).to_contain_text("onerror")
    links = answer.locator(".markdown a, dialog a").evaluate_all("all => all.map(a => a.href)")
    assert set(links) == {"https://example.invalid/a", "https://example.invalid/pixel.png"}
    assert answer.locator("img, script, b").count() == 0
    assert page.evaluate("window.hacked") is None
    assert [url for url in fetched if "invalid" in url or "health" in url] == []


def test_enter_sends_except_while_japanese_is_composed(page):
    message, keys = field(page, "Message"), page.context.new_cdp_session(page)
    message.fill("echo ")
    keys.send("Input.imeSetComposition", {"text": "みなと", "selectionStart": 3, "selectionEnd": 3})
    keys.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13})
    keys.send("Input.insertText", {"text": "港"})
    # Safari's order: the composition has ended, and then its Enter arrives.
    keys.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229})
    message.press("Shift+Enter")
    message.press("a")
    message.press("Enter")
    assert [item["content"] for item in seen_by_agent(page.get_by_role("article"))["input"]] == ["echo 港\na"]


def chart_for(page, text, hints, **outputs):
    set_custom_inputs(page, {"text": text, "outputs": {"visualization_hints": hints, **outputs}})
    return ask(page, "say").get_by_role("figure")


def test_hints_draw_the_answers_table(page):
    hints = {
        "visualization_type": "pie_chart",
        "x_axis": "month",
        "y_axis": "total_sales",
        "sort_by": {"field": "total_sales", "order": "desc"},
        "format": {"y_axis": {"type": "currency", "currency": "USD"}},
    }
    slices = chart_for(page, SALES, hints).get_by_role("listitem")
    expect(slices).to_have_text(["July$2,000 57.1%", "May$1,200.50 34.3%", "June$300 8.6%"])

    chart = chart_for(page, SALES, hints | {"visualization_type": "bar_chart"})
    expect(chart.get_by_role("img", name="Total sales by Month").locator("canvas")).to_be_visible()
    assert_accessible(page)


def test_hints_draw_rows_from_custom_outputs_with_a_line_for_each_colour(page):
    rows = [
        {"year": year, "boats": year % 7, "quay": quay}
        for year in (2024, 2025)
        for quay in ("north", "south")
    ]
    hints = {"visualization_type": "line_chart", "x_axis": "year", "y_axis": "boats", "color_by": "quay"}
    chart = chart_for(page, "Here.", hints, rows=rows)
    expect(chart.locator(".u-label")).to_contain_text(["north", "south"])
    button(chart, "Table").click()
    expect(chart.get_by_role("row").nth(1).get_by_role("cell")).to_have_text(["2024", "1", "north"])


@pytest.mark.parametrize(
    ("days", "first"),
    [(["2025-03-09", "2025-03-01", "2025-03-02"], "Mar 1, 2025"), (["9/3", "1/3", "2/3"], "9/3")],
    ids=["ISO", "ambiguous"],
)
def test_a_datetime_hint_puts_only_sure_dates_on_an_axis_of_time(page, days, first):
    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", {"timezoneId": "America/Lima"})
    page.reload()
    rows = [{"day": day, "boats": int(day[-1] if "-" in day else day[0])} for day in days]
    hints = {"visualization_type": "line_chart", "x_axis": "day", "y_axis": "boats"}
    chart = chart_for(page, "Here.", hints | {"format": {"x_axis": {"type": "datetime"}}}, rows=rows)
    chart.locator(".u-over").hover(position={"x": 2, "y": 50})
    expect(chart.locator(".u-value")).to_contain_text([first, "1" if "Mar" in first else "9"])


def test_hints_draw_nothing_that_might_be_misread(page):
    hints = {"visualization_type": "bar_chart", "x_axis": "month", "y_axis": "total_sales"}
    chart = chart_for(page, SALES.replace("$2,000", "2.000,5"), hints)
    expect(chart.get_by_role("table")).to_contain_text("2.000,5")
    assert chart.locator("canvas").count() == 0
    chart_for(page, "No table.", hints)
    expect(page.get_by_role("article").last).to_contain_text("gave no rows")


def test_an_endpoint_that_does_not_chat_takes_json(page):
    field(page, "Endpoint").select_option("doubler")
    field(page, "Request body").fill('{"inputs": [21]}')
    button(page, "Send").click()
    expect(page.get_by_role("region", name="Request").locator("pre")).to_contain_text("[42]")
    assert_accessible(page)


def test_on_a_phone_the_trace_takes_turns_with_the_chat(server, visit):
    page = visit(server, PLAYGROUND, phone=True)
    answer = ask(page, "When is high water?")
    assert_accessible(page)
    button(answer, "Show this trace").click()
    expect(page.get_by_role("complementary", name="Trace")).to_contain_text("look_up_tides")
    button(page, "Close the panel").click()
    expect(answer).to_be_visible()


def test_a_link_to_a_missing_version_calls_no_other(server, visit):
    page = visit(server, f"{PLAYGROUND}&version=v9")
    expect(page.get_by_text("This endpoint or version cannot be called")).to_be_visible()
