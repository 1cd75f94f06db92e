"""The load generator. It shares its cores with the server, so it is a bare protocol on uvloop."""

import asyncio
import json
import time
from collections import Counter
from dataclasses import dataclass, field

import httptools
import uvloop

DELTA = b"response.output_text.delta"
REPLY_DEADLINE = 60
WHOLE = "200"


@dataclass(frozen=True)
class Call:
    """One request, and the answer that must come back."""

    port: int
    path: str
    token: str
    tokens: list[str]
    stream: bool

    def encode(self) -> bytes:
        question = {"input": [{"role": "user", "content": "What does a visitor berth cost?"}]}
        body = json.dumps(question | {"stream": True} if self.stream else question)
        return (
            f"POST {self.path} HTTP/1.1\r\nHost: 127.0.0.1:{self.port}\r\n"
            f"Authorization: Bearer {self.token}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}"
        ).encode()


@dataclass
class Replies:
    # Each reply's status, or what else became of it. Only a whole answer counts as WHOLE.
    outcomes: Counter[str] = field(default_factory=Counter)
    first_token_seconds: list[float] = field(default_factory=list)
    streaming: int = 0
    most_streaming: int = 0


class Connection(asyncio.Protocol):
    """One request at a time on a kept-alive connection. httptools calls the `on_` methods."""

    def __init__(self, call: Call, replies: Replies):
        self.request = call.encode()
        self.answer = "".join(call.tokens).encode()
        self.deltas = len(call.tokens) if call.stream else 0
        self.replies = replies
        self.parser = httptools.HttpResponseParser(self)
        self.outcome = None

    def connection_made(self, transport):
        self.transport = transport

    def connection_lost(self, error):
        self.settle("connection lost")

    def data_received(self, data):
        if self.awaits_token and DELTA in data:
            self.awaits_token = False
            self.replies.streaming += 1
            self.replies.most_streaming = max(self.replies.most_streaming, self.replies.streaming)
            self.replies.first_token_seconds.append(time.perf_counter() - self.sent_at)
        self.parser.feed_data(data)

    def on_body(self, chunk):
        self.chunks.append(chunk)

    def on_message_complete(self):
        status, body = str(self.parser.get_status_code()), b"".join(self.chunks)
        wrong = self.answer not in body or body.count(DELTA) != self.deltas
        self.settle("200 with a wrong answer" if status == WHOLE and wrong else status)

    def settle(self, outcome):
        if self.outcome and not self.outcome.done():
            self.outcome.set_result(outcome)

    async def ask(self) -> None:
        loop = asyncio.get_running_loop()
        self.chunks, self.awaits_token, self.outcome = [], self.deltas > 0, loop.create_future()
        deadline = loop.call_later(REPLY_DEADLINE, self.transport.abort)
        self.sent_at = time.perf_counter()
        self.transport.write(self.request)
        self.replies.outcomes[await self.outcome] += 1
        self.replies.streaming -= self.deltas > 0 and not self.awaits_token
        deadline.cancel()


def send(call: Call, turns: int, connections: int, pause: float = 0, ramp: float = 0) -> Replies:
    """Send `turns` requests, each connection taking the next as soon as it is free.

    The connections open evenly over `ramp` seconds.
    """
    replies, remaining = Replies(), iter(range(turns))

    async def keep_asking(delay):
        loop, connection = asyncio.get_running_loop(), None
        await asyncio.sleep(delay)
        for _ in remaining:
            if connection is None or connection.transport.is_closing():
                _, connection = await loop.create_connection(
                    lambda: Connection(call, replies), "127.0.0.1", call.port
                )
            await connection.ask()
            if pause:
                await asyncio.sleep(pause)
        if connection:
            connection.transport.close()

    async def everyone():
        await asyncio.gather(*(keep_asking(ramp * n / connections) for n in range(connections)))

    uvloop.run(everyone())
    return replies
