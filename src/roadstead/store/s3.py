"""Storage in an S3 bucket."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import chain
from typing import IO, Any

from obstore.exceptions import BaseError
from obstore.store import S3Store

from roadstead.store.storage import BUNDLES, PIECE_BYTES, unavailable

# A caller is waiting, and a 503 serves it better than the libraries' minutes of retries.
_RETRIES = 2
_RETRY_SECONDS = 5
_RANGE_BYTES = 8 * PIECE_BYTES


class S3Storage:
    def __init__(self, url: str, config: dict[str, str]) -> None:
        client: Any = {"connect_timeout": "5s", "timeout": "30s"}
        if config.get("endpoint", "").startswith("http://"):
            client["allow_http"] = "true"
        self.location = url
        self.options: dict[str, str] = {
            **{f"aws_{name}": value for name, value in config.items()},
            **client,
            "client_max_retries": str(_RETRIES),
            "client_retry_timeout": str(_RETRY_SECONDS),
        }
        rest: Any = dict(config)
        keys: Any = {name: rest.pop(name) for name in ("access_key_id", "secret_access_key") if name in rest}
        with self._guard():
            self._store = S3Store.from_url(
                url,
                config=rest,
                client_options=client,
                retry_config={"max_retries": _RETRIES, "retry_timeout": timedelta(seconds=_RETRY_SECONDS)},
                # As plain settings, the keys would be mixed with an AWS_SESSION_TOKEN that is meant for an agent.
                credential_provider=(lambda: keys | {"token": None, "expires_at": None}) if keys else None,
            )

    def check(self) -> None:
        next(self.files(BUNDLES), None)

    def has(self, key: str) -> bool:
        with self._guard(), suppress(FileNotFoundError):
            self._store.head(key)
            return True
        # A missing bucket gives the same answer as a missing file.
        self.check()
        return False

    def files(self, folder: str) -> Iterator[str]:
        with self._guard():
            for page in self._store.list(folder):
                yield from (file["path"] for file in page)

    def read(self, key: str) -> Iterator[bytes]:
        # By ranges, so that the time limit of a request does not bound a file's size.
        with self._guard():
            size = self._store.head(key)["size"]
            for start in range(0, size, _RANGE_BYTES):
                yield bytes(self._store.get_range(key, start=start, end=min(size, start + _RANGE_BYTES)))

    def remove(self, folder: str) -> None:
        with self._guard():
            self._store.delete(list(self.files(folder)))

    def delete(self, key: str) -> None:
        with self._guard():
            self._store.delete(key)

    def write(self, key: str, source: IO[bytes]) -> None:
        # Given the file itself, the library would seek in it, and a ZIP member's checksum needs a plain read.
        first = source.read(_RANGE_BYTES)
        pieces = chain([first], iter(lambda: source.read(_RANGE_BYTES), b""))
        with self._guard():
            self._store.put(key, first if len(first) < _RANGE_BYTES else pieces, max_concurrency=4)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            raise unavailable(self.location, str(error).partition("\n\nDebug source")[0]) from error
