"""Time what the main workload leaves out, each at a usual size and at ten times that.

Every figure is the median wall-clock time of calls made one after another, with each turn traced and stored.
"""

import argparse
import base64
import http.client
import json
import os
import socket
import statistics
import subprocess
import sys
import time

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.servers import AGENTS, BIN, Roadstead, environment

STYLES = ("responses_agent", "chat_agent", "chat_model", "handlers", "function", "graph")
FORMATS = {
    "Responses": ("/v1/responses", "input"),
    "Chat Completions": ("/v1/chat/completions", "messages"),
    "ChatAgent": ("/serving-endpoints/{}/invocations", "messages"),
}
USUAL = "2 200"


class Styles(Roadstead):
    def prepare(self):
        command, variables = super().prepare()
        sources = [AGENTS / "styles" / f"{style}.py" for style in STYLES]
        return [*command[:2], *sources, *command[2:]], variables | {"ROADSTEAD_IDLE_SECONDS": "2"}


class Caller:
    def __init__(self, port, token, seconds):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
        self.headers, self.seconds = {"Authorization": f"Bearer {token}"}, seconds

    def call(self, method, path, body=None):
        """Milliseconds to the first token and to the end, and the reply."""
        started = time.perf_counter()
        self.connection.request(method, path, body, self.headers)
        response, reply = self.connection.getresponse(), b""
        while b"w0" not in reply and (piece := response.read1()):
            reply += piece
        first = time.perf_counter()
        reply += response.read()
        if response.status != 200 or b'"error":{' in reply:
            sys.exit(f"{path} answered {response.status}: {reply[-500:]}")
        return 1000 * (first - started), 1000 * (time.perf_counter() - started), reply

    def median(self, path, body=None, *, to_first_token=False):
        method, data = ("POST", json.dumps(body).encode()) if body else ("GET", None)
        self.call(method, path, data)
        times, deadline = [], time.monotonic() + self.seconds
        while len(times) < 3 or time.monotonic() < deadline:
            times.append(self.call(method, path, data)[0 if to_first_token else 1])
        return statistics.median(times)

    def turn(self, content=USUAL, *, style="responses_agent", wire="Responses", history=(), **more):
        path, key = FORMATS[wire]
        said = [*history, {"role": "user", "content": content}]
        return self.median(path.format(style), {"model": style, key: said, **more})


def pairs(caller, server):
    for style in STYLES:
        for wire in FORMATS:
            times = [
                caller.turn(f"2 {tokens}", style=style, wire=wire, stream=True) for tokens in (200, 2000)
            ]
            yield f"{style} to {wire}, streamed", "200 tokens", *times


def sizes(caller, server):
    def history(count):
        return [{"role": ("user", "assistant")[n % 2], "content": f"{n} " * 100} for n in range(count)]

    def image(megabytes):
        url = "data:image/png;base64," + base64.b64encode(os.urandom(megabytes * 10**6)).decode()
        return [{"type": "input_text", "text": USUAL}, {"type": "input_image", "image_url": url}]

    for style in ("responses_agent", "chat_agent"):
        yield (
            f"History, {style}",
            "200 messages",
            *(caller.turn(style=style, history=history(n)) for n in (200, 2000)),
        )
    yield "Image", "1 MB", *(caller.turn(image(megabytes)) for megabytes in (1, 10))
    yield "Long stream", "20,000 tokens", *(caller.turn(f"2 {n}", stream=True) for n in (20_000, 200_000))
    yield "Spans", "500 spans", *(caller.turn(f"{n} 200") for n in (500, 5000))


def guarded(caller, server):
    route, rail = "/api/v1/endpoints/responses_agent/gateway", {"pii": {"behavior": "MASK"}}
    controls = {
        "guardrails": {"input": rail, "output": rail},
        "rate_limits": [{"calls": 10**9, "tokens": 10**12}],
    }
    caller.call("PUT", route, json.dumps(controls))
    yield (
        "Stream with masks and limits",
        "200 tokens",
        *(caller.turn(f"2 {n}", stream=True) for n in (200, 2000)),
    )
    caller.call("PUT", route, "{}")


