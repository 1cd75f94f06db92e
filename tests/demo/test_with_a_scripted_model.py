import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import openai
import pytest

from tests.demo.running import PASSAGE, QUESTION, Demo, spans_by_type

USAGE = {"prompt_tokens": 70, "completion_tokens": 3, "total_tokens": 73}


class ScriptedModel(BaseHTTPRequestHandler):
    """Lists two models, and streams the server's `pieces`. With no pieces it refuses."""

    def do_GET(self):
        self.reply(200, "application/json", json.dumps({"data": [{"id": "first"}, {"id": "second"}]}))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"authorization": self.headers["Authorization"]})
        if not self.server.pieces:
            return self.reply(400, "application/json", json.dumps({"error": {"message": "out of order"}}))
        chunks = [{"choices": [{"index": 0, "delta": {"content": piece}}]} for piece in self.server.pieces]
        chunks += [{"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}]
        chunks += [{"choices": [], "usage": USAGE}]
        common = {
            "id": "chatcmpl-1",
            "object": "chat.completion.chunk",
            "created": 1,
            "model": request["model"],
        }
        lines = [*(json.dumps(common | chunk) for chunk in chunks), "[DONE]"]
        return self.reply(200, "text/event-stream", "".join(f"data: {line}\n\n" for line in lines))

    def reply(self, status, content_type, body):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def model_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def model(model_server):
    model_server.requests, model_server.pieces = [], ["Three ", "crowns ", "[1]."]
    return model_server


@pytest.fixture(scope="module")
def demo(tmp_path_factory, model_server):
    folder = tmp_path_factory.mktemp("demo")
    with Demo(folder, "--model-url", model_server.url, OPENAI_API_KEY="for-another-host") as demo:
        yield demo


def test_the_first_listed_model_writes_the_answer_from_the_passages(demo, model):
    reply = demo.ask()
    assert reply.output_text == "Three crowns [1]."
    assert reply.custom_outputs["citations"][0]["document_uri"] == "documents/fees.md"
    (request,) = model.requests
    assert request["model"] == "first"
    assert f"[1] {PASSAGE}" in request["messages"][0]["content"]
    assert request["messages"][-1] == {"role": "user", "content": QUESTION}


@pytest.mark.parametrize("stream", [False, True])
def test_usage_reaches_the_reply_the_row_and_the_trace(demo, model, stream):
    reply = demo.ask(stream=stream, client_request_id=f"usage-{stream}")
    usage = (list(reply)[-1].response if stream else reply).usage
    assert (usage.input_tokens, usage.output_tokens) == (70, 3)

    row = demo.only_row(f"client_request_id = 'usage-{stream}'")
    assert (row["input_tokens"], row["output_tokens"]) == (70, 3)
    assert spans_by_type(row)["CHAT_MODEL"]["mlflow.chat.tokenUsage"]["total_tokens"] == 73


def test_an_answer_without_markers_still_points_to_its_passages(demo, model):
    model.pieces = ["Three crowns."]
    assert demo.ask().output_text == "Three crowns.\n\nPassages consulted: [1]"


def test_the_model_is_not_asked_when_nothing_is_relevant(demo, model):
    assert demo.ask("What is the capital of France?").output_text.startswith("I found nothing")
    assert model.requests == []


def test_a_failing_model_is_an_error_and_the_row_says_why(demo, model):
    model.pieces = []
    with pytest.raises(openai.APIStatusError) as raised:
        demo.ask(client_request_id="failed")
    assert raised.value.status_code == 424
    assert "out of order" in demo.only_row("client_request_id = 'failed'")["error"]


def test_the_shells_openai_key_is_not_sent_to_the_model_url(demo, model):
    demo.ask()
    assert model.requests[0]["authorization"] == "Bearer none"


def test_variables_choose_the_model_and_its_key_and_the_key_is_not_stored(tmp_path, model):
    with Demo(tmp_path, DEMO_MODEL_URL=model.url, DEMO_MODEL="second", DEMO_MODEL_KEY="k-3y") as demo:
        demo.ask()
        assert "k-3y" not in json.dumps(demo.only_row("status_code = 200"))
    assert (model.requests[0]["model"], model.requests[0]["authorization"]) == ("second", "Bearer k-3y")
