"""The address and credentials of a model, a connection or a forward. Both are sealed: an address can be a secret."""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from roadstead.core.errors import bad_request
from roadstead.core.items import Json
from roadstead.core.jsonio import dumps, loads
from roadstead.store.secrets import Vault

MAX_HEADERS = 20
MAX_CHARS = 8000
# Blanking a shorter value would damage ordinary text.
_SHORTEST_SECRET = 8
_HEADER_NAME = re.compile(r"[A-Za-z0-9_-]{1,100}")
_HEADER_VALUE = re.compile(r"[!-~]([ -~]*[!-~])?")
_PROTOCOL_HEADERS = re.compile(
    r"mcp-.*|content-.*|accept|accept-encoding|connection|host|last-event-id|transfer-encoding|upgrade"
)


@dataclass(frozen=True, slots=True)
class Upstream:
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)

    @classmethod
    def checked(cls, url: str, key: str | None, headers: dict[str, str]) -> "Upstream":
        """The errors never repeat a value."""
        _check_url(url)
        if len(headers) > MAX_HEADERS:
            raise bad_request(f"Give at most {MAX_HEADERS} headers.", "headers")
        named = {}
        if key is not None:
            named["authorization"] = "Bearer " + _checked_value(key, "The key")
        for name, value in headers.items():
            if not _HEADER_NAME.fullmatch(name):
                raise bad_request("A header's name is made of letters, digits and dashes.", "headers")
            if _PROTOCOL_HEADERS.fullmatch(name.lower()):
                raise bad_request(f"The header {name} belongs to the protocol, and cannot be set.", "headers")
            if name.lower() in named:
                raise bad_request(
                    f"The header {name} is given twice. A key is sent as Authorization.", "headers"
                )
            named[name.lower()] = _checked_value(value, f"The header {name}")
        return cls(url, named)

    @classmethod
    def unsealed(cls, settings: Json, vault: Vault) -> "Upstream":
        return cls(**loads(vault.unseal(settings["sealed"])))

    def settings(self, vault: Vault) -> Json:
        parts = urlsplit(self.url)
        return {
            "origin": f"{parts.scheme}://{parts.netloc}",
            "header_names": sorted(self.headers),
            "sealed": vault.seal(dumps(self).decode()),
        }

    def without_secrets(self, data: bytes) -> bytes:
        """Some servers repeat a credential, above all in an error."""
        for value in self.headers.values():
            # The second is what follows a scheme such as "Bearer".
            for secret in (value, value.rpartition(" ")[2]):
                if len(secret) >= _SHORTEST_SECRET:
                    data = data.replace(dumps(secret)[1:-1], b"[secret]")
        return data


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable or len(url) > MAX_CHARS or not url.isprintable() or " " in url:
        raise bad_request("`url` must be an http or https address, such as https://example.com/path.", "url")
    if "@" in parts.netloc:
        raise bad_request("`url` must not hold a user or password. Give a key or a header instead.", "url")


def _checked_value(value: str, what: str) -> str:
    if len(value) > MAX_CHARS or not _HEADER_VALUE.fullmatch(value):
        raise bad_request(
            f"{what} must be one line of 1 to {MAX_CHARS} ASCII characters, with no space at either end."
        )
    return value
