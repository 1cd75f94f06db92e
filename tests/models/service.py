"""An OpenAI-compatible service on loopback. A test sets what it answers, and reads what it was asked."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

USAGE = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
HEAD = {"id": "chatcmpl-1", "created": 1, "model": "upstream", "system_fingerprint": "fp_1"}


def chunk(delta, finish_reason=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return {**HEAD, "object": "chat.completion.chunk", "choices": [choice]}


def usual(path, body):
    """It has no /responses. It repeats the last message, or calls the first tool with it."""
    if path.endswith("/embeddings"):
        texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
        data = [
            {"object": "embedding", "index": n, "embedding": [len(text), 1.5]} for n, text in enumerate(texts)
        ]
        return 200, {"object": "list", "model": "upstream", "data": data, "usage": {"prompt_tokens": 2}}
    if not path.endswith("/chat/completions"):
        return 404, {"error": {"message": "no such route"}}
    said = body["messages"][-1]["content"]
    message, deltas, reason = (
        {"content": said},
        [{"content": said[n : n + 3]} for n in range(0, len(said), 3)],
        "stop",
    )
    if body.get("tools"):
        function = {"name": body["tools"][0]["function"]["name"], "arguments": json.dumps({"q": said})}
        call = {"id": "call_1", "type": "function", "function": function}
        opening = {**call, "index": 0, "function": {**function, "arguments": ""}}
        rest = [{"index": 0, "function": {"arguments": letter}} for letter in function["arguments"]]
        message, reason = {"content": None, "tool_calls": [call]}, "tool_calls"
        deltas = [{"tool_calls": [piece]} for piece in (opening, *rest)]
    if body.get("stream"):
        counted = {**chunk({}), "choices": [], "usage": USAGE}
        return 200, [chunk({"role": "assistant"}), *map(chunk, deltas), chunk({}, reason), counted, "[DONE]"]
    choice = {
        "message": {"role": "assistant", **message},
        "finish_reason": reason,
        "logprobs": {"content": []},
    }
    choices = [{**choice, "index": index} for index in range(body.get("n") or 1)]
    return 200, {**HEAD, "object": "chat.completion", "choices": choices, "usage": USAGE}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.calls.append(SimpleNamespace(path=self.path, headers=self.headers, body=body))
        status, reply, *headers = self.server.answer(self.path.partition("?")[0], body)
        self.send_response(status)
        self.send_header(
            "content-type", "application/json" if isinstance(reply, dict) else "text/event-stream"
        )
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        if isinstance(reply, dict):
            self.wfile.write(json.dumps(reply).encode())
            return
        with suppress(OSError):
            for event in reply:
                self.wfile.write(
                    f"data: {event if isinstance(event, str) else json.dumps(event)}\r\n\r\n".encode()
                )
        self.server.streams_ended += 1

    def log_message(self, *_):
        pass


@contextmanager
def model_service():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as service:
        service.url = f"http://127.0.0.1:{service.server_port}/v1"
        service.calls, service.answer, service.streams_ended = [], usual, 0
        threading.Thread(target=service.serve_forever, args=[0.02], daemon=True).start()
        yield service
        service.shutdown()
