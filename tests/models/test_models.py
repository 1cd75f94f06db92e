import itertools
import json
import time
from pathlib import Path

import openai
import pytest
from databricks.sdk import WorkspaceClient

from tests.formats.reading import check_response, reduce_responses
from tests.models.service import USAGE, chunk, model_service, usual
from tests.support.model import real_model_url  # noqa: F401
from tests.support.server import Server, events_of, wait_for

KEY = "sk-a-key-for-the-service-0123456789"
HELLO = [{"role": "user", "content": "Hello there"}]
TOOL = {"type": "function", "name": "look_up", "parameters": {"type": "object"}}
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    agent = Path(__file__).with_name("writer.py")
    with Server(tmp_path_factory.mktemp("models"), agent, "--resource", "model:declared") as running:
        yield running


@pytest.fixture
def service():
    with model_service() as running:
        yield running


def add(server, service, name=None, **more):
    name = name or f"model-{next(NUMBERS)}"
    body = {"url": service.url, "key": KEY, "model": "upstream", **more}
    server.http.put(f"/api/v1/models/{name}", json=body).raise_for_status()
    return name


@pytest.fixture
def model(server, service):
    return add(server, service)


@pytest.mark.parametrize("prefix", ["/v1", "/serving-endpoints", "/ai-gateway/mlflow/v1"])
def test_chat_passes_through_and_is_logged(server, service, model, prefix):
    reply = server.openai(prefix=prefix).chat.completions.create(model=model, messages=HELLO, n=2, seed=5)
    [call] = service.calls
    assert call.body == {"model": "upstream", "messages": HELLO, "n": 2, "seed": 5}
    assert call.headers["authorization"] == f"Bearer {KEY}"
    assert [choice.message.content for choice in reply.choices] == ["Hello there"] * 2
    assert (reply.system_fingerprint, reply.choices[0].logprobs.content) == ("fp_1", [])
    row = server.row(model, reply.id)
    assert (row["response"], row["input_tokens"], row["output_tokens"]) == ("Hello there", 7, 3)


@pytest.mark.parametrize("asks", [False, True])
def test_a_stream_is_counted_whether_or_not_the_caller_asks(server, model, asks):
    options = {"stream_options": {"include_usage": True}} if asks else {}
    chunks = list(
        server.openai().chat.completions.create(model=model, messages=HELLO, stream=True, **options)
    )
    assert [c.choices[0].delta.content for c in chunks[1:5]] == ["Hel", "lo ", "the", "re"]
    assert [c.usage.total_tokens for c in chunks if not c.choices] == [10] * asks
    row = server.row(model, chunks[0].id)
    assert (row["response"], row["output_tokens"]) == ("Hello there", 3)


def test_a_service_that_does_not_stream_still_fills_a_stream(server, service, model):
    service.answer = lambda path, body: usual(path, {**body, "stream": False})
    with server.openai().chat.completions.stream(model=model, messages=HELLO) as stream:
        assert stream.get_final_completion().choices[0].message.content == "Hello there"


def test_responses_work_on_a_service_that_has_only_chat(server, service, model):
    ask = {"model": model, "input": "Hello there", "instructions": "Be brief.", "max_output_tokens": 9}
    first = server.http.post("/v1/responses", json=ask).json()
    check_response(first)
    assert service.calls[-1].body["messages"] == [{"role": "system", "content": "Be brief."}, *HELLO]
    assert (service.calls[-1].body["max_tokens"], first["usage"]["total_tokens"]) == (9, 10)

    more = {
        "model": model,
        "input": "tides",
        "tools": [TOOL],
        "previous_response_id": first["id"],
        "stream": True,
    }
    [call] = reduce_responses(events_of(server.http.post("/v1/responses", json=more)))["output"]
    assert (call["name"], json.loads(call["arguments"])) == ("look_up", {"q": "tides"})
    assert [message["role"] for message in service.calls[-1].body["messages"]] == [
        "user",
        "assistant",
        "user",
    ]
    assert [call.path for call in service.calls] == ["/v1/responses", *["/v1/chat/completions"] * 2]


@pytest.mark.parametrize("stream", [False, True])
def test_responses_go_to_a_service_that_has_them(server, service, model, stream):
    said = {
        "type": "message",
        "id": "m",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "Hi"}],
    }
    thought = {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "opaque"}
    whole = {
        "status": "completed",
        "output": [thought, said],
        "usage": {"input_tokens": 4, "output_tokens": 1},
    }
    events = [{"type": "response.output_item.done", "item": item} for item in whole["output"]]
    events.append({"type": "response.completed", "response": whole})
    service.answer = lambda path, body: (200, events if body["stream"] else whole)
    ask = {"model": model, "input": "Hello", "include": ["reasoning.encrypted_content"], "stream": stream}
    reply = server.http.post("/v1/responses", json=ask)
    response = reduce_responses(events_of(reply)) if stream else reply.json()
    assert response["output"][0]["encrypted_content"] == "opaque"
    assert service.calls[0].body["include"] == ask["include"]
    assert (server.row(model, response["id"])["response"], response["usage"]["total_tokens"]) == ("Hi", 5)


def test_embeddings_and_databricks_clients(server, model):
    reply = server.openai().embeddings.create(model=model, input=["a", "bcd"], encoding_format="float")
    assert [entry.embedding for entry in reply.data] == [[1, 1.5], [3, 1.5]]
    assert server.row(model, reply.id)["input_tokens"] == 2
    endpoints = WorkspaceClient(host=server.url, token=server.token).serving_endpoints
    assert endpoints.query(model, input="four").data[0].embedding == [4, 1.5]
    assert endpoints.get(model).state.ready.value == "READY"
    assert (
        server.invoke(model, {"messages": HELLO}).json()["choices"][0]["message"]["content"] == "Hello there"
    )
    assert server.http.post("/v1/embeddings", json={"model": "writer", "input": "a"}).status_code == 400


