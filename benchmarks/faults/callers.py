"""The mixed load, and what each caller saw. Every request has a marker of its own, which the agent repeats."""

import itertools
import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import httpx

from benchmarks.faults.site import ENDPOINT
from tests.support.server import Server

WAYS = ("whole", "stream", "chat_stream", "keyed", "keyed_stream", "background")
# How long a caller who may safely ask again goes on asking.
PATIENCE_SECONDS = 180
_ASK_AGAIN = (429, 502, 503)


@dataclass
class Seen:
    marker: str
    way: str
    order: str
    # Of every attempt. 0 stands for a connection that broke.
    statuses: list[int] = field(default_factory=list)
    turn_id: str | None = None
    text: str = ""
    numbers: list[int] = field(default_factory=list)
    has_succeeded: bool = False
    # The caller was told how it ended, well or badly.
    is_settled: bool = False

    def take(self, event: dict) -> None:
        if "sequence_number" in event:
            self.numbers.append(event["sequence_number"])
        kind = event.get("type")
        if kind == "response.output_text.delta":
            self.text += event["delta"]
        for choice in event.get("choices", ()):
            self.text += choice["delta"].get("content") or ""
            self.has_succeeded |= choice.get("finish_reason") == "stop"
        self.has_succeeded |= kind == "response.completed"
        self.is_settled |= self.has_succeeded or kind == "response.failed" or "error" in event


class Callers:
    def __init__(self, front: Server, seed: int) -> None:
        self.seen: list[Seen] = []
        self._front = front
        self._http = front.client(front.token)
        self._seed = seed
        self._numbers = itertools.count()

    @contextmanager
    def calling(self, count: int, pause: float):
        stop = threading.Event()

        def keep_calling(number: int) -> None:
            choose = random.Random(f"{self._seed} {number}")
            while not stop.wait(choose.uniform(0, 2 * pause)):
                self.ask(choose.choice(WAYS))

        with ThreadPoolExecutor(count) as pool:
            running = [pool.submit(keep_calling, number) for number in range(count)]
            try:
                yield
            finally:
                stop.set()
        for caller in running:
            caller.result()

    def ask(self, way, order="answer", *, to=None, leave_after=None, read_pause=0.0) -> Seen:
        """`to` names a node, to go past the balancer. `leave_after` counts lines of a stream."""
        self.seen.append(seen := Seen(f"m{next(self._numbers)}", way, order))
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            status = 0
            with suppress(httpx.TransportError), self._request(seen, (to or self._front).url) as reply:
                self._read(reply, seen, leave_after, read_pause)
                status = reply.status_code
            seen.statuses.append(status)
            may_repeat = way.startswith("keyed") or (way == "background" and seen.turn_id)
            if seen.is_settled or not may_repeat or leave_after or time.monotonic() > deadline:
                return seen
            time.sleep(0.3)

    def _request(self, seen: Seen, url: str):
        if seen.way == "background" and seen.turn_id:
            resume = {"stream": True, "starting_after": seen.numbers[-1] if seen.numbers else -1}
            return self._http.stream("GET", f"{url}/v1/responses/{seen.turn_id}", params=resume)
        seen.text, seen.numbers = "", []
        question = f"{seen.marker} {seen.order}"
        body = {"model": ENDPOINT, "stream": seen.way not in ("whole", "keyed")}
        if seen.way == "chat_stream":
            body["messages"] = [{"role": "user", "content": question}]
            return self._http.stream("POST", f"{url}/v1/chat/completions", json=body)
        body |= {"input": question, "background": seen.way == "background"}
        headers = {"Idempotency-Key": seen.marker} if seen.way.startswith("keyed") else {}
        return self._http.stream("POST", f"{url}/v1/responses", json=body, headers=headers)

    def _read(self, reply: httpx.Response, seen: Seen, leave_after: int | None, pause: float) -> None:
        if reply.status_code != 200:
            seen.is_settled = reply.status_code not in _ASK_AGAIN
            return
        if reply.request.method == "POST":
            seen.turn_id = reply.headers["x-request-id"]
        if reply.headers["content-type"] == "application/json":
            seen.text = json.loads(reply.read())["output"][0]["content"][0]["text"]
            seen.has_succeeded = seen.is_settled = True
            return
        for line in itertools.islice(reply.iter_lines(), leave_after):
            if line.startswith("data: {"):
                seen.take(json.loads(line.removeprefix("data: ")))
                time.sleep(pause)
