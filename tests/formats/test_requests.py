"""What callers really send, and what the agent then hears."""

import base64
import json

import pytest

from tests.formats.calling import Way
from tests.formats.scripts import call, result, said, tool_call, tool_said

IMAGE = "data:image/png;base64,AAAA"
FILE = {"filename": "log.pdf", "file_data": "data:application/pdf;base64,BBBB"}
PARTS = [
    {"type": "input_text", "text": "Look"},
    {"type": "input_text", "text": "Then answer"},
    {"type": "input_image", "image_url": IMAGE, "detail": "low"},
    {"type": "input_file", **FILE},
]
CHAT_PARTS = [
    {"type": "text", "text": "Look"},
    {"type": "text", "text": "Then answer"},
    {"type": "image_url", "image_url": {"url": IMAGE, "detail": "low"}},
    {"type": "file", "file": FILE},
]


def user(content, **fields):
    return [{"role": "user", "content": content, **fields}]


def conversation(heard):
    return heard.get("messages") or heard["input"]


def test_input_may_be_a_string(server, agent, stream):
    (only,) = conversation(Way(server, agent, "responses", stream).heard("Hi"))
    assert (only["role"], only["content"]) == ("user", "Hi")


def test_images_and_files_reach_any_agent(way):
    (heard,) = conversation(way.heard(user(PARTS if way.wire == "responses" else CHAT_PARTS)))
    if way.agent == "responder":
        assert heard["content"] == PARTS
    else:
        assert heard["content"] == "Look\nThen answer"
        assert heard["attachments"] == {"image_1": IMAGE, "log.pdf": FILE["file_data"]}


def test_attachments_become_parts_for_a_responses_agent(server):
    attachments = {"a": "https://docs.example/a.png?size=2", "b.pdf": "https://docs.example/b", "c": "notes"}
    heard = Way(server, "responder", "chat_agent", False).heard(user("Look", attachments=attachments))
    assert heard["input"][0]["content"][1:] == [
        {"type": "input_image", "image_url": attachments["a"], "detail": "auto"},
        {"type": "input_file", "filename": "b.pdf", "file_url": attachments["b.pdf"]},
        {
            "type": "input_file",
            "filename": "c",
            "file_data": "data:text/plain;base64," + base64.b64encode(b"notes").decode(),
        },
    ]


def test_earlier_tool_calls_reach_any_agent(way):
    rows = [{"text": "calm", "knots": 2}]
    if way.wire == "responses":
        history = [call("c1"), result("c1", rows)]
    else:
        history = [said(None, tool_calls=[tool_call("c1")]), tool_said("c1", json.dumps(rows))]
    _, asked, answered = conversation(way.heard(user("Wind?") + history))
    if way.agent == "responder":
        assert (asked["call_id"], asked["name"], answered["call_id"]) == ("c1", "tide", "c1")
    else:
        assert (asked["tool_calls"], answered["name"]) == ([tool_call("c1")], "tide")
    assert json.loads(answered.get("output") or answered["content"]) == rows


def test_context_custom_inputs_and_params_arrive(way):
    script = {"echo": True, "nested": {"none": None, "list": [1.5]}}
    context = {"conversation_id": "abc12345", "user_id": 4510}
    outputs = way.reply(script, context=context, max_tokens=9, temperature=0.25, flavour="salt")[
        "custom_outputs"
    ]
    heard = outputs["heard"]
    assert heard["context"] == {"conversation_id": "abc12345", "user_id": "4510"}
    assert heard["custom_inputs"] == script
    assert outputs["params"] == {
        "max_tokens": 9,
        "max_output_tokens": 9,
        "temperature": 0.25,
        "flavour": "salt",
    }
    if way.agent == "responder":
        assert (heard["max_output_tokens"], heard["temperature"], heard["flavour"]) == (9, 0.25, "salt")


def test_instructions_become_a_system_message(server, agent):
    first = conversation(Way(server, agent, "responses", False).heard(instructions="Be brief."))[0]
    assert (first["role"], first["content"]) == ("system", "Be brief.")


def test_a_response_repeats_its_settings_in_full(server, agent, stream):
    schema = {"type": "json_schema", "name": "tide", "schema": {"type": "object"}}
    settings = {"tools": [{"type": "function", "name": "tide"}], "reasoning": {"effort": "low"}}
    reply = Way(server, agent, "responses", stream).reply(text={"format": schema}, **settings)
    assert reply["tools"] == [
        {"type": "function", "name": "tide", "description": None, "parameters": None, "strict": None}
    ]
    assert reply["reasoning"] == {"effort": "low", "summary": None}
    assert reply["text"] == {"format": {**schema, "description": None, "strict": False}}


