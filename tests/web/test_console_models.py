from tests.support.browser import assert_accessible, expect
from tests.support.server import Server
from tests.web.console import button, row, submit


def test_a_model_is_added_and_given_a_limit_and_a_guardrail(tmp_path, visit):
    with Server(tmp_path) as server:
        page = visit(server, "/app/resources/models")
        submit(page, "New model", "Add", Name="chat", URL=f"{server.url}/v1", Key="key-of-the-model")
        expect(row(page, "chat")).to_contain_text(server.url)
        assert "key-of-the-model" not in page.content()
        page.get_by_role("link", name="chat", exact=True).click()
        page.get_by_role("link", name="Gateway").click()
        expect(submit(page, "Set a limit", "Save", **{"Calls a minute": "30"})).to_be_hidden()
        words = {"Blocked words": "kraken\n\n sea serpent"}
        expect(submit(page, "Edit the guardrail on requests", "Save", **words)).to_be_hidden()
        expect(page.get_by_text("kraken, sea serpent")).to_be_visible()
        expect(row(page, "The whole endpoint")).to_contain_text("30")
        assert_accessible(page)

        submit(page, "Delete this limit", "Delete")
        expect(button(page, "Delete this limit")).to_have_count(0)
        gateway = server.http.get("/api/v1/endpoints/chat/gateway").json()
        assert gateway["rate_limits"] == []
        assert gateway["guardrails"]["input"]["invalid_keywords"] == ["kraken", "sea serpent"]
