"""Keeps credentials out of replies, rows, traces and logs."""

import json
import re
import secrets
from collections.abc import Iterable, Mapping

SERVICE_PREFIX = "rsw_"
DELEGATE_PREFIX = "rso_"
HIDDEN = "[redacted]"

_AGENT_TOKEN = "rs[wo]_[0-9a-f]{64}"
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)
# Unlike a placeholder such as `not-needed`, a path or a number, this is never also an ordinary part of an answer.
_SECRET_VALUE = re.compile(r"(?![/~.])(?=.*[A-Za-z])(?:(?=.*\d)\S{12,}|\S{20,})")


def new_agent_token(prefix: str) -> str:
    return prefix + secrets.token_hex(32)


class Scrubber:
    """Hides every token that is ever given to an agent, and the values that it is told of."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        spellings = set()
        for value in filter(_SECRET_VALUE.fullmatch, values):
            # As it stands in JSON, and in the JSON inside a span's attribute.
            once = json.dumps(value, ensure_ascii=False)[1:-1]
            spellings |= {value, once, json.dumps(once, ensure_ascii=False)[1:-1]}
        longest_first = sorted(spellings, key=len, reverse=True)
        self._values = [value.encode(errors="replace") for value in longest_first]

    @classmethod
    def for_variables(cls, env: Mapping[str, str]) -> "Scrubber":
        return cls(value for name, value in env.items() if _SECRET_NAME.search(name))

    def scrub(self, data: bytes, also: str | None = None) -> bytes:
        if b"rsw_" in data or b"rso_" in data:
            data = re.sub(_AGENT_TOKEN.encode(), HIDDEN.encode(), data)
        for value in self._values:
            data = data.replace(value, HIDDEN.encode())
        if also and _SECRET_VALUE.fullmatch(also):
            data = data.replace(also.encode(errors="replace"), HIDDEN.encode())
        return data
