"""Turns that go on when their caller leaves: background responses, and calls with an Idempotency-Key.

Such a turn is delivered to the database, and every caller, the first too, is answered from there.
"""

import asyncio
import hashlib
import logging
import time
from functools import partial

import msgspec
from starlette.types import Message

from roadstead.conversations import responses
from roadstead.core.errors import RoadsteadError, bad_request, not_found
from roadstead.core.ids import now_ms
from roadstead.core.jsonio import dumps, parse_body
from roadstead.server.delivery import deliver
from roadstead.server.http import Exchange, Headers
from roadstead.serving.lost_runs import row_if_lost
from roadstead.serving.services import Services
from roadstead.serving.turn import Turn
from roadstead.store.patience import patiently
from roadstead.store.runs import Piece, State, StoredRun
from roadstead.wire.dialects import DIALECTS

KEY_HEADER = b"idempotency-key"
_LONGEST_KEY = 255

logger = logging.getLogger(__name__)


async def answer(exchange: Exchange, turn: Turn, services: Services) -> None:
    key, fingerprint = _digests(exchange, turn)
    while key is None or (first := await services.runs.of_key(key)) is None:
        await services.invoker.admit(turn)
        run = StoredRun(
            turn_id=turn.heading.id,
            endpoint_id=turn.endpoint.id,
            requester=turn.caller.name,
            key=key,
            fingerprint=fingerprint,
            dialect=exchange.dialect.name,
            seen_at=now_ms(),
            row_if_lost=await asyncio.to_thread(row_if_lost, turn),
        )
        if await services.runs.claim(run):
            await _run(exchange, turn, services)
            return
    if first.fingerprint != fingerprint:
        raise bad_request("This Idempotency-Key was used for another request. Send a new key with each one.")
    exchange.id = first.turn_id
    await _reply(exchange, turn, services, [(b"idempotent-replayed", b"true")])


def _digests(exchange: Exchange, turn: Turn) -> tuple[str | None, str | None]:
    if (key := exchange.headers.get(KEY_HEADER)) is None:
        return None, None
    if not 0 < len(key) <= _LONGEST_KEY:
        raise bad_request(f"An Idempotency-Key has 1 to {_LONGEST_KEY} characters.")
    owner = dumps([turn.caller.kind, turn.caller.name, turn.endpoint.id])
    asked = msgspec.json.encode([exchange.path, parse_body(turn.body)], order="sorted")
    return hashlib.sha256(owner + key).hexdigest(), hashlib.sha256(asked).hexdigest()


async def _run(exchange: Exchange, turn: Turn, services: Services) -> None:
    """The turn runs inside its request's task, so that a server which is stopping waits for it."""
    turn.is_promised = True
    recording = _Recording(exchange, services)
    with services.runs.vouching_for(turn):
        replying = asyncio.create_task(_reply(exchange, turn, services, []))
        try:
            await deliver(recording, turn, services, is_detached=True)
            await recording.cut_if_open()
        except Exception as error:
            # With nobody to vouch for it, it will be closed as lost.
            logger.error("The answer of the turn %s could not be kept: %r", turn.heading.id, error)
    await replying


async def _reply(exchange: Exchange, turn: Turn, services: Services, headers: Headers) -> None:
    request = turn.heading.request
    if request.state.get("background") and not request.stream:
        retrieve = partial(responses.retrieve, services, turn.caller, exchange.id)
        await exchange.reply(200, await patiently(exchange.id, retrieve), headers)
    else:
        await replay(exchange, exchange.id, services, headers=headers)


async def replay(
    exchange: Exchange, turn_id: str, services: Services, *, skip: int = 0, headers: Headers = ()
) -> None:
    """Sends a run's answer, without the first `skip` events of a stream, until it ends or the caller leaves."""
    sending = asyncio.create_task(_send(exchange, turn_id, services, skip, headers))
    leaving = asyncio.create_task(_left(exchange))
    await asyncio.wait([sending, leaving], return_when=asyncio.FIRST_COMPLETED)
    leaving.cancel()
    if not sending.cancel():
        sending.result()


async def _left(exchange: Exchange) -> None:
    while (await exchange.receive())["type"] != "http.disconnect":
        pass


async def _send(exchange: Exchange, turn_id: str, services: Services, skip: int, headers: Headers) -> None:
    patience, written_at = services.settings.keep_alive_seconds, None
    try:
        async for run, pieces in services.runs.follow(turn_id, patience):
            if written_at is None and pieces:
                stored = [(name.encode(), value.encode()) for name, value in (run.headers or {}).items()]
                await exchange.start(run.status_code or 200, [*stored, *headers])
                written_at = time.monotonic()
            if written_at is None:
                if run.state == State.CLOSED:
                    raise not_found("The answer has been deleted.")
                continue
            data = "".join(pieces)
            if skip:
                *skipped, data = data.split("\n\n", skip)
                skip -= len(skipped)
            is_over = run.state == State.CLOSED and not pieces
            if is_over and run.is_cut:
                return
            if data or is_over or time.monotonic() - written_at >= patience:
                body = data.encode() if data or is_over else DIALECTS[run.dialect].keep_alive
                await exchange.send({"type": "http.response.body", "body": body, "more_body": not is_over})
                written_at = time.monotonic()
    except RoadsteadError:
        # An answer that has begun can only break, and its caller can ask again.
        if written_at is None:
            raise


class _Recording(Exchange):
    def __init__(self, exchange: Exchange, services: Services) -> None:
        super().__init__(exchange.scope, exchange.receive, self._keep)
        self.id, self.dialect = exchange.id, exchange.dialect
        self._runs = services.runs
        self._count = 0
        self._is_closed = False
        self._writing: asyncio.Task[None] | None = None

    async def start(self, status: int, headers: Headers) -> None:
        self._status, self._headers = status, {name.decode(): value.decode() for name, value in headers}

    async def cut_if_open(self) -> None:
        if not self._is_closed:
            await self._write(b"", is_last=True, is_cut=True)

    async def _keep(self, message: Message) -> None:
        await self._write(message["body"], is_last=not message.get("more_body"))

    async def _write(self, data: bytes, *, is_last: bool, is_cut: bool = False) -> None:
        piece = Piece(
            turn_id=self.id,
            number=self._count,
            data=data.decode(),
            status_code=self._status,
            headers=self._headers,
            is_last=is_last,
            is_cut=is_cut,
        )
        self._count, self._is_closed = self._count + 1, is_last
        # A piece that was asked for is written even if this turn's time runs out meanwhile.
        self._writing = asyncio.create_task(self._write_after(self._writing, piece))
        await asyncio.shield(self._writing)

    async def _write_after(self, earlier: asyncio.Task[None] | None, piece: Piece) -> None:
        """Once one piece has failed, so do the rest: readers count on there being no gap."""
        if earlier is not None:
            await earlier
        await self._runs.write(piece)