def test_a_chat_request_reaches_a_chat_agent_whole(server, stream):
    messages = [
        *user("Look", id="u", name="analyst", attachments={"chart": IMAGE}),
        {"role": "assistant", "content": "Looking."},
        {"role": "assistant", "content": "", "tool_calls": [tool_call("c1"), tool_call("c2")]},
        tool_said("c1", "12:00"),
    ]
    assert Way(server, "chatter", "chat_agent", stream).heard(messages)["messages"] == messages


def test_a_responses_request_reaches_a_responses_agent_whole(server, stream):
    items = [
        {
            "type": "message",
            "role": "user",
            "id": "u",
            "content": [*PARTS, {"type": "input_scan", "page": 2}],
        },
        {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "sealed"},
        call("c1"),
        result("c1", PARTS),
        {"type": "message", "role": "assistant", "content": "Seen.", "phase": "commentary"},
        {"type": "bookmark", "page": 2},
    ]
    assert Way(server, "responder", "responses", stream).heard(items)["input"] == items


def test_a_chat_agent_refuses_an_item_that_it_cannot_read(server):
    response = Way(server, "chatter", "responses", False).post(None, [{"type": "bookmark"}])
    assert (response.status_code, response.json()["error"]["param"]) == (400, "input[0]")


def test_null_stands_for_an_absent_field(way):
    names = [
        "context",
        "temperature",
        "max_tokens",
        "tools",
        "databricks_options",
        "client_request_id",
        "user",
    ]
    assert way.gist(None, user("Hi", name=None, id=None), **dict.fromkeys(names)).text == "Hello there."


@pytest.mark.parametrize(
    ("prefix", "content_type"),
    [
        (b"\xef\xbb\xbf", "application/json"),
        (b"", "application/json; charset=utf8"),
        (b"", None),
        (b"", "application/x-www-form-urlencoded"),
    ],
)
def test_the_label_on_the_body_does_not_matter(server, agent, wire, prefix, content_type):
    way = Way(server, agent, wire, False)
    headers = {"content-type": content_type} if content_type else {}
    response = server.http.post(way.path, content=prefix + json.dumps(way.body()).encode(), headers=headers)
    assert response.status_code == 200 and "Hello there." in response.text


def test_any_text_is_answered(way):
    body = way.body({"echo": True}, user("満潮 🌊 \ud83c \x00 \u2028"))
    response = way.server.http.post(way.path, content=json.dumps(body))
    heard = way.read(response)["custom_outputs"]["heard"]
    assert conversation(heard)[0]["content"] == "満潮 🌊 \ufffd \x00 \u2028"
    assert not way.stream or "\u2028" not in response.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'["private"]', "not an array"),
        (b'{"private": ', "not valid JSON"),
        (b'{"private": 1e999}', "not valid JSON"),
        (b'{"private": "\xff"}', "UTF-8"),
        (b"", "empty"),
        (b"[" * 201 + b"]" * 201, "nested"),
        (b"[" * 100_000, "nested"),
    ],
    ids=range(7),
)
def test_a_broken_body_is_a_short_400(server, wire, content, cause):
    response = server.http.post(Way(server, "responder", wire, False).path, content=content)
    assert response.status_code == 400
    assert cause in response.text and "private" not in response.text and len(response.text) < 400


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"temperature": "private"}, "`temperature` must be a number"),
        ({"presence_penalty": "private"}, "`presence_penalty` must be a number"),
        ({"custom_inputs": ["private"]}, "`custom_inputs` must be an object"),
        ({"context": {"user_id": ["private"]}}, "`context.user_id` must be"),
        ({"stream": "private"}, "`stream` must be true or false"),
        ({"tools": [{"type": "function"}]}, "`tools[0].name` is missing"),
        ({"conversation": user({"private": 1})}, "[0].content` must be"),
        ({"conversation": [{"content": "private"}]}, "[0].role` is missing"),
    ],
)
def test_a_wrong_type_is_a_400_that_names_the_field(server, wire, fields, named):
    response = Way(server, "responder", wire, False).post(**fields)
    assert response.status_code == 400
    assert (
        named in response.json().get("error", response.json())["message"] and "private" not in response.text
    )
