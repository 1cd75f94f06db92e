"""Keeps credentials out of replies, rows, traces and logs."""

import json
import re
import secrets
from collections.abc import Iterable, Mapping

SERVICE_PREFIX = "rsw_"
DELEGATE_PREFIX = "rso_"
HIDDEN = "[redacted]"
# How much of its start a secret is known by, in a stream.
OPENING_CHARS = 4

_TOKEN_FORM = "rs[wo]_[0-9a-f]{64}"
_AGENT_TOKEN = re.compile(_TOKEN_FORM.encode())
_HIDDEN = HIDDEN.encode()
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
        self.secrets = re.compile("|".join([*map(re.escape, longest_first), _TOKEN_FORM]))
        openings = {SERVICE_PREFIX, DELEGATE_PREFIX, *(value[:OPENING_CHARS] for value in spellings)}
        self.openings = re.compile("|".join(map(re.escape, openings)))
        self._longest = max(map(len, [*spellings, new_agent_token(SERVICE_PREFIX)]))

    @classmethod
    def for_variables(cls, env: Mapping[str, str]) -> "Scrubber":
        return cls(value for name, value in env.items() if _SECRET_NAME.search(name))

    def unfinished_from(self, text: str) -> int:
        """Where a secret may have begun that more text would complete. No secret holds a space."""
        last_word = re.split(r"\s", text[-self._longest :])[-1]
        opening = self.openings.search(text, len(text) - len(last_word))
        return opening.start() if opening else len(text)

    def scrub(self, data: bytes, also: str | None = None) -> bytes:
        data = _AGENT_TOKEN.sub(_HIDDEN, data)
        for value in self._values:
            data = data.replace(value, _HIDDEN)
        if also and (value := also.encode(errors="replace")) in data and _SECRET_VALUE.fullmatch(also):
            data = data.replace(value, _HIDDEN)
        return data
