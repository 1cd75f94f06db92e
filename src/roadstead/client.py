"""A client for a Roadstead server. The command line uses it too."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import httpx

from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.items import Event, Json
from roadstead.discovery import NoServerError, find_server


class ServerError(RoadsteadError):
    def __init__(self, code: Code, message: str, request_id: str | None) -> None:
        super().__init__(code, message)
        self.request_id = request_id


def path(*segments: str) -> str:
    """A path of our own API. Whatever a segment holds, it stays one segment."""
    return "/api/v1/" + "/".join(quote(segment, safe="") for segment in segments)


class Client:
    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self.url, token = find_server(url, token)
        is_local = httpx.URL(self.url).host in ("127.0.0.1", "localhost", "::1")
        self._http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {token}"},
            timeout=httpx.Timeout(660, connect=10),
            # A proxy from the environment must not see a token that is meant for this machine.
            trust_env=not is_local,
            # Loading certificates is the slowest part of a short command, and plain HTTP needs none.
            verify=self.url.startswith("https"),
        )

    def call(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        with self._response(method, path, json=body, **options) as response:
            return json.loads(response.read())

    def stream(self, endpoint: str, input: str | list[Json], **fields: Any) -> Iterator[Event]:
        """The Responses events of one turn. Raises if the turn fails."""
        body = {"model": endpoint, "input": input, "stream": True, **fields}
        with self._response("POST", "/v1/responses", json=body) as response:
            for line in response.iter_lines():
                if line.startswith("data: {"):
                    event = json.loads(line.removeprefix("data: "))
                    if event["type"] == "error":
                        raise _error(event, 500, response)
                    yield event

    @contextmanager
    def _response(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **options) as response:
                if not response.is_success:
                    is_json = "json" in response.headers.get("content-type", "")
                    raise _error(
                        json.loads(response.read()) if is_json else {}, response.status_code, response
                    )
                yield response
        except httpx.TransportError as error:
            raise NoServerError(f"The server at {self.url} cannot be reached: {error}") from error


def _error(body: Json, status: int, response: httpx.Response) -> ServerError:
    fields = body["error"] if isinstance(body.get("error"), dict) else body
    name = str(fields.get("error_code") or fields.get("code")).upper()
    message = fields.get("message") or f"{response.url} answered with the status {status}."
    return ServerError(
        Code.__members__.get(name, Code.INTERNAL_ERROR), message, response.headers.get("x-request-id")
    )
