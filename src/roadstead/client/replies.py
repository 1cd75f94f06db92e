"""Reads what the server sends back: errors, and streams of events."""

import json
from collections.abc import Iterator
from contextlib import suppress

import httpx

from roadstead.client.results import is_last
from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.items import Event, Json


class ServerError(RoadsteadError):
    def __init__(self, code: Code, message: str, request_id: str | None) -> None:
        super().__init__(code, message)
        self.request_id = request_id


def json_of(response: httpx.Response) -> object:
    """Of a response that has been read. Raises if it is a refusal."""
    with suppress(ValueError):
        body = json.loads(response.content)
        if response.is_success:
            return body
        if isinstance(body, dict):
            raise _error(body, response)
    raise _error({}, response)


def is_stream(response: httpx.Response) -> bool:
    return response.is_success and "text/event-stream" in response.headers.get("content-type", "")


class Events:
    """Takes bytes, since httpx would also end a line at characters that JSON text may hold, such as U+2028."""

    def __init__(self, response: httpx.Response) -> None:
        self._response = response
        self._unfinished = bytearray()
        self._has_ended = False

    def feed(self, piece: bytes) -> Iterator[Event]:
        self._unfinished += piece
        if b"\n" not in piece:
            return
        *lines, self._unfinished = self._unfinished.split(b"\n")
        for line in lines:
            if line.startswith(b"data: {"):
                event = json.loads(line[6:].decode())
                if event["type"] == "error":
                    raise _error(event, self._response)
                if event["type"] == "response.failed":
                    raise _error(event["response"], self._response)
                self._has_ended |= is_last(event)
                yield event

    def close(self) -> None:
        if not self._has_ended:
            raise _error({"message": "The stream ended before the answer was complete."}, self._response)


def _error(body: Json, response: httpx.Response) -> ServerError:
    fields = body["error"] if isinstance(body.get("error"), dict) else body
    name = str(fields.get("error_code") or fields.get("code")).upper()
    message = fields.get("message") or (
        f"{response.url} answered with the status {response.status_code}, but not as Roadstead does."
    )
    return ServerError(
        Code.__members__.get(name, Code.INTERNAL_ERROR), message, response.headers.get("x-request-id")
    )
