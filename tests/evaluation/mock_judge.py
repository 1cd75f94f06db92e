"""A language model's stand-in behind an OpenAI-compatible URL."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def verdict(result, rationale="Because."):
    return json.dumps({"rationale": rationale, "result": result})


def completion(text):
    return {
        "id": "mock",
        "object": "chat.completion",
        "created": 0,
        "model": "mock",
        "choices": [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    }


def by_marker(prompt):
    return verdict("no" if "WRONG" in prompt else "yes")


class MockJudge(ThreadingHTTPServer):
    """`reply` takes a prompt, and gives the completion's text or a status."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.options = {"judge": "mock", "judge_url": self.url}
        self.reply, self.bodies, self.headers, self.refused_fields = by_marker, [], [], set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def prompts(self):
        return [body["messages"][-1]["content"] for body in self.bodies]

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(200, {"data": [{"id": "mock"}]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.bodies.append(body)
        self.server.headers.append(self.headers)
        refused = self.server.refused_fields & body.keys()
        reply = 400 if refused else self.server.reply(body["messages"][-1]["content"])
        if isinstance(reply, int):
            self._send(reply, {"error": {"message": f"refused {self.headers['authorization']}"}})
        else:
            self._send(200, completion(reply))

    def _send(self, status, body):
        self.send_response(status)
        self.send_header("retry-after", "0")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass
