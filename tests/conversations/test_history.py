import json

import openai
import pytest

from tests.formats.reading import check_response

TOOL = {"type": "function", "name": "tide", "parameters": {"type": "object"}}


def say(client, text, after=None, **more):
    previous = {"previous_response_id": after.id} if after else {}
    return client.responses.create(model=more.pop("model", "recorder"), input=text, **previous, **more)


def recalled(client, after=None, **more):
    return json.loads(say(client, "recall", after, **more).output_text)


def test_a_chain_is_rebuilt_and_each_row_holds_only_its_own_turn(server, client):
    first = say(client, "one", instructions="Be brief.")
    with client.responses.stream(model="recorder", input="two", previous_response_id=first.id) as stream:
        second = stream.get_final_response()
    assert second.previous_response_id == first.id
    history = ["user: one", "assistant: heard 2", "user: two", "assistant: heard 3"]
    assert recalled(client, second, instructions="Be kind.") == ["system: Be kind.", *history]
    row = server.row("recorder", second.id)
    assert (row["conversation_id"], '"one"' in row["request_raw"], "one" in row["trace"]) == (
        first.id,
        False,
        True,
    )

    branch = say(client, "other", first)
    assert recalled(client, branch)[2] == "user: other"
    assert server.row("recorder", branch.id)["conversation_id"] is None


def test_retrieve_list_and_delete(server, client):
    first = say(client, "one")
    second = say(client, [{"role": "user", "content": word} for word in ("two", "three")], first)
    assert client.responses.retrieve(second.id) == second
    check_response(server.http.get(f"/serving-endpoints/responses/{second.id}").json())
    listed = [
        item.content[0].text for item in client.responses.input_items.list(second.id, limit=3, order="asc")
    ]
    assert listed == ["one", "heard 1", "two", "three"]

    client.responses.delete(first.id)
    for call in (client.responses.retrieve, client.responses.delete, client.responses.input_items.list):
        with pytest.raises(openai.NotFoundError):
            call(first.id)
    assert recalled(client, second) == ["user: two", "user: three", "assistant: heard 4"]
    assert server.row("recorder", first.id)["request"] == "one"


def test_store_false_cannot_be_continued_but_has_its_row(server, client):
    reply = say(client, "one", store=False)
    with pytest.raises(openai.NotFoundError):
        client.responses.retrieve(reply.id)
    with pytest.raises(openai.NotFoundError):
        say(client, "two", reply)
    assert server.row("recorder", reply.id)["response"] == "heard 1"


def test_a_conversation_gathers_the_turns_that_succeed(client):
    made = client.conversations.create(
        items=[{"role": "user", "content": "zero"}], metadata={"topic": "tides"}
    )
    first = say(client, "one", conversation=made.id)
    with pytest.raises(openai.APIStatusError):
        say(client, "raise", conversation=made.id)
    second = say(client, "two", conversation={"id": made.id})
    assert first.conversation.id == made.id
    items = list(client.conversations.items.list(made.id, order="asc", limit=2))
    assert [item.content[0].text for item in items] == ["zero", "one", "heard 2", "two", "heard 4"]
    assert client.conversations.items.retrieve(items[4].id, conversation_id=made.id) == items[4]
    assert [item.content[0].text for item in client.responses.input_items.list(first.id)] == ["one", "zero"]
    assert len(recalled(client, second)) == 5

    client.conversations.items.delete(items[2].id, conversation_id=made.id)
    client.conversations.items.create(made.id, items=[{"role": "user", "content": "recall"}])
    reply = client.responses.create(model="recorder", conversation=made.id)
    assert json.loads(reply.output_text) == ["user: zero", "user: one", "user: two", "assistant: heard 4"]

    client.conversations.update(made.id, metadata={"topic": "fees"})
    assert client.conversations.retrieve(made.id).metadata == {"topic": "fees"}
    assert client.conversations.delete(made.id).deleted
    with pytest.raises(openai.NotFoundError):
        say(client, "three", conversation=made.id)


def test_only_the_owner_reads_or_continues(server, client):
    owner = server.openai(server.user("owner", recorder="CAN_QUERY"))
    conversation = owner.conversations.create()
    reply = say(owner, "one", background=True, conversation=conversation.id)
    attempts = [
        lambda: client.responses.retrieve(reply.id),
        lambda: client.responses.cancel(reply.id),
        lambda: client.responses.delete(reply.id),
        lambda: client.responses.input_items.list(reply.id),
        lambda: say(client, "two", reply),
        lambda: say(client, "two", conversation=conversation.id),
        lambda: client.conversations.items.list(conversation.id),
        lambda: client.conversations.delete(conversation.id),
        lambda: say(client, "two", previous_response_id="\0"),
    ]
    for attempt in attempts:
        with pytest.raises(openai.NotFoundError):
            attempt()


