"""What agents really return and yield, read in every format."""

import json

import pytest

from tests.formats.calling import Way
from tests.formats.reading import gist
from tests.formats.scripts import (
    CITATIONS,
    call,
    delta,
    done,
    message,
    result,
    said,
    saying,
    tool_call,
    tool_said,
)
from tests.support.server import events_of

THINKING = [
    {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Look at the table."}]},
    {"type": "text", "text": "At noon."},
]
PICTURE = "https://docs.example/chart.png"
COMPLETED = {"type": "response.completed", "response": {"output": [message("At noon.")]}}


def streamed(server, agent, wire, chunks, **script):
    return Way(server, agent, wire, True).gist({"stream": chunks, **script})


@pytest.mark.parametrize("plain", ["plain_responder", "plain_chatter"])
def test_an_agent_without_a_stream_method_still_streams(server, plain, wire, stream):
    answer = Way(server, plain, wire, stream).gist()
    assert (answer.text, answer.custom_outputs) == ("All at once.", {"whole": True})


ONE_TEXT = {
    "only deltas": [delta("At"), delta(" noon.")],
    "only done": [done(message("At noon."))],
    "both": [delta("At"), delta(" noon."), done(message("At noon."))],
    "done says more": [delta("At"), done(message("At noon."))],
    "done twice": [done(message("At noon."))] * 2,
    "done under another id": [delta("At noon."), done(message("At noon.", "other"))],
    "numbers as ids": [delta("At", 1), delta(" noon.", 1), done(message("At noon.", 1))],
    "empty ids": [delta("At no", ""), delta("on.", "")],
    "bare strings": ["At", " noon."],
    "only a summary": [COMPLETED],
    "a summary that says more": [delta("At"), COMPLETED],
    "two summaries": [delta("At"), done(message("At noon.")), COMPLETED, COMPLETED],
    "unprefixed": [
        {"type": "output_item.delta", "item_id": "m", "delta": {"delta": {"text": "At noon."}}},
        {"type": "output_item.done", "item_id": "m"},
    ],
}


@pytest.mark.parametrize("case", ONE_TEXT)
def test_the_text_comes_once(server, wire, case):
    assert streamed(server, "responder", wire, ONE_TEXT[case]).text == "At noon."


@pytest.mark.parametrize(
    ("name", "chunks", "typed"),
    [
        ("responder", ONE_TEXT["both"], True),
        ("chatter", [{"delta": said("At")}, {"delta": said(" noon.")}], True),
        ("chatter", [{"delta": said("At")}, {"delta": said(" noon.")}], False),
        ("chatter", [said("At noon.")], False),
        ("chatter", [{"messages": [said("At noon.")]}], False),
    ],
)
def test_dicts_typed_events_and_whole_messages_are_understood(server, wire, name, chunks, typed):
    assert streamed(server, name, wire, chunks, typed=typed).text == "At noon."


def test_tokens_under_new_ids_make_one_sentence(server):
    way = Way(server, "chatter", "chat_completions", True)
    reply = way.reply(
        {"stream": [said(text, f"m{n}") for n, text in enumerate(["At", " noon", ",", " today", "."])]}
    )
    assert gist(way.wire, reply).text == "At noon, today."
    assert server.row("chatter", reply["id"])["response"] == "At noon, today."


def test_forwarded_model_calls_become_one_response(server, wire):
    def model_call(*events, output=()):
        response = {
            "instructions": "a secret",
            "usage": {"input_tokens": 3, "output_tokens": 2},
            "output": output,
        }
        return [
            {"type": "response.created", "response": response},
            *events,
            {"type": "response.completed", "response": response},
        ]

    first = model_call(delta("Looking.", "a"), output=[message("Looking.", "a"), call("c1")])
    chunks = [*first, done(result("c1", "12:00")), *model_call(delta("At noon."))]
    way = Way(server, "responder", wire, True)
    response = way.post({"stream": chunks})
    answer = gist(wire, way.read(response))
    assert (answer.text, answer.tokens) == ("Looking.\n\nAt noon.", (6, 4, 10))
    assert answer.calls == [("c1", "tide", "{}")]
    assert "a secret" not in response.text


def test_custom_outputs_on_any_chunk_reach_the_client_the_row_and_the_trace(server, agent, wire):
    outputs = [{"citations": CITATIONS, "state": "early"}, {"citations": ["second"]}, {"state": "late"}]
    chunk = delta if agent == "responder" else lambda text, **fields: {"delta": said(text), **fields}
    chunks = [*(chunk("a", custom_outputs=each) for each in outputs), chunk("b")]
    reply = Way(server, agent, wire, True).reply({"stream": chunks})
    merged = {"citations": [*CITATIONS, "second"], "state": "late"}
    assert reply["custom_outputs"] == merged
    row = server.row(agent, reply["id"])
    assert json.loads(row["response_raw"])["custom_outputs"] == merged
    root = json.loads(row["trace"])["data"]["spans"][0]
    assert json.loads(root["attributes"]["mlflow.spanOutputs"])["custom_outputs"] == merged


def test_a_whole_turn_survives(way):
    calls = [("c1", "tide", '{"day": 1}'), ("c2", "wind", "{}")]
    # MLflow's own helper gives a message and its calls one id.
    items = [message("Looking.", "a"), *(call(*one, id="a") for one in calls)]
    items += [result("c1", {"at": 12}), result("c2", [{"text": "calm", "knots": 2}]), message("At noon.")]
    messages = [said("Looking.", "a", tool_calls=[tool_call(*one) for one in calls])]
    messages += [
        tool_said("c1", {"at": 12}),
        tool_said("c2", [{"text": "calm", "knots": 2}]),
        said("At noon."),
    ]
    usage = {"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 7}
    reply = way.reply(
        saying(way.agent, items, messages, usage=usage, custom_outputs={"citations": CITATIONS})
    )
    answer = gist(way.wire, reply)
    assert answer.text == "Looking.\n\nAt noon."
    assert answer.calls == calls
    assert answer.results == [("c1", '{"at": 12}'), ("c2", '[{"text": "calm", "knots": 2}]')]
    assert (answer.tokens, answer.custom_outputs) == ((5, 2, 7), {"citations": CITATIONS})
    if way.wire == "chat_completions":
        assert reply["choices"][0]["finish_reason"] == "stop"
        assert "tool_calls" not in reply["choices"][0]["message"]


def test_an_unanswered_call_is_left_for_the_client(way):
    reply = way.reply(saying(way.agent, [call("c1")], [said("", tool_calls=[tool_call("c1")])]))
    assert gist(way.wire, reply).calls == [("c1", "tide", "{}")]
    if way.wire == "chat_completions":
        assert reply["choices"][0]["finish_reason"] == "tool_calls"
        assert reply["choices"][0]["message"]["tool_calls"] == [tool_call("c1")]


def test_a_call_id_that_is_used_again_keeps_its_results_apart(way):
    items = [call("c", "tide"), result("c", "12:00"), call("c", "wind"), result("c", "calm")]
    messages = [said("", "a", tool_calls=[tool_call("c")]), tool_said("c", "12:00")]
    messages += [said("", "b", tool_calls=[tool_call("c", "wind")]), tool_said("c", "calm", "wind")]
    assert way.gist(saying(way.agent, items, messages)).results == [("c", "12:00"), ("c", "calm")]


def test_calls_that_come_in_pieces_are_joined_by_index(server, wire):
    pieces = [
        {"index": 0, "id": "c1", "function": {"name": "tide"}},
        {"index": 1, "id": "c2", "function": {"name": "wind", "arguments": '{"b"'}},
        {"index": 0, "function": {"arguments": '{"a": 1}'}},
        {"index": 1, "function": {"arguments": ": 2}"}},
    ]
    answer = streamed(server, "chatter", wire, [{"delta": said("", tool_calls=[piece])} for piece in pieces])
    assert answer.calls == [("c1", "tide", '{"a": 1}'), ("c2", "wind", '{"b": 2}')]


def test_reasoning_is_kept_apart_and_the_message_keeps_its_id(way):
    reply = way.reply(saying(way.agent, [message(THINKING)], [said(THINKING)]))
    answer = gist(way.wire, reply)
    assert (answer.reasoning, answer.text) == ("Look at the table.", "At noon.")
    if way.wire != "chat_completions":
        assert reply.get("messages", reply.get("output"))[-1]["id"] == "m"


def test_an_image_in_the_answer_survives(way):
    content = [{"type": "text", "text": "See."}, {"type": "image_url", "image_url": {"url": PICTURE}}]
    reply = way.reply(saying(way.agent, [message(content)], [said(content)]))
    if way.wire == "responses":
        assert reply["output"][0]["content"][1] == {
            "type": "input_image",
            "image_url": PICTURE,
            "detail": "auto",
        }
    else:
        spoken = reply["messages"][0] if way.wire == "chat_agent" else reply["choices"][0]["message"]
        assert (spoken["content"], spoken["attachments"]) == ("See.", {"image_1": PICTURE})


def test_attachments_on_several_chunks_add_up(server):
    chunks = [{"delta": said(name, attachments={name: PICTURE})} for name in "ab"]
    reply = Way(server, "chatter", "responses", True).reply({"stream": chunks})
    assert reply["output"][0]["attachments"] == {"a": PICTURE, "b": PICTURE}


def test_a_citation_gets_a_place_in_the_text(server, wire, stream):
    note = {"type": "url_citation", "url": PICTURE, "title": "Chart"}
    items = [
        message("Looking.", "a"),
        message([{"type": "output_text", "text": "At noon.", "annotations": [note]}]),
    ]
    reply = Way(server, "responder", wire, stream).reply(saying("responder", items, []))
    if wire == "chat_completions":
        placed = {"url": PICTURE, "title": "Chart", "start_index": 10, "end_index": 18}
        assert reply["choices"][0]["message"]["annotations"] == [
            {"type": "url_citation", "url_citation": placed}
        ]
    else:
        holder = reply["messages"][1] if wire == "chat_agent" else reply["output"][1]["content"][0]
        assert holder["annotations"] == [{**note, "start_index": 0, "end_index": 8}]


ODD = {
    "nan": None,
    "bytes": "plain",
    "binary": "//4=",
    "datetime": "2026-01-02T03:04:05",
    "numpy": [0.5, 7, [1.0, None]],
    "surrogate": "half \ufffd",
}


@pytest.mark.parametrize("typed", [False, True])
def test_odd_values_become_valid_json(way, typed):
    for name, expected in ODD.items():
        reply = way.reply({"odd": name, "typed": typed, "stream": []})
        assert reply["custom_outputs"] == {"odd": expected}
        assert json.loads(way.server.row(way.agent, reply["id"])["trace"])["data"]["spans"]


@pytest.mark.parametrize("wrong", [{"delta": 5}, {"item_id": None}, {"content_index": "first"}])
def test_mlflow_still_checks_the_deltas_that_an_agent_makes(server, wrong):
    response = Way(server, "responder", "responses", True).post(
        {"stream": [delta("At") | wrong], "typed": True}
    )
    assert "ValidationError" in server.row("responder", response.headers["x-request-id"])["error"]


def test_custom_outputs_alone_are_an_answer(way):
    answer = way.gist(saying(way.agent, [], [], custom_outputs={"rows": [1]}))
    assert (answer.text, answer.custom_outputs) == ("", {"rows": [1]})


def test_an_answer_that_was_cut_short_says_so(way):
    reply = way.reply(saying(way.agent, [message("At")], [said("At")], finish_reason="length"))
    if way.wire == "responses":
        assert (reply["status"], reply["incomplete_details"]) == (
            "incomplete",
            {"reason": "max_output_tokens"},
        )
    else:
        assert reply.get("choices", [reply])[0]["finish_reason"] == "length"


def test_unknown_items_pass_through(server, wire, stream):
    item = {"type": "chart", "id": "x", "status": "drawn", "points": [1, None]}
    assert Way(server, "responder", wire, stream).gist(saying("responder", [item], [])).other_items == [item]


def test_unknown_events_pass_through(server):
    response = Way(server, "responder", "responses", True).post(
        {"stream": [{"type": "progress", "share": 0.5}]}
    )
    assert {"type": "progress", "share": 0.5, "sequence_number": 2} in events_of(response)


def test_unknown_fields_of_a_reply_pass_through(server, agent, wire):
    script = saying(agent, [message("At noon.")], [said("At noon.")], confidence=0.9)
    assert Way(server, agent, wire, False).reply(script)["confidence"] == 0.9


def test_a_chat_agent_loses_nothing_in_its_own_format(server, stream):
    messages = [
        said("", "a", name="planner", tool_calls=[tool_call("c1"), tool_call("c2")]),
        {**tool_said("c1", "12:00"), "attachments": {"table": PICTURE}},
        said("At noon.", "b", name="writer", attachments={"chart": PICTURE}, mood="sure"),
        said("Anything else?", "c"),
    ]
    usage = {"prompt_tokens": 1, "completion_tokens": 2, "total_tokens": 3}
    given = {
        "messages": messages,
        "finish_reason": "handed_over",
        "usage": usage,
        "custom_outputs": {"a": None},
    }
    given["confidence"] = 0.9
    reply = Way(server, "chatter", "chat_agent", stream).reply({"reply": given, "stream": [given]})
    assert reply == {**given, "id": reply["id"], "databricks_output": {"databricks_request_id": reply["id"]}}


def test_a_responses_agent_loses_nothing_in_its_own_format(server, stream):
    part = {
        "type": "output_text",
        "text": "At noon.",
        "annotations": [{"type": "page", "n": 1}],
        "logprobs": [],
    }
    items = [
        {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "sealed"},
        call("c1"),
        {**result("c1", [{"type": "input_image", "image_url": PICTURE, "detail": "low"}]), "id": "o"},
        message([part, {"type": "refusal", "refusal": "No more."}], phase="final_answer"),
    ]
    reply = Way(server, "responder", "responses", stream).reply(saying("responder", items, []))
    assert reply["output"] == [{**item, "status": "completed"} for item in items]


@pytest.mark.parametrize("chat_wire", ["chat_agent", "chat_completions"])
def test_a_message_that_ends_differently_from_its_deltas_is_sent_again(server, chat_wire):
    chunks = [delta("At six."), done(message("At noon."))]
    reply = Way(server, "responder", chat_wire, True).reply({"stream": chunks})
    assert reply["revised_items"][0]["content"][0]["text"] == "At noon."


def test_messages_written_at_once_do_not_mix(server):
    chunks = [delta("One", "a"), delta("Two", "b"), delta(" more.", "a"), delta(" too.", "b")]
    assert streamed(server, "responder", "chat_agent", chunks).text == "One more.\n\nTwo too."
    assert streamed(server, "responder", "chat_completions", chunks).text == "One\n\nTwo too.\n\n more."


@pytest.mark.parametrize("nonsense", [7, None, {"unheard": "of"}])
def test_nonsense_is_a_424(server, agent, wire, nonsense):
    response = Way(server, agent, wire, False).post({"reply": nonsense})
    assert response.status_code == 424
    assert response.json()["request_id"] == response.headers["x-request-id"]


def test_a_silent_agent_gets_keep_alives(server, agent, wire, tmp_path):
    way, gate = Way(server, agent, wire, True), tmp_path / "gate"
    expected, lines = "" if wire == "chat_agent" else ": keep-alive", []
    with server.http.stream(
        "POST", way.path, json=way.body({"stream": [{"wait_for": str(gate)}, "Late."]})
    ) as reply:
        for line in reply.iter_lines():
            lines.append(line)
            if lines.count(expected) == 2:
                gate.touch()
    assert gate.exists() and "data: [DONE]" in lines and any("Late." in line for line in lines)
