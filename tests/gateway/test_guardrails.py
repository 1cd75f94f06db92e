import json
import re

import pytest
from databricks.sdk import WorkspaceClient
from databricks.sdk.errors import BadRequest
from databricks.sdk.service import serving
from mlflow.entities import Trace

from tests.formats.reading import reduce_chat_agent, reduce_chat_completions, reduce_responses
from tests.models.service import model_service
from tests.support.server import events_of

MASKED = "On file:\nThe owner is [EMAIL], card [CARD], of [MASKED]."
SECRETS = ("ada@", "41111111", "Falcon")


def guard(server, name="parrot", **sides):
    server.http.put(f"/api/v1/endpoints/{name}/gateway", json={"guardrails": sides}).raise_for_status()


def rail(behavior, **keywords):
    return {"pii": {"behavior": behavior}, **keywords}


def assert_clean(*values):
    # Without punctuation, so that a text kept as a list of its letters is found too.
    letters = re.sub(r"[^\w@]", "", json.dumps(values))
    assert [secret for secret in SECRETS if secret in letters] == []


def stored(server, reply, name="parrot"):
    return server.row(name, reply.headers["x-request-id"])


def test_the_agent_never_sees_masked_input_but_users_stay_apart(server):
    server.cli(
        "gateway", "guard", "parrot", "--personal-data", "mask", "--mask", "project falcon", "--only", "input"
    )
    body = {"input": "Mail ada@example.org about PROJECT\nFalcon", "context": {"user_id": "bo@example.org"}}
    reply = server.invoke("parrot", {**body, "custom_inputs": {"card": 4111111111111111}})
    row = stored(server, reply)
    assert (row["response"], row["user_id"]) == ("You said: Mail [EMAIL] about [MASKED]", "bo@example.org")
    assert_clean(row, reply.text)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("way", ["responses", "chat", "agent"])
def test_output_is_masked_in_the_reply_the_row_and_the_trace(server, way, stream):
    guard(server, output=rail("MASK", masked_keywords=["Project Falcon"]))
    said = [{"role": "user", "content": "look up"}]
    route, key, reduce = {
        "responses": ("/v1/responses", "input", reduce_responses),
        "chat": ("/v1/chat/completions", "messages", reduce_chat_completions),
        "agent": ("/serving-endpoints/parrot/invocations", "messages", reduce_chat_agent),
    }[way]
    body = {"model": "parrot", key: said, "stream": stream, "databricks_options": {"return_trace": True}}
    reply = server.http.post(route, json=body)
    assert json.dumps(MASKED) in json.dumps(reduce(events_of(reply)) if stream else reply.json())
    row = stored(server, reply)
    assert row["response"] == MASKED
    assert Trace.from_json(row["trace"]).search_spans(name="look_up")[0].outputs == [{"page_content": MASKED}]
    assert_clean(row, reply.text)


def test_langchains_tokens_are_not_in_the_trace(server):
    guard(server, output=rail("MASK"))
    row = stored(server, server.invoke("parrot", {"input": "langchain", "stream": True}))
    [span] = Trace.from_json(row["trace"]).search_spans(name="FakeListChatModel")
    assert (span.events, "[EMAIL]" in json.dumps(span.outputs)) == ([], True)


@pytest.mark.parametrize("stream", [False, True])
def test_a_secret_cannot_pass_as_one_message_for_each_token(server, stream):
    def tokens(path, body):
        pieces = enumerate(["Ask", " ada", "@example", ".org", " now"])
        items = [
            {"type": "message", "id": f"m{n}", "role": "assistant", "content": text} for n, text in pieces
        ]
        if not stream:
            return 200, {"output": items}
        done = [{"type": "response.output_item.done", "item": item} for item in items]
        return 200, [*done, {"type": "response.completed"}]

    with model_service() as service:
        service.answer, body = tokens, {"model": "tokens", "input": "Who?", "stream": stream}
        server.http.put("/api/v1/models/tokens", json={"url": service.url}).raise_for_status()
        guard(server, "tokens", output=rail("MASK"))
        masked = server.http.post("/v1/responses", json=body)
        guard(server, "tokens", output=rail("BLOCK"))
        blocked = server.http.post("/v1/responses", json=body)
    output = (reduce_responses(events_of(masked)) if stream else masked.json())["output"]
    assert "".join(item["content"][0]["text"] for item in output) == "Ask [EMAIL] now"
    assert "The answer was blocked" in blocked.text
    for reply in (masked, blocked):
        assert "example" not in reply.text + json.dumps(stored(server, reply, "tokens"))


