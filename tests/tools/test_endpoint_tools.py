import asyncio
import json

import jsonschema
import pytest
from mcp import MCPError

from tests.support.server import wait_for
from tests.tools.upstreams import mcp_client

pytestmark = pytest.mark.anyio
ACCEPT = {"accept": "application/json, text/event-stream"}


def turn_of(server, conversation):
    query = f"SELECT * FROM turns WHERE conversation_id = '{conversation}'"
    return wait_for(lambda: server.sql(query))[0]


@pytest.mark.parametrize("path", ["/mcp", "/serving-endpoints/helper/mcp"])
async def test_a_call_is_a_turn(server, mode, path):
    token = server.user("analyst", helper="CAN_QUERY")
    history = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]
    arguments = {"message": "Hi", "history": history, "custom_inputs": {"n": 1}, "conversation_id": "c1"}
    async with mcp_client(server.url + path, token, mode) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["helper"]
        assert (client.protocol_version >= "2026") == (mode == "auto")
        result = await client.call_tool("helper", arguments)
    assert not result.is_error
    assert result.content[0].text == "Hello, analyst."
    seen = {"inputs": {"n": 1}, "roles": ["user", "assistant", "user"]}
    assert result.structured_content["custom_outputs"] == json.loads(result.content[1].text) == seen
    [row] = server.sql(f"SELECT * FROM turns WHERE id = '{result.structured_content['turn_id']}'")
    assert (row["origin"], row["requester"], row["conversation_id"]) == ("mcp", "analyst", "c1")
    assert json.loads(server.row("helper", row["id"])["trace"])["data"]["spans"]


async def test_grants_decide_what_is_listed_and_called(server, mode):
    token = server.user("viewer", helper="CAN_VIEW")
    async with mcp_client(server.url + "/mcp", token, mode) as client:
        assert (await client.list_tools()).tools == []
        result = await client.call_tool("helper", {"message": "Hi"})
        with pytest.raises(MCPError, match="no tool named 'other'"):
            await client.call_tool("other", {"message": "Hi"})
    assert result.is_error
    assert "needs CAN_QUERY" in result.content[0].text
    assert server.sql("SELECT id FROM turns WHERE requester = 'viewer'") == []
    assert server.client(token).post("/serving-endpoints/helper/mcp", json={}).status_code == 403
    assert server.client(None).post("/mcp", json={}).status_code == 401
    assert server.http.post("/mcp", json={}, headers={"origin": "https://other.example"}).status_code == 403


@pytest.mark.parametrize(
    ("arguments", "words", "status"),
    [
        ({"message": "fail"}, "The agent raised an error.", 424),
        ({}, "`message` is missing", 400),
        ({"message": "Hi", "question": "?"}, "no argument `question`", 400),
        ({"message": "Hi", "history": [{"role": "tool", "content": ""}]}, "`history[0].role`", 400),
    ],
)
async def test_failures_are_tool_errors_with_a_row(server, arguments, words, status):
    async with mcp_client(server.url + "/mcp", server.token) as client:
        result = await client.call_tool("helper", arguments)
    assert result.is_error
    assert words in result.content[0].text
    assert "swordfish" not in result.model_dump_json()
    assert int(server.row("helper", result.content[0].text.split()[-1][:-1])["status_code"]) == status


async def test_progress_keeps_coming_while_the_agent_works(server, mode, tmp_path):
    counts = []

    async def note(progress, total, message):
        counts.append(progress)
        if len(counts) == 3:
            (tmp_path / "open").touch()

    arguments = {"message": "Hi", "custom_inputs": {"gate": str(tmp_path / "open")}}
    async with mcp_client(server.url + "/mcp", server.token, mode) as client:
        result = await client.call_tool("helper", arguments, progress_callback=note)
    assert counts[:3] == [1, 2, 3]
    assert result.content[0].text.endswith("Hello, admin.")


async def test_a_client_cancels_its_own_turn_only(server, mode, tmp_path):
    async def start(client, name):
        working = asyncio.Event()

        async def note(*_):
            working.set()

        arguments = {
            "message": "Hi",
            "conversation_id": name,
            "custom_inputs": {"gate": str(tmp_path / "open")},
        }
        call = asyncio.create_task(client.call_tool("helper", arguments, progress_callback=note))
        await working.wait()
        return call

    url = server.url + "/mcp"
    async with mcp_client(url, server.token, mode) as one, mcp_client(url, server.token, mode) as other:
        cancelled, kept = await start(one, f"cancelled-{mode}"), await start(other, f"kept-{mode}")
        cancelled.cancel()
        assert (await asyncio.to_thread(turn_of, server, f"cancelled-{mode}"))["status_code"] == 499
        (tmp_path / "open").touch()
        assert not (await kept).is_error


def test_a_client_that_leaves_cancels_the_turn(server, tmp_path):
    arguments = {
        "message": "Hi",
        "conversation_id": "left",
        "custom_inputs": {"gate": str(tmp_path / "never")},
    }
    params = {"name": "helper", "arguments": arguments, "_meta": {"progressToken": 1}}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    with server.http.stream("POST", "/mcp", json=call, headers=ACCEPT) as response:
        assert any("notifications/progress" in line for line in response.iter_lines())
    assert turn_of(server, "left")["status_code"] == 499


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"7", b'{"method": []}', b"[" * 300 + b"]" * 300])
def test_a_malformed_message_is_a_json_rpc_error(server, body):
    response = server.http.post("/mcp", content=body, headers=ACCEPT)
    assert (response.status_code, response.json()["jsonrpc"]) == (400, "2.0")


async def test_the_tool_carries_the_endpoints_schema(server, tmp_path, request):
    schema = {
        "properties": {"port": {"$ref": "#/$defs/port"}},
        "required": ["port"],
        "$defs": {"port": {"enum": ["north", "south"]}},
    }
    (tmp_path / "schema.json").write_text(json.dumps(schema))
    (tmp_path / "typed.py").write_text("def agent(messages):\n    return 'Noted.'\n")
    server.cli("deploy", tmp_path / "typed.py", "--inputs-schema", tmp_path / "schema.json")
    request.addfinalizer(lambda: server.http.delete("/api/v1/endpoints/typed"))
    good, bad = ({"message": "Hi", "custom_inputs": {"port": port}} for port in ("north", "west"))
    async with mcp_client(server.url + "/serving-endpoints/typed/mcp", server.token) as client:
        [tool] = (await client.list_tools()).tools
        assert (await client.call_tool("typed", good)).content[0].text == "Noted."
        assert "custom_inputs.port" in (await client.call_tool("typed", bad)).content[0].text
        with pytest.raises(MCPError, match="no tool named"):
            await client.call_tool("helper", good)
    validator = jsonschema.Draft202012Validator(tool.input_schema)
    assert [validator.is_valid(given) for given in (good, bad, {"message": "Hi"})] == [True, False, False]
