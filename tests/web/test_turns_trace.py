"""The trace waterfall, in Chromium."""

import json
import re
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.store.rows import store, turn
from tests.support.browser import assert_accessible, expect
from tests.web.turns_desk import open_desk


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with open_desk(tmp_path_factory.mktemp("traces"), turns=1) as opened:
        yield opened


def open_asked(desk, visit, **custom_inputs):
    return visit(desk.server, f"/app/endpoints/guide/turns/{desk.ask('How much?', **custom_inputs)}")


def open_stored(desk, visit, name, spans):
    trace = json.dumps({"data": {"spans": spans}})
    assert desk.write(store, turn(name, endpoint_id=desk.rows[0].endpoint_id, trace=trace)) == [None]
    return visit(desk.server, f"/app/endpoints/archive/turns/{name}")


def detail(page):
    return page.get_by_role("region", name="Span")


def expect_selected(page, name):
    expect(detail(page).get_by_role("heading", level=3)).to_have_text(name)
    expect(page.get_by_role("treeitem", selected=True)).to_be_in_viewport()


def test_spans_show_messages_documents_tokens_and_exact_numbers(desk, visit):
    page = open_asked(desk, visit)
    names = ["predict", "plan", "search", "chat", "free_berths", "chat"]
    expect(page.locator(".span-name .truncate")).to_have_text(names)
    expect(page.get_by_text(re.compile("6 spans .* 824 in, 116 out"))).to_be_visible()

    page.get_by_role("treeitem", name="search").click()
    expect(detail(page).locator(".span-entry")).to_contain_text(["Berth feesscore 0.831", "港の案内"])
    page.get_by_role("treeitem", name="free_berths").click()
    expect(detail(page)).to_contain_text("9007199254740993123")
    page.get_by_role("treeitem", name="chat").first.click()
    said = ["systemYou are the harbour's guide.", "userHow much?", "free_berths"]
    expect(detail(page).locator(".span-entry")).to_contain_text(said)
    page.get_by_role("button", name="JSON").click()
    expect(detail(page)).to_contain_text('"model": "small-model"')

    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert len(json.loads(download.value.path().read_text())["data"]["spans"]) == len(names)


def test_a_failed_trace_opens_where_the_failure_began(desk, visit):
    page = open_asked(desk, visit, fail="depth")
    page.get_by_role("button", name="Trace", exact=True).click()
    expect_selected(page, "free_berths")
    page.keyboard.press("Home")
    expect_selected(page, "predict")
    page.get_by_role("button", name="1 error").click()
    page.get_by_text("Stack trace of KeyError").click()
    expect(detail(page)).to_contain_text("raise KeyError(fail)")
    assert_accessible(page)


def test_a_thousand_spans_are_walked_by_keyboard_searched_and_shared(desk, visit):
    page = open_asked(desk, visit, batches=100)
    page.get_by_role("button", name="Trace", exact=True).click()
    for keys, name in [
        ("ArrowDown ArrowRight", "step 0.0"),
        ("ArrowLeft ArrowLeft ArrowDown", "batch 1"),
        ("PageDown", "step 2.1"),
        ("End ArrowUp", "free_berths"),
    ]:
        for key in keys.split():
            page.keyboard.press(key)
        expect_selected(page, name)
    assert page.get_by_role("treeitem").count() < 100

    page.get_by_role("tree").evaluate("tree => tree.scrollTo(0, tree.scrollHeight / 2)")
    expect(page.get_by_role("treeitem", name="step 51.4")).to_be_in_viewport()
    page.get_by_label("Find in the trace").fill("K73x5")
    expect(page.locator(".span-name .truncate")).to_have_text(["predict", "batch 73", "step 73.5"])
    expect_selected(page, "step 73.5")

    stored = desk.server.http.get(urlsplit(page.url).path.replace("/app/", "/api/v1/")).json()
    spans = json.loads(stored["trace"])["data"]["spans"]
    wanted = next(span["span_id"] for span in spans if span["name"] == "step 73.5")
    page.wait_for_url(lambda url: parse_qs(urlsplit(url).query).get("span") == [wanted])
    page.reload()
    page.get_by_role("button", name="Trace", exact=True).click()
    expect_selected(page, "step 73.5")


SHAPES = {
    "langchain": (
        [[{"type": "human", "content": "asked"}]],
        {"generations": [[{"text": "", "message": {"type": "ai", "content": "said"}}]]},
    ),
    "anthropic": (
        {"messages": [{"role": "user", "content": [{"type": "text", "text": "asked"}]}]},
        {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "said"}]},
    ),
    "responses": (
        {"request": {"input": [{"role": "user", "content": "asked"}]}},
        {"output": [{"role": "assistant", "content": [{"type": "output_text", "text": "said"}]}]},
    ),
}


def test_each_clients_messages_are_read(desk, visit):
    spans = [
        {
            "span_id": name,
            "name": name,
            "attributes": {
                "mlflow.spanInputs": json.dumps(inputs),
                "mlflow.spanOutputs": json.dumps(outputs),
            },
        }
        for name, (inputs, outputs) in SHAPES.items()
    ]
    page = open_stored(desk, visit, "shapes", spans)
    for name in SHAPES:
        page.get_by_role("treeitem", name=name).click()
        expect_selected(page, name)
        expect(detail(page).locator(".span-entry")).to_have_text(["userasked", "assistantsaid"])


def test_no_span_of_a_malformed_or_very_deep_trace_is_lost(desk, visit):
    odd = [
        {"span_id": "a", "parent_span_id": "b", "name": "circle"},
        {"span_id": "b", "parent_span_id": "a", "attributes": {"mlflow.spanType": '"constructor"'}},
        {"span_id": "a", "parent_span_id": "gone", "name": 7, "status": [], "events": 1, "attributes": None},
    ]
    deep = [{"span_id": str(n), "parent_span_id": str(n - 1), "name": f"depth {n}"} for n in range(20_000)]
    page = open_stored(desk, visit, "odd", [*odd, *deep])
    expect(page.get_by_text("20,003 spans")).to_be_visible()
    page.get_by_role("button", name="Trace", exact=True).click()
    page.keyboard.press("End")
    expect_selected(page, "depth 19999")