def test_blocked_input_never_runs_the_agent(server):
    guard(server, input=rail("BLOCK"))
    reply = server.invoke("parrot", {"input": "I am ada@example.org"})
    assert (reply.status_code, reply.json()["message"]) == (
        400,
        "The request was blocked: it holds an email address.",
    )
    row = stored(server, reply)
    assert (row["request"], row["trace"]) == ("I am [EMAIL]", None)
    assert server.invoke("parrot", {"input": "I am Ada"}).status_code == 200


@pytest.mark.parametrize("stream", [False, True])
def test_blocked_output_is_an_error(server, stream):
    guard(server, output={"invalid_keywords": ["falcon"]})
    reply = server.http.post("/v1/responses", json={"model": "parrot", "input": "look up", "stream": stream})
    assert "The answer was blocked: it holds a word that is not allowed." in reply.text
    row = stored(server, reply)
    assert (row["status_code"], "Project [MASKED]" in row["error"]) == (424, True)
    assert "Falcon" not in reply.text + json.dumps(row)


@pytest.mark.parametrize(
    "body",
    [
        {"input": "raise"},
        {"input": 5, "note": "ada@example.org"},
        {"input": "ada@example.org", "background": True},
    ],
)
def test_every_kind_of_row_is_masked(server, body):
    guard(server, output=rail("MASK", masked_keywords=["falcon"]))
    reply = server.http.post("/v1/responses", json={"model": "parrot", **body, "stream": True})
    assert_clean(stored(server, reply), reply.text, server.sql("SELECT * FROM runs, run_pieces"))


def test_models_are_guarded_and_so_are_the_rows_of_a_guarded_agents_calls(server):
    with model_service() as service:
        server.cli("model", "add", "helper", "--url", service.url)
        guard(server, output=rail("MASK", masked_keywords=["falcon"]))
        assert server.invoke("parrot", {"input": "ask the model"}).status_code == 200
        [row] = server.sql("SELECT * FROM helper_payload_request_logs")
        assert_clean(row)

        said = {
            "model": "helper",
            "messages": [{"role": "user", "content": "I am ada@example.org"}],
            "stream": True,
        }
        for side in ("input", "output"):
            guard(server, "helper", **{side: rail("MASK")})
            chunks = server.openai().chat.completions.create(**said)
            assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "I am [EMAIL]"
            assert ("ada@" in service.calls[-1].body["messages"][0]["content"]) == (side == "output")


def test_the_databricks_sdk_sets_and_reads_the_controls(server):
    endpoints = WorkspaceClient(host=server.url, token=server.token).serving_endpoints
    pii = serving.AiGatewayGuardrailPiiBehavior(serving.AiGatewayGuardrailPiiBehaviorBehavior.BLOCK)
    rails = serving.AiGatewayGuardrails(
        input=serving.AiGatewayGuardrailParameters(pii=pii, invalid_keywords=["x1"])
    )
    endpoints.put_ai_gateway("parrot", guardrails=rails)
    assert endpoints.get("parrot").ai_gateway.guardrails.input.pii == pii
    assert server.invoke("parrot", {"input": "x1"}).status_code == 400
    viewer = server.client(server.user("viewer", parrot="CAN_QUERY"))
    assert "x1" not in viewer.get("/api/2.0/serving-endpoints/parrot").text

    rails.input.safety = True
    with pytest.raises(BadRequest, match="no `safety` guardrail"):
        endpoints.put_ai_gateway("parrot", guardrails=rails)