def test_tools_and_approvals_make_the_round_trip(client):
    result = [{"type": "function_call_output", "call_id": "call_1", "output": "high"}]
    called = say(client, "call", tools=[TOOL])
    assert recalled(client, say(client, result, called))[1:3] == [
        "function_call: tide",
        "function_call_output: high",
    ]

    called = say(client, "call", model="chatter", tools=[TOOL])
    assert say(client, result, called, model="chatter").output_text == "user=call assistant= tool=high"

    asked = say(client, "approve")
    answer = [{"type": "mcp_approval_response", "approval_request_id": asked.output[0].id, "approve": True}]
    assert recalled(client, say(client, answer, asked))[1:3] == [
        "mcp_approval_request: drop",
        "mcp_approval_response: True",
    ]


@pytest.mark.parametrize("in_conversation", [False, True])
def test_an_approval_answers_the_latest_request_with_its_id(client, in_conversation):
    more = {"conversation": client.conversations.create().id} if in_conversation else {}
    answer = [{"type": "mcp_approval_response", "approval_request_id": "ask_1", "approve": True}]
    reply = None
    for said in ("approve", "approve", answer, "ids"):
        reply = say(client, said, None if in_conversation else reply, **more)
    assert reply.output_text == "ask_1 ask_1 ask_1"


def test_a_graph_keeps_its_state_and_interrupt_from_the_first_turn_of_a_chain(client):
    asked = say(client, "book", model="booker")
    assert asked.custom_outputs == {"interrupts": ["Which berth?"]}
    booked = say(client, [], asked, model="booker", extra_body={"custom_inputs": {"resume": "B4"}})
    assert booked.output_text == "B4, turn 1, heard 1"
    assert say(client, "thanks", booked, model="booker").output_text == "noted, turn 2, heard 3"
    assert say(client, "hello", model="booker").output_text == "noted, turn 1, heard 1"


def test_the_turns_list_shows_a_whole_chain(server, client):
    first = say(client, "one")
    second = say(client, "two", first)
    listed = server.http.get("/api/v1/endpoints/recorder/turns", params={"conversation": first.id}).json()
    assert [turn["id"] for turn in listed["turns"]] == [second.id, first.id]


def test_a_reviewer_sees_the_stored_history_as_the_guardrails_leave_it(server, client):
    def earlier(turn_id):
        made = {"name": turn_id, "turn_ids": [turn_id]}
        queue = (
            server.http.post("/api/v1/endpoints/recorder/review/queues", json=made).raise_for_status().json()
        )
        item = server.http.get(f"/api/v1/review/endpoints/recorder/queues/{queue['id']}/items/{turn_id}")
        return [said["text"] for said in item.raise_for_status().json()["earlier"]]

    assert earlier(say(client, "two", say(client, "one")).id) == ["one", "heard 1"]

    made = client.conversations.create(items=[{"role": "user", "content": "I am ada@example.org"}])
    rails = {"guardrails": {"input": {"pii": {"behavior": "MASK"}}}}
    server.http.put("/api/v1/endpoints/recorder/gateway", json=rails).raise_for_status()
    try:
        failed = server.invoke("recorder", {"input": "raise", "conversation": made.id})
        say(client, "later", conversation=made.id)
        assert earlier(failed.headers["x-request-id"]) == ["I am [EMAIL]"]
    finally:
        server.http.put("/api/v1/endpoints/recorder/gateway", json={})


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"prompt": {"id": "p"}}, "prompt"),
        ({"context_management": [{"type": "compaction"}]}, "context_management"),
        ({"input": [{"type": "item_reference", "id": "m"}]}, "input[0]"),
        ({"previous_response_id": "a", "truncation": "auto"}, "truncation"),
        ({"previous_response_id": "a", "conversation": "b"}, "conversation"),
        ({"background": True, "store": False}, "store"),
        ({"conversation": {"id": 5}}, "conversation.id"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(server, fields, named):
    reply = server.http.post("/v1/responses", json={"model": "recorder", "input": "one", **fields})
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, named)
