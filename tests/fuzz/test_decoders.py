"""The routes that read their bodies themselves, on a server whose memory is capped."""

import json
from random import Random

import pytest

from tests.fuzz.spoiling import SCALE, SEED, crashes, each_part_choking, garbled, spoiled

INVOCATIONS = "/serving-endpoints/echo/invocations"
SHARED = {
    "model": "echo",
    "stream": False,
    "custom_inputs": {"a": [1]},
    "context": {"conversation_id": "c", "user_id": "u"},
    "client_request_id": "r",
    "databricks_options": {"return_trace": True},
    "temperature": 0.5,
    "user": "u",
    "metadata": {"a": "b"},
}
FUNCTION = {"name": "f", "arguments": "{}"}
CHAT = {
    **SHARED,
    "messages": [
        {"role": "system", "content": "Be brief."},
        {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": FUNCTION}]},
        {"role": "tool", "tool_call_id": "1", "name": "f", "content": "2"},
        {"role": "user", "id": "m", "content": [{"type": "text", "text": "hi"}], "attachments": {"a": "b"}},
    ],
    "tools": [{"type": "function", "function": {"name": "f", "parameters": {}}}],
    "stream_options": {"include_usage": True},
    "max_tokens": 5,
    "n": 1,
}
RESPONSES = {
    **SHARED,
    "input": [
        {"type": "function_call", "call_id": "1", **FUNCTION},
        {"type": "function_call_output", "call_id": "1", "output": "2"},
        {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "hm"}]},
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "hi"}]},
    ],
    "instructions": "Be brief.",
    "tools": [{"type": "function", "name": "f", "parameters": {}}],
    "store": True,
    "max_output_tokens": 5,
}
TOOL_CALL = {"name": "echo", "arguments": {"question": "hi"}}
GOOD = [
    (INVOCATIONS, CHAT),
    (INVOCATIONS, {**RESPONSES, "stream": True}),
    ("/v1/chat/completions", {**CHAT, "stream": True}),
    ("/v1/responses", RESPONSES),
    ("/v1/responses", {**RESPONSES, "background": True, "stream": True}),
    ("/v1/responses", {"model": "echo", "input": "hi", "previous_response_id": "none"}),
    ("/v1/responses", {"model": "echo", "input": "hi", "conversation": {"id": "none"}}),
    ("/v1/embeddings", {"model": "echo", "input": ["hi"]}),
    ("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": TOOL_CALL}),
    ("/v1/conversations", {"items": RESPONSES["input"], "metadata": {"a": "b"}}),
]
NEARLY_32_MIB = 2**25 - 100


@pytest.mark.timeout(180 * SCALE)
def test_no_body_gets_a_500(server):
    choose, since, statuses, failures = Random(SEED), len(server.output), [], []
    for number in range(400 * SCALE):
        path, good = choose.choice(GOOD)
        body = garbled(good, choose) if number % 5 == 0 else json.dumps(spoiled(good, choose))
        headers = {"Accept": "application/json, text/event-stream"}
        headers |= {"Idempotency-Key": str(number)} if number % 7 == 0 else {}
        statuses.append(status := server.http.post(path, content=body, headers=headers).status_code)
        if status >= 500:
            failures.append(f"{status} {path} {body!a:.900}")
    assert (failures, crashes(server, since)) == ([], [])
    assert min(statuses.count(200), statuses.count(400)) > len(statuses) / 10


@pytest.mark.parametrize(("path", "good"), [GOOD[0], GOOD[3], GOOD[-1]])
def test_text_that_a_database_chokes_on_loses_no_turn(server, path, good):
    since = len(server.output)
    statuses = {server.http.post(path, json=body).status_code for body in each_part_choking(good)}
    assert (statuses - {400, 404}, crashes(server, since)) == ({200}, [])


@pytest.mark.parametrize("path", [INVOCATIONS, "/api/v1/tokens"])
@pytest.mark.parametrize(
    ("unit", "status", "words"),
    [
        (b"{},", 413, "arrays and objects"),
        (b'{"":[]},', 413, "arrays and objects"),
        (b"[", 413, "arrays and objects"),
        (b"9", 400, "not valid JSON"),
    ],
)
def test_a_body_that_would_swell_in_memory_is_refused(server, path, unit, status, words):
    reply = server.http.post(path, content=b'{"input":[' + unit * (NEARLY_32_MIB // len(unit)) + b"0]}")
    assert (reply.status_code, words in reply.text) == (status, True)


def test_brackets_in_text_do_not_count(server):
    reply = server.invoke("echo", {"input": "hi", "custom_inputs": {"a": "\\", "b": '"[{' * 600_000}})
    assert reply.status_code == 200


def test_a_body_with_no_end_is_refused(server):
    reply = server.http.post(INVOCATIONS, content=(b" " * 2**20 for _ in range(40)))
    assert reply.status_code == 413
