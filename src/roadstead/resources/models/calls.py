"""Calls to models' services. To the rest of a turn, one looks like a run on a worker."""

import asyncio
import urllib.request
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from roadstead.core.errors import Code, RoadsteadError, nonsense
from roadstead.core.items import Event, Json
from roadstead.core.jsonio import dumps
from roadstead.core.secrecy import Scrubber
from roadstead.resources.models import requests
from roadstead.resources.models.replies import Reader, refusal
from roadstead.runtime.worker import End
from roadstead.serving.turn import Turn
from roadstead.store.secrets import Vault
from roadstead.store.upstream import Upstream
from roadstead.wire.model_formats import RELAYED_CHAT

if TYPE_CHECKING:
    import aiohttp

MAX_REPLY_BYTES = 256 * 1024 * 1024
_CONNECT_SECONDS = 10
_NO_SUCH_ROUTE = (404, 405, 501)


@dataclass(slots=True)
class _Service:
    upstream: Upstream = field(repr=False)
    model: str
    scrubber: Scrubber
    proxy: str | None
    has_responses: bool = True

    def url(self, route: str) -> str:
        base, mark, query = self.upstream.url.partition("?")
        return base.rstrip("/") + route + mark + query


class Models:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._services: dict[str, _Service] = {}
        self._session: aiohttp.ClientSession | None = None

    def call(self, turn: Turn) -> "ModelRun":
        assert turn.version is not None and turn.version.spec.upstream is not None
        if turn.version.id not in self._services:
            self._services[turn.version.id] = self._service(turn.version.spec.upstream)
        self._session = self._session or _new_session()
        return ModelRun(self._session, self._services[turn.version.id], turn)

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()

    def _service(self, settings: Json) -> _Service:
        upstream = Upstream.unsealed(settings, self._vault)
        address = urlsplit(upstream.url)
        is_direct = address.hostname in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(
            address.netloc
        )
        proxy = None if is_direct else urllib.request.getproxies().get(address.scheme)
        keys = Scrubber(value.rpartition(" ")[2] for value in upstream.headers.values())
        return _Service(upstream, settings["model"], keys, proxy)


def _new_session() -> "aiohttp.ClientSession":
    # Only a server that has models pays for the import.
    import aiohttp

    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
        # One caller's cookies must not go out with another's call.
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"content-type": "application/json", "user-agent": "roadstead"},
    )


class ModelRun:
    def __init__(self, session: "aiohttp.ClientSession", service: _Service, turn: Turn) -> None:
        self.end: End | None = None
        self.scrubber = service.scrubber
        self._route = requests.ROUTES[turn.format.name]
        # A trace would only repeat the vectors.
        self.is_traced = self._route != requests.EMBEDDINGS
        self._session = session
        self._service = service
        self._turn = turn
        self._batches = self._read()
        self._waiting: asyncio.Timeout | None = None

    async def next_events(self) -> bytes | None:
        import aiohttp

        try:
            if self._turn.error is None:
                async with asyncio.timeout(None) as self._waiting:
                    if (events := await anext(self._batches, None)) is not None:
                        return self.scrubber.scrub(dumps(events))
        except (aiohttp.ClientError, TimeoutError) as error:
            # Its own text could hold the address, which may be a secret.
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise _unreachable(f"The connection failed: {cause}") from None
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
            raise nonsense(f"The model's service did not answer as OpenAI's does: {error!r:.300}") from error
        finally:
            self._waiting = None
        await self.stop()
        return None

    def cancel(self) -> None:
        if self._waiting is not None and not self._waiting.expired():
            self._waiting.reschedule(0)

    async def stop(self) -> None:
        """Closing the connection is what tells a service to stop writing."""
        await self._batches.aclose()
        self.end = End()

    async def _read(self) -> AsyncGenerator[list[Event]]:
        route, response = await self._open()
        async with response:
            reader = Reader(route, relays=self._turn.format is RELAYED_CHAT)
            is_stream = response.status == 200 and response.content_type == "text/event-stream"
            size, pieces = 0, []
            async for data in response.content.iter_any():
                if (size := size + len(data)) > MAX_REPLY_BYTES:
                    raise nonsense(f"The model's reply is larger than {MAX_REPLY_BYTES >> 20} MiB.")
                if not is_stream:
                    pieces.append(data)
                elif events := reader.streamed(data):
                    yield events
            if response.status != 200:
                said = self._service.upstream.without_secrets(b"".join(pieces))
                raise refusal(response.status, said, response.headers.get("retry-after", ""))
            yield reader.finish() if is_stream else reader.whole(b"".join(pieces))
            if is_stream and not reader.is_complete:
                raise _unreachable("The stream ended before the answer did.")

    async def _open(self) -> tuple[str, "aiohttp.ClientResponse"]:
        request, service = self._turn.heading.request, self._service
        if self._route != requests.RESPONSES:
            return self._route, await self._post(self._route, requests.as_given(self._turn.body))
        if service.has_responses:
            response = await self._post(requests.RESPONSES, requests.as_responses(request))
            if response.status not in _NO_SUCH_ROUTE:
                return requests.RESPONSES, response
            response.close()
        response = await self._post(requests.CHAT, requests.as_chat(request))
        # A wrong model name is a 404 too, on both routes.
        service.has_responses &= response.status != 200
        return requests.CHAT, response

    async def _post(self, route: str, body: Json) -> "aiohttp.ClientResponse":
        service = self._service
        body = requests.counting_tokens(body) if route == requests.CHAT else body
        return await self._session.post(
            service.url(route),
            data=dumps({**body, "model": service.model}),
            headers=service.upstream.headers,
            proxy=service.proxy,
            # The key must not follow to another address.
            allow_redirects=False,
        )


def _unreachable(cause: str) -> RoadsteadError:
    message = "The model's service cannot be reached."
    return RoadsteadError(Code.TEMPORARILY_UNAVAILABLE, message, detail=f"{message} {cause}")
