import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.styles.calls import WAYS, ask, spans, user
from tests.support.server import Server

EXAMPLES = Path(__file__).parents[2] / "examples"


def scripted(body):
    """A question is `TOOL ARGUMENT VALUE`. The model calls that tool, and then reports its result."""
    last = body["messages"][-1]
    if last["role"] == "tool":
        return {"content": f"Result: {last['content']}"}
    if not body.get("tools"):
        return {"content": "shipping" if "shipping" in last["content"] else "stock"}
    name, key, value = last["content"].split()
    function = {"name": name, "arguments": json.dumps({key: value})}
    return {"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": function}]}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        message = {"role": "assistant", **scripted(body)}
        head = {"id": "reply", "model": "scripted", "created": 1}
        usage = {"usage": {"prompt_tokens": 3, "completion_tokens": 2, "total_tokens": 5}}
        end = {"index": 0, "finish_reason": "stop"}
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if body.get("stream") else "application/json")
        self.end_headers()
        if not body.get("stream"):
            self.wfile.write(json.dumps({**head, **usage, "choices": [{**end, "message": message}]}).encode())
            return
        text = message.get("content")
        deltas = [{**message, "content": text[:4]}, {"content": text[4:]}] if text else [message]
        chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        for chunk in [*chunks, {"choices": [{**end, "delta": {}}], **usage}]:
            self.wfile.write(f"data: {json.dumps({**head, **chunk})}\n\n".encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{model.server_port}/v1"
        env = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "unused", "OPENAI_MODEL": "scripted"}
        files = (EXAMPLES / "refunds.py", EXAMPLES / "supervisor.py")
        with Server(tmp_path_factory.mktemp("examples"), *files, env=env) as running:
            yield running
        model.shutdown()


@pytest.mark.parametrize(("wire", "stream"), WAYS)
@pytest.mark.parametrize(
    ("question", "answer"), [("units_in_stock item kettle", "12"), ("shipping_days country Japan", "6")]
)
def test_the_supervisor_hands_over_to_a_sub_agent(server, wire, stream, question, answer):
    pieces, turn_id = ask(server, "supervisor", question, wire, stream)
    assert pieces == (["Resu", f"lt: {answer}"] if stream else [f"Result: {answer}"])
    names = [span["name"] for span in spans(server, "supervisor", turn_id)]
    assert (names.count(question.split()[0]), names.count("ChatOpenAI")) == (1, 3)


def test_the_supervisors_steps_and_tokens_reach_the_caller(server):
    with server.openai().responses.stream(model="supervisor", input="units_in_stock item lamp") as stream:
        reply = stream.get_final_response()
    assert [item.type for item in reply.output] == ["function_call", "function_call_output", "message"]
    assert (reply.output[-1].name, reply.usage.total_tokens) == ("stock", 15)


def propose(server, order):
    asked = user(f"refund_order order_id {order}")
    (request,) = server.invoke("refunds", {"input": [asked]}).json()["output"]
    assert request["type"] == "mcp_approval_request"
    return asked, request


def decide(server, asked, request, approve=True, token=None):
    decision = {"type": "mcp_approval_response", "approval_request_id": request["id"], "approve": approve}
    return (
        server.openai(token).responses.create(model="refunds", input=[asked, request, decision]).output_text
    )


def is_refunded(server, order):
    pieces, _ = ask(server, "refunds", f"look_up_order order_id {order}", "responses", True)
    return json.loads("".join(pieces).removeprefix("Result: "))["refunded"]


def test_a_refund_waits_for_approval_and_happens_once(server):
    asked, request = propose(server, "A-100")
    assert "declined" in decide(server, asked, request, approve=False)
    assert not is_refunded(server, "A-100")
    assert decide(server, asked, request) == 'Result: {"refunded": 40}'
    assert "already refunded" in decide(server, asked, request)


def test_an_approval_covers_only_what_was_proposed_to_that_caller(server):
    asked, request = propose(server, "A-200")
    _, for_another_order = propose(server, "A-100")
    for change in ({"id": for_another_order["id"]}, {"id": "made-up"}, {"name": "look_up_order"}):
        assert "not valid" in decide(server, asked, {**request, **change})
    assert "not valid" in decide(server, asked, request, token=server.user("analyst", refunds="CAN_QUERY"))
    assert not is_refunded(server, "A-200")
