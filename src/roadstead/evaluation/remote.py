"""HTTP calls to one agent or judge: as many at once as it allows, repeated only when that is safe."""

import asyncio
import contextlib
import json
import random
import time
from collections.abc import AsyncIterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.ids import is_id
from roadstead.core.items import Json
from roadstead.core.jsonio import dumps

ORIGIN_HEADER = {"x-roadstead-origin": "evaluation"}
# A judge's prompts quote a turn. Told which, a server erases them with it.
judged_turn: ContextVar[str | None] = ContextVar("judged_turn", default=None)
# The server says that it did not start the work.
_NOT_STARTED = (429, 503)
_ATTEMPTS = 4
_FIRST_WAIT_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 60
# A rate limit is waited out for as long as some call gets through now and then.
_PATIENCE_SECONDS = {429: 120, 503: 20}
# After this many calls in a row have failed for good, each call gets one attempt until one succeeds.
_FAILURES_UNTIL_DOWN = 20


class UnreachableError(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    content: bytes
    seconds: float

    def json(self) -> Any:
        return json.loads(self.content)

    @property
    def problem(self) -> str:
        try:
            body = self.json()
            error = body.get("error", body)
            message = error["message"] if isinstance(error, dict) else error
        except (ValueError, AttributeError, KeyError):
            message = self.content.decode(errors="replace")
        return f"status {self.status}: {str(message)[:500]}"


class Remote:
    """Made and used inside one event loop."""

    def __init__(self, url: str, token: str | None, *, concurrency: int, timeout: float) -> None:
        self.url = url.rstrip("/")
        self._token = token
        self._most = concurrency
        self._limit = float(concurrency)
        self._running = 0
        self._gate = asyncio.Lock()
        self._freed = asyncio.Event()
        self._paused_until = 0.0
        self._refused_since: float | None = None
        self._failures = 0
        self._session = aiohttp.ClientSession(
            headers={
                "content-type": "application/json",
                **ORIGIN_HEADER,
                **({"authorization": f"Bearer {token}"} if token else {}),
            },
            # Shorter than any server's own, so that a turn is not sent down a connection that is being closed.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2),
            timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=10),
            # A proxy from the environment must not see a token that is meant for this machine.
            trust_env=urlsplit(url).hostname not in ("127.0.0.1", "localhost", "::1"),
        )

    async def aclose(self) -> None:
        await self._session.close()

    async def fetch(self, path: str) -> Any:
        """What a run must know before it starts. It raises an error for the user."""
        try:
            reply = await self.call("GET", path, repeatable=True)
            if reply.status == 200:
                return reply.json()
        except (UnreachableError, ValueError) as error:
            raise RoadsteadError(Code.TEMPORARILY_UNAVAILABLE, f"{self.url}{path}: {error}") from error
        code = next((code for code in Code if code.value == reply.status), Code.BAD_REQUEST)
        raise RoadsteadError(code, f"{self.url}{path} answered with the {reply.problem}")

    async def call(self, method: str, path: str, body: Json | None = None, *, repeatable: bool) -> Reply:
        """Unless it is `repeatable`, a call is sent again only after a 429 or a 503."""
        attempts = 0
        while True:
            outcome = await self._send(method, path, body)
            if isinstance(outcome, Reply) and outcome.status in _NOT_STARTED:
                if self._waits_out(outcome):
                    continue
                return outcome
            self._refused_since = None
            if isinstance(outcome, Reply) and outcome.status < 500 and outcome.status not in (408, 424):
                self._failures = 0
                self._limit = min(self._most, self._limit + 1 / self._limit)
                return outcome
            attempts += 1
            if not repeatable or attempts >= _ATTEMPTS or self._failures >= _FAILURES_UNTIL_DOWN:
                self._failures += 1
                if isinstance(outcome, Reply):
                    return outcome
                raise outcome
            await asyncio.sleep(_FIRST_WAIT_SECONDS * 2 ** (attempts - 1) * random.uniform(0.5, 1.5))

    async def _send(self, method: str, path: str, body: Json | None) -> Reply | UnreachableError:
        data = None if body is None else dumps(body)
        turn_id = judged_turn.get()
        headers = {"x-roadstead-judged": turn_id} if turn_id and is_id(turn_id) else None
        async with self._slot():
            started = time.monotonic()
            try:
                async with self._session.request(
                    method, self.url + path, data=data, headers=headers, allow_redirects=False
                ) as got:
                    content = await got.read()
            except (aiohttp.ClientError, TimeoutError) as error:
                return UnreachableError(f"no reply: {str(error) or 'it took too long'}")
            if got.status >= 400 and self._token:
                content = content.replace(self._token.encode(), b"[key]")
            return Reply(got.status, got.headers, content, time.monotonic() - started)

    @contextlib.asynccontextmanager
    async def _slot(self) -> AsyncIterator[None]:
        async with self._gate:
            while True:
                if (pause := self._paused_until - time.monotonic()) > 0:
                    await asyncio.sleep(pause)
                elif self._running < int(self._limit):
                    break
                else:
                    self._freed.clear()
                    await self._freed.wait()
            self._running += 1
        try:
            yield
        finally:
            self._running -= 1
            self._freed.set()

    def _waits_out(self, refusal: Reply) -> bool:
        """Every call pauses, and half as many go on."""
        now = time.monotonic()
        self._refused_since = self._refused_since or now
        refused_for = now - self._refused_since
        if refused_for > _PATIENCE_SECONDS[refusal.status]:
            self._limit = self._most
            return False
        if now >= self._paused_until:
            self._limit = max(1.0, self._limit / 2)
        try:
            wait = float(refusal.headers.get("retry-after", ""))
        except ValueError:
            wait = refused_for / 2
        self._paused_until = max(
            self._paused_until, now + min(max(_FIRST_WAIT_SECONDS, wait), _LONGEST_WAIT_SECONDS)
        )
        return True
