"""An OTLP/HTTP receiver on loopback, which decodes with the official protobufs."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service


class Collector(ThreadingHTTPServer):
    """`answer` gives the status and the body for a request's bytes."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answer = lambda body: (200, b"")
        self.calls = []
        self.taken = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def trace_ids(self):
        return [resource.scope_spans[0].spans[0].trace_id.hex() for resource in self.taken]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.calls.append((self.path, self.headers))
        status, reply = self.server.answer(body)
        if status == 200:
            self.server.taken += service.ExportTraceServiceRequest.FromString(body).resource_spans
        self.send_response(status)
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


def attributes(holder):
    kinds = ((pair.key, pair.value, pair.value.WhichOneof("value")) for pair in holder.attributes)
    return {key: kind and getattr(value, kind) for key, value, kind in kinds}
