import asyncio
import json
import re
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roadstead.resources.connections.events import EventBuffer
from tests.support.server import events_of
from tests.tools.upstreams import KEY, mcp_client

pytestmark = pytest.mark.anyio
ACCEPT = {"accept": "application/json, text/event-stream"}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
INITIALIZE = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}
PING = {"jsonrpc": "2.0", "id": 2, "method": "ping"}


def user_of(server, user, connection):
    token = server.user(user)
    server.cli("grant", f"connection:{connection}", user, "CAN_QUERY")
    return server.client(token)


@pytest.mark.parametrize("kind", ["events", "json"])
async def test_tools_are_called_with_the_stored_credentials_only(server, upstreams, connect, kind, mode):
    url = connect(kind, f"/{kind}/mcp", headers={"X-Team": "harbour"})
    upstreams.requests.clear()
    async with mcp_client(url, server.token, mode, Cookie="mine=1", **{"X-Team": "other"}) as client:
        assert (client.protocol_version >= "2026") == (mode == "auto")
        assert len((await client.list_tools()).tools) == 3
        assert (await client.call_tool("add", {"a": 2, "b": 3})).content[0].text == "5"
        assert (await client.call_tool("tell_key")).content[0].text == "My key is [secret]."
    for _, headers in upstreams.requests:
        assert headers.getlist("x-team") == ["harbour"]
        assert "cookie" not in headers
        assert server.token not in str(headers)


async def test_progress_arrives_before_the_result(server, upstreams, connect, mode):
    async def release(*_):
        upstreams.release.set()

    upstreams.release.clear()
    async with mcp_client(connect("events"), server.token, mode) as client:
        assert (await client.call_tool("wait", progress_callback=release)).content[0].text == "released"
    assert upstreams.release.is_set()


async def test_cancelling_reaches_the_server(server, upstreams, connect, mode):
    async def cancel(*_):
        call.cancel()

    upstreams.release.clear()
    upstreams.stopped.clear()
    async with mcp_client(connect("events"), server.token, mode) as client:
        call = asyncio.create_task(client.call_tool("wait", progress_callback=cancel))
        assert await asyncio.to_thread(upstreams.stopped.wait, 30)
    upstreams.release.set()


def test_a_session_belongs_to_one_caller_and_one_connection(server, upstreams, connect):
    url, twin = connect("shared", "/json/mcp"), connect("twin", "/json/mcp")
    other = user_of(server, "colleague", "shared")
    session = server.http.post(url, json=INITIALIZE, headers=ACCEPT).headers["mcp-session-id"]

    def status(http, session, method="POST", url=url):
        return http.request(method, url, json=PING, headers={**ACCEPT, "mcp-session-id": session}).status_code

    assert status(server.http, session) == 200
    raw = upstreams.requests[-1][1]["mcp-session-id"]
    upstreams.requests.clear()
    assert {status(other, id, method) for id in (session, raw) for method in ("POST", "GET", "DELETE")} == {
        404
    }
    assert status(server.http, session, url=twin) == 404
    assert upstreams.requests == []
    assert other.post(url, json=INITIALIZE, headers=ACCEPT).status_code == 200
    assert [status(server.http, session, "DELETE"), status(server.http, session)] == [200, 404]


def test_only_its_caller_resumes_a_stream(server, upstreams, connect):
    url = connect("numbered", "/numbered")
    first = server.http.get(url)
    resume = {"last-event-id": re.fullmatch(r"id: (\S+)\ndata: {}\n\n", first.text)[1]}
    assert server.http.get(url, headers=resume).status_code == 200
    assert upstreams.requests[-1][1]["last-event-id"] == "41"
    assert "cookie" not in upstreams.requests[-1][1]
    assert "set-cookie" not in first.headers
    assert user_of(server, "colleague", "numbered").get(url, headers=resume).status_code == 404


def test_deleting_a_connection_ends_its_open_streams(server, connect):
    url = connect("brief")
    session = server.http.post(url, json=INITIALIZE, headers=ACCEPT).headers["mcp-session-id"]
    with server.http.stream("GET", url, headers={**ACCEPT, "mcp-session-id": session}) as stream:
        assert stream.status_code == 200
        server.http.delete("/api/v1/connections/brief").raise_for_status()
        assert b"data:" not in stream.read()