def conversations(caller, server):
    """The agent's own time is in these too, so the server's share is less."""
    ask = {"model": "function", "input": "0 50 " + "and so on " * 20}

    def say(**state):
        return caller.call("POST", "/v1/responses", json.dumps({**ask, **state}))

    def last_turns(count, next_state):
        state, times = next_state(None), []
        for _ in range(count + 2):
            _, milliseconds, reply = say(**state)
            state = next_state(json.loads(reply))
            times.append(milliseconds)
        return statistics.median(times[-5:])

    def chained(reply):
        return {"previous_response_id": reply and reply["id"]}

    def gathered(reply):
        return {
            "conversation": reply["conversation"]
            if reply
            else json.loads(caller.call("POST", "/v1/conversations")[2])
        }

    yield "Last turn, previous_response_id", "20 turns", *(last_turns(n, chained) for n in (20, 200))
    yield "Last turn, conversation", "20 turns", *(last_turns(n, gathered) for n in (20, 200))
    yield (
        "Background stream",
        "200 tokens",
        *(caller.turn(f"2 {n}", stream=True, background=True) for n in (200, 2000)),
    )


def model_proxy(caller, server):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([sys.executable, "-m", "benchmarks.model_service", str(port)]) as service:
        try:
            while socket.socket().connect_ex(("127.0.0.1", port)):
                time.sleep(0.05)
            caller.call("PUT", "/api/v1/models/proxied", json.dumps({"url": f"http://127.0.0.1:{port}/v1"}))
            added = []
            for size in (2000, 20_000):
                body = {
                    "model": "proxied",
                    "stream": True,
                    "messages": [{"role": "user", "content": "x" * size}],
                }
                ways = (caller, Caller(port, "", caller.seconds))
                through, direct = (
                    way.median("/v1/chat/completions", body, to_first_token=True) for way in ways
                )
                added.append(through - direct)
            yield "Model proxy: added to the first token", "2 kB prompt", *added
        finally:
            service.kill()


def roadstead(server, *arguments):
    variables = environment(ROADSTEAD_URL=f"http://127.0.0.1:{server.port}", ROADSTEAD_TOKEN=server.token)
    started = time.perf_counter()
    subprocess.run([BIN / "roadstead", *arguments], env=variables, check=True, capture_output=True)
    return 1000 * (time.perf_counter() - started)


def endpoints(caller, server):
    turn, listing, count = [], [], len(STYLES) + 1
    for wanted in (5, 50):
        for number in range(count, wanted):
            roadstead(
                server, "deploy", AGENTS / "styles/function.py", "--name", f"e{number}", "--scale-to-zero"
            )
        count = max(count, wanted)
        server.await_quiet()
        turn.append(caller.turn())
        listing.append(caller.median("/api/v1/endpoints"))
    yield "One reply among endpoints", "7 endpoints (then 50)", *turn
    yield "Listing endpoints", "7 endpoints (then 50)", *listing


def commands(caller, server):
    tries = [
        "--help",
        "list",
        "status function",
        "logs function",
        "model list",
        "token list",
        "audit",
        "index list",
    ]
    for command in [*map(str.split, tries), ["chat", "function", USUAL], ["sql", "SELECT 1"]]:
        yield (
            f"roadstead {' '.join(command[:2])}",
            "",
            statistics.median(roadstead(server, *command) for _ in range(3)),
        )


PARTS = {
    part.__name__: part for part in (pairs, sizes, guarded, conversations, model_proxy, commands, endpoints)
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of: {', '.join(PARTS)}")
    parser.add_argument("--seconds", type=float, default=1, help="how long to repeat each call")
    options = parser.parse_args()
    table = Table("What", "Usual size", "ms", "ms at ten times", box=box.MARKDOWN)
    with Styles().running() as server:
        caller = Caller(server.port, server.token, options.seconds)
        for part in options.parts or PARTS:
            for label, size, *times in PARTS[part](caller, server):
                table.add_row(label, size, *(f"{ms:,.0f}" if ms >= 20 else f"{ms:.1f}" for ms in times))
                print(label, *(f"{ms:.1f}" for ms in times), file=sys.stderr)
    Console(width=130, highlight=False).print(table)


if __name__ == "__main__":
    main()
