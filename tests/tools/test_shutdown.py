from tests.support.server import Server
from tests.tools.test_connections import ACCEPT, INITIALIZE
from tests.tools.upstreams import KEY


def test_an_open_stream_does_not_hold_up_a_stop_and_a_tool_call_does(tmp_path, upstreams):
    upstreams.release.clear()
    call = {"name": "wait", "_meta": {"progressToken": 1}}
    with Server(tmp_path, env={"ROADSTEAD_DRAIN_SECONDS": "3600"}) as server:
        body = {"url": upstreams.url + "/events/mcp", "key": KEY}
        url = server.http.put("/api/v1/connections/tools", json=body).json()["path"]
        session = server.http.post(url, json=INITIALIZE, headers=ACCEPT).headers["mcp-session-id"]
        headers = {**ACCEPT, "mcp-session-id": session}
        server.http.post(url, json={"jsonrpc": "2.0", "method": "notifications/initialized"}, headers=headers)
        message = {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call}
        with (
            server.http.stream("GET", url, headers=headers) as listening,
            server.http.stream("POST", url, json=message, headers=headers) as calling,
        ):
            assert (listening.status_code, calling.status_code) == (200, 200)
            server.process.terminate()
            assert b"data:" not in listening.read()
            upstreams.release.set()
            assert b"released" in calling.read()
        assert server.process.wait(60) == 0
    upstreams.release.clear()
