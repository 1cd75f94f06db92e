"""Carries one Streamable HTTP request to a connection's server, and its reply back."""

import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from roadstead.auth.principal import Principal
from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.core.jsonio import loads
from roadstead.resources.connections.events import EventBuffer, with_ids
from roadstead.resources.connections.handles import Handles, caller_key
from roadstead.store.resources import Resource
from roadstead.store.secrets import Vault
from roadstead.store.upstream import Upstream

if TYPE_CHECKING:
    import aiohttp

MAX_MESSAGE_BYTES = 32 * 1024 * 1024
MAX_OPEN_REQUESTS = 256
CONNECT_SECONDS = 10
SESSION = "mcp-session-id"
_LAST_EVENT = "last-event-id"
_JSON, _EVENTS = "application/json", "text/event-stream"
_PASSED_HEADERS = ("accept", "mcp-protocol-version", "mcp-method", "mcp-name", "traceparent")
# Even without a JSON-RPC body these tell a client something: an older revision, a lost session, no stream, slow down.
_MEANINGFUL_STATUSES = (400, 404, 405, 406, 409, 413, 429)


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    headers: dict[str, str]
    body: bytes = b""
    events: AsyncIterator[bytes] | None = None


class UpstreamRefusalError(RoadsteadError):
    """Keeps the server's own status, which the client acts on."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(Code.AGENT_FAILED, message)
        self._status = status

    @property
    def status(self) -> int:
        return self._status


class Relay:
    def __init__(self, vault: Vault, seconds: float) -> None:
        self._vault = vault
        self._seconds = seconds
        self._http: aiohttp.ClientSession | None = None
        self._open: Counter[tuple[str, ...]] = Counter()

    async def close(self) -> None:
        if self._http is not None:
            await self._http.close()

    @contextlib.asynccontextmanager
    async def request(
        self, connection: Resource, caller: Principal, method: str, headers: Mapping[str, str], body: bytes
    ) -> AsyncIterator[Reply]:
        """Leaving the block closes the request, which is how a server learns that its caller has gone."""
        import aiohttp

        upstream = Upstream.unsealed(connection.settings, self._vault)
        call = _Call(connection.name, upstream, Handles(self._vault, connection, caller), headers)
        sent, key = call.headers(has_body=bool(body)), caller_key(caller)
        if self._open[key] >= MAX_OPEN_REQUESTS:
            message = f"{caller.name} already has {MAX_OPEN_REQUESTS} requests open on connections."
            raise RoadsteadError(Code.REQUEST_LIMIT_EXCEEDED, message)
        self._open[key] += 1
        # aiohttp's own messages can hold the address and the headers, so none is passed on.
        try:
            async with self._client().request(
                method, upstream.url, headers=sent, data=body or None, allow_redirects=False
            ) as response:
                yield await call.reply(response)
        except aiohttp.ClientSSLError:
            raise call.failure("has no TLS certificate that this machine trusts") from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise call.failure("cannot be reached", Code.TEMPORARILY_UNAVAILABLE) from None
        except TimeoutError:
            raise call.failure(f"did not finish within {self._seconds:g} s", Code.DEADLINE_EXCEEDED) from None
        except aiohttp.ClientError:
            raise call.failure("broke off its answer") from None
        finally:
            self._open[key] -= 1
            if not self._open[key]:
                del self._open[key]

    def _client(self) -> "aiohttp.ClientSession":
        import aiohttp

        if self._http is None:
            self._http = aiohttp.ClientSession(
                # Idle sockets are dropped before most servers drop them: a failed POST cannot be repeated.
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2),
                # A cookie that one caller earned must not go out with the next caller's request.
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(total=self._seconds, connect=CONNECT_SECONDS),
            )
        return self._http


@dataclass(frozen=True, slots=True)
class _Call:
    name: str
    upstream: Upstream
    handles: Handles
    given: Mapping[str, str]

    def headers(self, *, has_body: bool) -> dict[str, str]:
        """Only the protocol's own headers go on, so a caller's token and cookies cannot."""
        sent = {k: v for k, v in self.given.items() if k in _PASSED_HEADERS or k.startswith("mcp-param-")}
        if not all(value.isascii() and value.isprintable() for value in sent.values()):
            raise bad_request("The MCP headers must be printable ASCII.")
        if SESSION in self.given:
            sent[SESSION] = self.handles.open("session", self.given[SESSION])
        if _LAST_EVENT in self.given:
            sent[_LAST_EVENT] = self.handles.open("event", self.given[_LAST_EVENT])
        if has_body:
            sent["content-type"] = _JSON
        return sent | self.upstream.headers

    def failure(self, what: str, code: Code = Code.AGENT_FAILED) -> RoadsteadError:
        return RoadsteadError(code, self._about(what))

    async def reply(self, response: "aiohttp.ClientResponse") -> Reply:
        status, kind = response.status, response.content_type
        if 300 <= status < 400:
            raise self.failure(
                "answered with a redirect, which is never followed. Register its final address"
            )
        if status in (401, 403):
            raise self.failure(f"refused the stored credentials ({status}). An admin can add it again")
        headers = self._session_header(response.headers.get(SESSION))
        if status < 300 and kind == _EVENTS:
            return Reply(status, {**headers, "content-type": _EVENTS}, events=self._events(response))
        body = self.upstream.without_secrets(await self._body(response)) if kind == _JSON else b""
        if status >= 400 and not _is_rpc_error(body):
            what = f"answered with the status {status}"
            is_kept = status in _MEANINGFUL_STATUSES
            raise UpstreamRefusalError(status, self._about(what)) if is_kept else self.failure(what)
        if not body and status == 200 and response.method != "DELETE" and response.content_length != 0:
            raise self.failure("answered with neither JSON nor events. Check its address")
        return Reply(status, {**headers, "content-type": _JSON}, body)

    def _about(self, what: str) -> str:
        return f"The MCP server of the connection {self.name} {what}."

    def _session_header(self, session: str | None) -> dict[str, str]:
        if session is None:
            return {}
        # Sealing gives a new text each time, and a client expects its session to keep one id.
        known = self.given.get(SESSION)
        is_same = known is not None and self.handles.open("session", known) == session
        return {SESSION: known if known and is_same else self.handles.seal("session", session)}

    async def _body(self, response: "aiohttp.ClientResponse") -> bytes:
        body = bytearray()
        async for piece in response.content.iter_any():
            body += piece
            self._check_size(len(body))
        return bytes(body)

    async def _events(self, response: "aiohttp.ClientResponse") -> AsyncIterator[bytes]:
        buffer = EventBuffer()
        async for piece in response.content.iter_any():
            events = buffer.feed(piece)
            self._check_size(len(buffer))
            if events:
                yield self.upstream.without_secrets(
                    with_ids(events, lambda id: self.handles.seal("event", id))
                )

    def _check_size(self, size: int) -> None:
        if size > MAX_MESSAGE_BYTES:
            raise self.failure(f"sent a message larger than the limit of {MAX_MESSAGE_BYTES >> 20} MiB")


def _is_rpc_error(body: bytes) -> bool:
    try:
        message = loads(body)
    except (ValueError, RecursionError):
        return False
    return isinstance(message, dict) and "jsonrpc" in message and "error" in message
