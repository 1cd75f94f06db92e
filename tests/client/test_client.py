import json
import socket
import subprocess
import sys

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roadstead.client import AsyncClient, Citation, Client, NoServerError, ServerError, path
from roadstead.client.replies import Events
from tests.support.server import wait_for

ODD_TEXT = "Höhe\u2028of\x85the\r\ntide 🌊"


def test_ask(server, client):
    answer = client.ask("agent", ODD_TEXT, custom_inputs={"k": 3})
    assert (answer.text, answer.status, answer.endpoint) == (f"You asked: {ODD_TEXT}", "completed", "agent")
    assert answer.custom_outputs["k"] == 3
    assert answer.citations == [Citation("https://harbour.example/tides", "Tides", "")]
    assert server.row("agent", answer.id)["request"] == ODD_TEXT


def test_listed_citations_come_before_annotations(client):
    listed = [{"page_content": "Noon.", "metadata": '{"doc_uri": "tides.md"}'}, "the almanac"]
    answer = client.ask("agent", "When?", custom_inputs={"citations": listed})
    assert answer.citations == [Citation("tides.md", "", "Noon."), Citation("", "", "the almanac")]


def test_ask_streaming(client):
    *earlier, last = client.ask_streaming("agent", ODD_TEXT)
    assert "".join(update.text for update in earlier) == last.answer.text == f"You asked: {ODD_TEXT}"
    assert [update.item for update in earlier if update.item] == last.answer.output
    assert not any(update.answer for update in earlier)
    assert [event["type"] for event in client.stream("agent", "x")][-1] == "response.completed"


def test_text_comes_before_the_end_and_leaving_stops_the_turn(server, client, tmp_path):
    updates = client.ask_streaming("agent", "x", custom_inputs={"gate": str(tmp_path / "gate")})
    turn_id = next(updates).event["response"]["id"]
    assert next(update.text for update in updates if update.text) == "You asked: "
    updates.close()
    assert wait_for(lambda: server.row("agent", turn_id))["status_code"] == 499
    (tmp_path / "gate").touch()


def test_feedback(server, client):
    answer = client.ask("agent", "When?")
    client.feedback("agent", answer.id, is_good=True)
    client.feedback("agent", answer.id, is_good=False, comment="Vague", corrected_answer="Noon")
    query = f"SELECT rating, comment, corrected_answer FROM assessments WHERE is_current AND turn_id = '{answer.id}'"
    assert server.sql(query) == [{"rating": "negative", "comment": "Vague", "corrected_answer": "Noon"}]
    with pytest.raises(ServerError, match="needs a rating"):
        client.feedback("agent", answer.id)


def test_endpoints(server, client, connect):
    assert [(e.name, e.is_ready, e.can_query) for e in client.endpoints()] == [("agent", True, True)]
    assert [e.can_query for e in connect(token=server.user("viewer", agent="CAN_VIEW")).endpoints()] == [
        False
    ]
    assert client.call("GET", path("endpoints", "agent"))["name"] == "agent"


@pytest.mark.parametrize("how", ["ask", "ask_streaming"])
def test_errors(server, client, connect, how):
    def failure(client, endpoint, text, kind=ServerError):
        with pytest.raises(kind) as raised:
            list(getattr(client, how)(endpoint, text))
        return raised.value

    failed = failure(client, "agent", "fail")
    assert failed.status == server.row("agent", failed.request_id)["status_code"] == 424
    assert failure(client, "absent", "x").status == 404
    assert failure(connect(token="wrong"), "agent", "x").status == 401
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        assert url in failure(connect(url), "agent", "x", NoServerError).message


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.text()), st.integers(1, 40))
def test_events_survive_any_cut_and_a_missing_end_is_an_error(texts, size):
    sent = [{"type": "response.output_text.delta", "delta": text} for text in texts]
    raw = "".join(
        f": alive\n\nevent: e\ndata: {json.dumps(e, ensure_ascii=False)}\n\n" for e in sent
    ).encode()
    events = Events(httpx.Response(200))
    assert [e for start in range(0, len(raw), size) for e in events.feed(raw[start : start + size])] == sent
    with pytest.raises(ServerError, match="ended before"):
        events.close()


def test_both_clients_have_the_same_methods_and_load_nothing_heavy():
    assert {name for name in set(vars(Client)) ^ set(vars(AsyncClient)) if name[0] != "_"} == set()
    code = "import sys, roadstead.client; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"pydantic", "mlflow", "sqlalchemy", "openai", "asyncio"} & set(loaded.split())


def test_chat_shows_tools_and_sources_and_keeps_the_conversation(server):
    shown = server.cli("chat", input="one\ntwo\n").stdout
    assert "  → look_up({})\n  ← noon\nYou asked: two\n\n[1] https://harbour.example/tides\n" in shown
    assert '"asked": ["one", "two"]' in shown
    assert "no tide tables" in server.cli("chat", "agent", "fail", check=False).stderr


def test_one_version_can_be_asked(server, client):
    assert client.ask("agent", "x", version=1).text == "You asked: x"
    assert "You asked: x" in server.cli("chat", "agent", "x", "--endpoint-version", "v1").stdout
    assert (
        "no version 'v9'" in server.cli("chat", "agent", "x", "--endpoint-version", "v9", check=False).stderr
    )
    with pytest.raises(ServerError) as raised:
        list(client.ask_streaming("agent", "fail", version="v1"))
    assert raised.value.status == 424


def test_conversations_background_turns_and_keys(client, tmp_path):
    conversation = client.new_conversation()
    first, again = (
        client.ask("agent", "x", conversation=conversation, idempotency_key=conversation) for _ in range(2)
    )
    assert first == again == client.get(first.id)

    updates = client.ask_streaming(
        "agent", "x", background=True, custom_inputs={"gate": str(tmp_path / "gate")}
    )
    opening = next(updates)
    updates.close()
    turn_id = opening.event["response"]["id"]
    rest = client.follow(turn_id, starting_after=opening.sequence_number)
    assert next(rest).sequence_number == opening.sequence_number + 1
    assert client.cancel(turn_id).status == "cancelled"
    (tmp_path / "gate").touch()
    with pytest.raises(ServerError, match="was cancelled"):
        list(rest)