def test_an_agents_call_is_linked_and_the_provider_changes_under_it(server, service):
    add(server, service, "declared")
    reply = server.openai().responses.create(model="writer", input="declared Ahoy")
    assert (reply.output_text, reply.usage.total_tokens) == ("Ahoy", USAGE["total_tokens"])
    [called] = server.sql("SELECT * FROM declared_payload_request_logs")
    assert (called["parent_request_id"], called["requester"]) == (reply.id, "service:writer")
    spans = json.loads(server.row("writer", reply.id)["trace"])["data"]["spans"]
    assert [s["attributes"]["mlflow.spanType"] for s in spans if s["name"] == "declared"] == ['"CHAT_MODEL"']

    with model_service() as other:
        options = ["--url", other.url + "?api-version=1", "--header", "api-key=THEIRS"]
        server.cli("model", "add", "declared", *options, env={"THEIRS": "another-key-0123456789"})
        assert server.openai().responses.create(model="writer", input="declared Again").output_text == "Again"
    [call] = other.calls
    assert (call.path, call.body["model"]) == ("/v1/chat/completions?api-version=1", "declared")
    assert (call.headers["api-key"], call.headers["authorization"]) == ("another-key-0123456789", None)


def test_an_undeclared_model_is_refused(server, service, model):
    reply = server.invoke("writer", {"input": f"{model} Ahoy"})
    assert (reply.status_code, service.calls) == (424, [])
    assert (
        f"did not declare the endpoint {model}" in server.row("writer", reply.json()["request_id"])["error"]
    )


@pytest.mark.parametrize(
    ("theirs", "ours"), [(400, 400), (401, 424), (404, 424), (307, 424), (429, 429), (500, 503)]
)
def test_a_refusal_says_whose_fault_it_is_and_never_holds_the_key(server, service, model, theirs, ours):
    said = {"error": {"message": f"Too long for {KEY}"}}
    service.answer = lambda path, body: (theirs, said, ("retry-after", "7"), ("location", service.url))
    reply = server.http.post("/v1/chat/completions", json={"model": model, "messages": HELLO, "stream": True})
    assert (reply.status_code, len(service.calls), "Too long" in reply.text) == (ours, 1, theirs == 400)
    assert reply.headers.get("retry-after") == ("7" if ours in (429, 503) else None)
    row = server.row(model, reply.headers["x-request-id"])
    assert "Too long" in row["error"]
    assert KEY not in reply.text + json.dumps(row) + server.output
    assert not any(KEY.encode() in path.read_bytes() for path in server.data.glob("roadstead.db*"))


@pytest.mark.parametrize("rest", [[], [{"error": {"message": "overloaded"}}], ["<html>"], [[1]]])
def test_a_stream_that_breaks_is_an_error(server, service, model, rest):
    service.answer = lambda path, body: (200, [chunk({"content": "Half"}), *rest])
    with pytest.raises(openai.APIError):
        list(server.openai().chat.completions.create(model=model, messages=HELLO, stream=True))


def test_a_service_that_is_away_may_be_tried_again(server):
    with model_service() as service:
        model = add(server, service)
    assert server.invoke(model, {"messages": HELLO}).status_code == 503


def test_a_caller_who_leaves_stops_the_service(server, service, model):
    def endless():
        while True:
            yield chunk({"content": "more "})
            time.sleep(0.01)

    service.answer = lambda path, body: (200, endless())
    with server.openai().chat.completions.create(model=model, messages=HELLO, stream=True) as stream:
        turn_id = next(stream).id
    wait_for(lambda: service.streams_ended)
    assert wait_for(lambda: server.row(model, turn_id))["status_code"] == 499


def test_only_an_admin_says_where_a_model_is(server, service, model):
    manager = server.client(server.user("manager", **{model: "CAN_MANAGE", "writer": "CAN_MANAGE"}))
    assert manager.put(f"/api/v1/models/{model}", json={"url": service.url}).status_code == 403
    smuggled = {"spec": {"bundle": "0" * 64, "upstream": {"model": "x"}}}
    assert manager.post("/api/v1/endpoints/writer/versions", json=smuggled).status_code == 400
    assert server.http.put("/api/v1/models/writer", json={"url": service.url}).status_code == 409
    assert (
        KEY
        not in server.cli("model", "list", "--json").stdout + manager.get("/api/2.0/serving-endpoints").text
    )


def test_a_real_model_answers_in_both_formats(server, real_model_url):  # noqa: F811
    server.cli("model", "add", "small", "--url", real_model_url)
    client, question = server.openai(), "What is the capital of France?"
    with client.chat.completions.stream(
        model="small", messages=[{"role": "user", "content": question}]
    ) as stream:
        chat = stream.get_final_completion()
    with client.responses.stream(model="small", input=question) as stream:
        response = stream.get_final_response()
    assert "Paris" in chat.choices[0].message.content
    assert "Paris" in response.output_text
    assert all(server.row("small", reply.id)["output_tokens"] for reply in (chat, response))


def test_a_service_is_not_sent_item_ids_that_were_made_up_here(server, service, model):
    said = {"type": "message", "id": "msg_theirs", "role": "assistant", "content": "Hello"}
    service.answer = lambda path, body: (200, {"output": [said]})
    first = server.openai().responses.create(model=model, input="one")
    server.openai().responses.create(model=model, input="two", previous_response_id=first.id)
    assert [item.get("id") for item in service.calls[-1].body["input"]] == [None, "msg_theirs", None]
