"""An OpenAI-compatible stand-in. It repeats its passages, and embeds a text by the topics that it mentions."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOPICS = [("dog", "puppy"), ("boat", "vessel"), ("fee", "price")]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        if self.path.endswith("/embeddings"):
            vectors = ([0.1 + sum(map(text.count, words)) for words in TOPICS] for text in request["input"])
            reply = {"object": "list", "data": [{"index": n, "embedding": v} for n, v in enumerate(vectors)]}
        else:
            message = {"role": "assistant", "content": request["messages"][0]["content"].partition("\n\n")[2]}
            choice = {"index": 0, "message": message, "finish_reason": "stop"}
            reply = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "choices": [choice]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"model": request["model"], **reply}).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def scripted_model():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}/v1", []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
