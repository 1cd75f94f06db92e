"""One HTTP exchange at the level of ASGI: the token, the body within its limit, and JSON replies."""

import asyncio
import base64
import binascii
from collections.abc import AsyncIterator, Iterable

from starlette.types import Message, Receive, Scope, Send

from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.core.ids import new_id
from roadstead.core.jsonio import dumps
from roadstead.wire.dialects import DATABRICKS, OPENAI, Dialect

MAX_BODY_BYTES = 32 * 1024 * 1024
BODY_SILENCE_SECONDS = 60
# What `process.py` puts in a scope's state. Through ASGI alone, each would cost every turn a timer or a task.
BODY_HAS_ARRIVED = "body_has_arrived"
CONNECTION_LOST = "connection_lost"

Headers = Iterable[tuple[bytes, bytes]]

OPENAI_PREFIXES = ("/v1", "/serving-endpoints", "/serving-endpoints/v1", "/ai-gateway/mlflow/v1")
OPENAI_ROUTES = {
    prefix + route: route
    for prefix in OPENAI_PREFIXES
    for route in ("/responses", "/chat/completions", "/embeddings", "/models")
}
# The agent has run, perhaps with side effects, so OpenAI's clients must not repeat the call.
_NO_RETRY = [(b"x-should-retry", b"false")]
_ERROR_HEADERS = {
    Code.UNAUTHENTICATED: [(b"www-authenticate", b"Bearer")],
    Code.REQUEST_LIMIT_EXCEEDED: [(b"retry-after", b"1")],
    Code.TEMPORARILY_UNAVAILABLE: [(b"retry-after", b"2")],
    Code.AGENT_FAILED: _NO_RETRY,
    Code.DEADLINE_EXCEEDED: _NO_RETRY,
    Code.NOT_STORED: _NO_RETRY,
}


class CallerLeftError(Exception):
    pass


def _piece_of(message: Message) -> bytes:
    if message["type"] == "http.disconnect":
        raise CallerLeftError
    piece: bytes = message.get("body", b"")
    return piece


class Exchange:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.id = new_id()
        self.scope = scope
        self.path: str = scope["path"]
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.receive = receive
        self.send = send
        is_openai = self.path in OPENAI_ROUTES or self.path.startswith("/v1/")
        self.dialect: Dialect = OPENAI if is_openai else DATABRICKS

    @property
    def connection_lost(self) -> asyncio.Future[None]:
        lost: asyncio.Future[None] = self.scope["state"][CONNECTION_LOST]
        return lost

    @property
    def token(self) -> str | None:
        scheme, _, value = self.headers.get(b"authorization", b"").strip().partition(b" ")
        if scheme.lower() == b"basic":
            # Databricks' own curl examples send the token as a password.
            try:
                return base64.b64decode(value).partition(b":")[2].decode("latin-1")
            except binascii.Error:
                return None
        return value.strip().decode("latin-1") if scheme.lower() == b"bearer" else None

    @property
    def body_limit(self) -> int:
        return MAX_BODY_BYTES

    async def body(self) -> bytes:
        limit = self.body_limit
        # Most bodies come with their headers, and need no timer.
        if BODY_HAS_ARRIVED in self.scope["state"] and 0 < self._declared_size <= limit:
            return _piece_of(await self.receive())
        return b"".join([piece async for piece in self.pieces(limit)])

    @property
    def _declared_size(self) -> int:
        return int(self.headers.get(b"content-length", 0))

    async def pieces(self, limit: int) -> AsyncIterator[bytes]:
        size, declared = 0, self._declared_size
        while max(size, declared) <= limit:
            try:
                async with asyncio.timeout(BODY_SILENCE_SECONDS):
                    message = await self.receive()
            except TimeoutError:
                raise bad_request(f"The body stopped arriving for {BODY_SILENCE_SECONDS} s.") from None
            size += len(piece := _piece_of(message))
            if size <= limit:
                yield piece
                if not message.get("more_body"):
                    return
        raise RoadsteadError(
            Code.REQUEST_TOO_LARGE, f"The body is larger than the limit of {limit >> 20} MiB."
        )

    async def start(self, status: int, headers: Headers) -> None:
        headers = [(b"x-request-id", self.id.encode()), *headers]
        await self.send({"type": "http.response.start", "status": status, "headers": headers})

    async def reply(self, status: int, value: object, headers: Headers = ()) -> None:
        body = dumps(value)
        length = (b"content-length", b"%d" % len(body))
        await self.start(status, [(b"content-type", b"application/json"), length, *headers])
        await self.send({"type": "http.response.body", "body": body})

    async def refuse(self, error: RoadsteadError) -> None:
        headers = _ERROR_HEADERS.get(error.code, [])
        if error.retry_seconds is not None:
            headers = [(b"retry-after", b"%d" % error.retry_seconds)]
        await self.reply(error.status, self.dialect.error_body(error, self.id), headers)
