from pathlib import Path

import pytest

from tests.support.server import Server
from tests.tools.upstreams import KEY

AGENT = Path(__file__).parent / "agents" / "tool_user.py"


@pytest.fixture(scope="module")
def server(tmp_path_factory, upstreams):
    options = (
        "--resource",
        "uc_connection:sums",
        "--resource",
        "serving_endpoint:tool_user",
        "--on-behalf-of",
    )
    with Server(tmp_path_factory.mktemp("tool_user"), AGENT, *options) as running:
        for name in ("sums", "undeclared"):
            body = {"url": f"{upstreams.url}/events/mcp", "key": KEY}
            running.http.put(f"/api/v1/connections/{name}", json=body).raise_for_status()
        yield running


def ask(server, question, token=None):
    return server.openai(token).responses.create(model="tool_user", input=question).output_text


def test_an_agent_reaches_the_connection_that_it_declared(server):
    assert ask(server, "sums", server.user("visitor", tool_user="CAN_QUERY")) == "5"
    assert KEY not in str(server.sql("SELECT * FROM turns")) + server.output


def test_an_undeclared_connection_is_refused_with_the_way_to_declare_it(server, upstreams):
    upstreams.requests.clear()
    assert "uc_connection:undeclared" in ask(server, "undeclared")
    assert upstreams.requests == []


def test_on_behalf_of_a_caller_their_grant_decides(server):
    token = server.user("analyst", tool_user="CAN_QUERY")
    assert "analyst needs CAN_QUERY on the connection sums" in ask(server, "sums as-caller", token)
    server.cli("grant", "connection:sums", "analyst", "CAN_QUERY")
    assert ask(server, "sums as-caller", token) == "5"


def test_agents_that_call_each_other_as_tools_cannot_do_so_for_ever(server):
    assert "more than 8 deep" in ask(server, "itself")