async def test_a_caller_without_a_grant_is_told_so(server, upstreams, connect):
    url, token = connect("private"), server.user("stranger")
    upstreams.requests.clear()
    with pytest.raises(BaseException) as raised:
        async with mcp_client(url, token):
            pass
    assert "needs CAN_QUERY on the connection private" in repr(raised.value)
    assert upstreams.requests == []
    stranger = server.client(token)
    assert stranger.get("/api/v1/connections").json() == {"connections": []}
    assert stranger.put("/api/v1/connections/mine", json={"url": upstreams.url}).status_code == 403
    assert stranger.delete("/api/v1/connections/private").status_code == 403


@pytest.mark.parametrize(
    ("path", "fields", "status", "words"),
    [
        ("/redirect", {}, 424, "redirect"),
        ("/page", {}, 424, "neither JSON nor events"),
        ("/crash", {}, 424, "status 500"),
        ("/huge", {}, 424, "32 MiB"),
        ("/absent", {}, 404, "status 404"),
        ("/json/mcp", {"key": "a-wrong-key"}, 424, "refused the stored credentials"),
        ("/broken", {}, 200, "broke off"),
        ("/huge-event", {}, 200, "32 MiB"),
    ],
)
def test_a_failing_server_gives_a_clear_error(server, upstreams, connect, path, fields, status, words):
    upstreams.requests.clear()
    response = server.http.post(connect("odd", path, **fields), json=PING, headers=ACCEPT)
    [message] = events_of(response) or [response.json()]
    assert (response.status_code, message["id"]) == (status, 2)
    assert re.search(f"connection odd .*{words}", message["error"]["message"])
    assert fields.get("key", KEY) not in response.text
    assert [asked for asked, _ in upstreams.requests] == [path]


def test_a_server_that_is_down(server, connect):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = connect("down", url=f"http://127.0.0.1:{deaf.getsockname()[1]}/mcp")
        response = server.http.post(url, json=PING)
    assert (response.status_code, "cannot be reached" in response.text) == (503, True)


@pytest.mark.parametrize(
    "fields",
    [
        {"url": "not a url"},
        {"url": "http://me:hidden@127.0.0.1/"},
        {"key": "hidden\r\nx: y"},
        {"key": ""},
        {"headers": {"Mcp-Session-Id": "hidden"}},
        {"headers": {"a b": "hidden"}},
        {"key": "hidden", "headers": {"Authorization": "hidden"}},
    ],
)
def test_bad_settings_are_refused_without_repeating_them(server, upstreams, fields):
    response = server.http.put("/api/v1/connections/bad", json={"url": upstreams.url, **fields})
    assert (response.status_code, "hidden" in response.text) == (400, False)


def test_the_commands_keep_secrets(server, upstreams):
    url = f"{upstreams.url}/json/mcp?token=query-secret"
    add = ("connection", "add", "cli", "--url", url, "--key-env", "KEY", "--header", "X-Extra=EXTRA")
    assert "--key-env needs the name" in server.cli(*add, check=False).stderr
    added = server.cli(*add, env={"KEY": KEY, "EXTRA": "extra-secret"}).stdout
    assert server.http.post("/api/2.0/mcp/external/cli", json=INITIALIZE, headers=ACCEPT).status_code == 200
    assert upstreams.requests[-1][1]["x-extra"] == "extra-secret"
    listed = server.cli("connection", "list", "--json").stdout
    assert [c["origin"] for c in json.loads(listed) if c["name"] == "cli"] == [upstreams.url]
    stored = b"".join(file.read_bytes() for file in server.data.glob("roadstead.db*"))
    assert not re.search(
        f"{KEY}|query-secret|extra-secret".encode(), stored + (added + listed + server.output).encode()
    )
    server.cli("connection", "delete", "cli")
    assert server.http.post("/api/2.0/mcp/external/cli", json=PING).status_code == 404


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.sampled_from([b"a", b"\r", b"\n"]), min_size=1).map(b"".join)))
def test_events_do_not_depend_on_where_the_stream_was_cut(pieces):
    buffer, pieces = EventBuffer(), [*pieces, b"end\n\n"]
    outputs = [buffer.feed(piece) for piece in pieces]
    assert b"".join(outputs) == b"".join(line + b"\n" for line in b"".join(pieces).splitlines())
    assert all(output.endswith(b"\n\n") for output in outputs if output)
