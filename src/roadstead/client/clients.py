"""The two clients. They differ only in how they wait."""

from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Iterator
from contextlib import contextmanager
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import httpx

from roadstead.client import calls
from roadstead.client.calls import Call
from roadstead.client.replies import Events, is_stream, json_of
from roadstead.core.items import Json
from roadstead.discovery import NoServerError, find_server

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


def _http_options(url: str, token: str) -> Json:
    return {
        "base_url": url,
        "headers": {"Authorization": f"Bearer {token}"},
        "timeout": httpx.Timeout(660, connect=10),
        # A turn holds its connection for as long as it runs.
        "limits": httpx.Limits(max_connections=None, max_keepalive_connections=20),
        # A proxy from the environment must not see a token that is meant for this machine.
        "trust_env": httpx.URL(url).host not in ("127.0.0.1", "localhost", "::1"),
        # Loading certificates is the slowest part of a short command, and plain HTTP needs none.
        "verify": httpx.URL(url).scheme == "https",
    }


@contextmanager
def _reaching(url: str) -> Iterator[None]:
    try:
        yield
    except httpx.TransportError as error:
        raise NoServerError(f"The server at {url} cannot be reached: {error}") from error


def _described(method: F, build: Callable[..., Any]) -> F:
    """Not `functools.wraps`, whose signature would lack `self`."""
    method.__name__ = method.__qualname__ = build.__name__
    method.__doc__ = build.__doc__
    return method


def _method(build: Callable[P, Call[T]]) -> Callable[Concatenate["Client", P], T]:
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        call = build(*args, **kwargs)
        with _reaching(self.url):
            return call.read(json_of(self._http.request(call.method, call.path, **call.options)))

    return _described(method, build)


def _async_method(
    build: Callable[P, Call[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        call = build(*args, **kwargs)
        with _reaching(self.url):
            return call.read(json_of(await self._http.request(call.method, call.path, **call.options)))

    return _described(method, build)


def _generator(build: Callable[P, Call[T]]) -> Callable[Concatenate["Client", P], Generator[T, None, None]]:
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        call = build(*args, **kwargs)
        with _reaching(self.url), self._http.stream(call.method, call.path, **call.options) as response:
            if not is_stream(response):
                response.read()
                json_of(response)
            events = Events(response)
            for piece in response.iter_bytes():
                yield from map(call.read, events.feed(piece))
            events.close()

    return _described(method, build)


def _async_generator(
    build: Callable[P, Call[T]],
) -> Callable[Concatenate["AsyncClient", P], AsyncGenerator[T, None]]:
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> AsyncGenerator[T, None]:
        call = build(*args, **kwargs)
        with _reaching(self.url):
            async with self._http.stream(call.method, call.path, **call.options) as response:
                if not is_stream(response):
                    await response.aread()
                    json_of(response)
                events = Events(response)
                async for piece in response.aiter_bytes():
                    for event in events.feed(piece):
                        yield call.read(event)
                events.close()

    return _described(method, build)


class Client:
    """Without arguments it uses ROADSTEAD_URL and ROADSTEAD_TOKEN, or else the server on this machine."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self.url, token = find_server(url, token)
        self._http = httpx.Client(**_http_options(self.url, token))

    ask = _method(calls.ask)
    ask_streaming = _generator(calls.ask_streaming)
    get = _method(calls.get)
    follow = _generator(calls.follow)
    cancel = _method(calls.cancel)
    new_conversation = _method(calls.new_conversation)
    feedback = _method(calls.feedback)
    endpoints = _method(calls.endpoints)
    call = _method(calls.call)
    stream = _generator(calls.stream)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient:
    """`Client`, for asyncio."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self.url, token = find_server(url, token)
        self._http = httpx.AsyncClient(**_http_options(self.url, token))

    ask = _async_method(calls.ask)
    ask_streaming = _async_generator(calls.ask_streaming)
    get = _async_method(calls.get)
    follow = _async_generator(calls.follow)
    cancel = _async_method(calls.cancel)
    new_conversation = _async_method(calls.new_conversation)
    feedback = _async_method(calls.feedback)
    endpoints = _async_method(calls.endpoints)
    call = _async_method(calls.call)
    stream = _async_generator(calls.stream)

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
