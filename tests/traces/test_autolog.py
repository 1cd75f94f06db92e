import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.server import Server
from tests.traces.stored import AGENTS, parents, trace_of

USAGE = {"prompt_tokens": 11, "completion_tokens": 3, "total_tokens": 14}


class ScriptedModel(BaseHTTPRequestHandler):
    """Calls the first tool that it is offered, once, and then answers."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        message, reason = {"role": "assistant", "content": "Ten euros."}, "stop"
        if request.get("tools") and request["messages"][-1]["role"] != "tool":
            function = {"name": request["tools"][0]["function"]["name"], "arguments": "{}"}
            calls = [{"id": "call_1", "type": "function", "function": function}]
            message, reason = {"role": "assistant", "content": None, "tool_calls": calls}, "tool_calls"
        head, choice = {"id": "c", "created": 1, "model": "scripted"}, {"index": 0, "finish_reason": reason}
        if request.get("stream"):
            head["object"], kind = "chat.completion.chunk", "text/event-stream"
            chunks = [{"choices": [{**choice, "delta": message}]}, {"choices": [], "usage": USAGE}]
            body = "".join(f"data: {json.dumps(head | chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
        else:
            head["object"], kind = "chat.completion", "application/json"
            body = json.dumps({**head, "choices": [{**choice, "message": message}], "usage": USAGE})
        self.send_response(200)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(body.encode())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("autolog")
    (folder / "agent").mkdir()
    agent = shutil.copy(AGENTS / "autologged.py", folder / "agent")
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        env = {"MODEL_URL": f"http://127.0.0.1:{model.server_port}/v1", "LANGSMITH_TRACING": "false"}
        with Server(folder, agent, env=env) as running:
            yield running
        model.shutdown()


@pytest.mark.parametrize(
    ("library", "stream", "model_calls", "names"),
    [
        ("openai", False, 1, {"Completions"}),
        ("openai", True, 1, {"AsyncCompletions"}),
        ("langgraph", False, 2, {"LangGraph", "ChatOpenAI", "fees"}),
        ("langgraph-async", False, 2, {"LangGraph", "ChatOpenAI", "fees"}),
        ("handoff", False, 2, {"triage", "billing"}),
    ],
)
def test_autolog_gives_one_trace_with_each_token_counted_once(server, library, stream, model_calls, names):
    response = server.invoke("autologged", {"input": library, "stream": stream})
    row = server.row("autologged", response.headers["x-request-id"])
    assert (row["response"], row["error"]) == ("Ten euros.", None)
    trace = trace_of(server, "autologged", response)
    spans = parents(trace)
    assert {name for name, _ in spans} >= names
    assert [parent for _, parent in spans].count(None) == 1
    assert {span.status.status_code for span in trace.data.spans} == {"OK"}, spans
    assert (row["input_tokens"], row["output_tokens"]) == (11 * model_calls, 3 * model_calls), spans
    assert trace.info.token_usage["total_tokens"] == 14 * model_calls
    assert {path.name for path in (server.folder / "agent").iterdir()} <= {"autologged.py", "__pycache__"}


def test_a_streamed_token_is_kept_as_text_and_a_chunk_that_says_more_is_kept_whole(server):
    trace = trace_of(server, "autologged", server.invoke("autologged", {"input": "langchain-stream"}))
    [model] = trace.search_spans(name="ChatOpenAI")
    first, *others = (event.attributes for event in model.events)
    assert first == {"token": "Ten euros."}
    assert any("total_tokens" in event["chunk"] for event in others)
