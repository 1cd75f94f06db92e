"""HTTP to the other side, and the difference between its being away and its rejecting what was sent."""

from typing import Any

import httpx

from roadstead.store.upstream import Upstream

TIMEOUT = httpx.Timeout(60, connect=10)
MOST_REPLY_BYTES = 2**20
# These may be the fault of one trace. MLflow answers 500 to a value that its database refuses.
_REJECTIONS = (400, 409, 413, 422, 500)


class OutageError(Exception):
    """Nothing can be sent for now."""


class NotFoundError(OutageError):
    pass


class RejectedError(Exception):
    """Other rows may still be taken."""


class Remote:
    def __init__(self, address: Upstream) -> None:
        self._address = address
        self._url = httpx.URL(address.url)
        # A proxy from the environment must not see what is meant for this machine.
        is_local = self._url.host in ("127.0.0.1", "localhost", "::1")
        self._http = httpx.AsyncClient(headers=address.headers, timeout=TIMEOUT, trust_env=not is_local)

    @property
    def has_path(self) -> bool:
        return self._url.path != "/"

    async def call(
        self, method: str, path: str, query: dict[str, str] | None = None, **options: Any
    ) -> bytes:
        url = self._url.copy_with(path=self._url.path.rstrip("/") + path) if path else self._url
        body = b""
        try:
            async with self._http.stream(
                method, url.copy_merge_params(query) if query else url, **options
            ) as reply:
                async for piece in reply.aiter_bytes():
                    body += piece
                    if len(body) > MOST_REPLY_BYTES:
                        break
        except httpx.HTTPError as error:
            raise OutageError(
                f"No answer: {type(error).__name__} {self.quoted(str(error).encode())}"
            ) from None
        if reply.is_success:
            return body
        message = f"Status {reply.status_code}: {self.quoted(body)}"
        if reply.status_code in _REJECTIONS:
            raise RejectedError(message)
        raise NotFoundError(message) if reply.status_code == 404 else OutageError(message)

    def quoted(self, said: bytes) -> str:
        return " ".join(self._address.without_secrets(said).decode(errors="replace").split())[:300]

    async def close(self) -> None:
        await self._http.aclose()
