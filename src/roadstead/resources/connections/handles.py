"""Session and event ids, bound to the caller who was given them.

An MCP server sees one set of credentials for all of our callers, so it cannot keep them apart. Its ids therefore leave
Roadstead only sealed together with their owner. That needs no table, and any node can open them.
"""

import contextlib
from typing import Literal

from roadstead.auth.principal import Principal
from roadstead.core.errors import RoadsteadError, not_found
from roadstead.core.jsonio import dumps
from roadstead.store.resources import Resource
from roadstead.store.secrets import Vault

Purpose = Literal["session", "event"]


class Handles:
    def __init__(self, vault: Vault, connection: Resource, caller: Principal) -> None:
        self._vault = vault
        self._owner = (connection.id, connection.settings["origin"], *caller_key(caller))

    def seal(self, purpose: Purpose, upstream_id: str) -> str:
        return self._vault.seal(self._prefix(purpose) + upstream_id)

    def open(self, purpose: Purpose, handle: str) -> str:
        prefix = self._prefix(purpose)
        with contextlib.suppress(RoadsteadError, ValueError):
            if (text := self._vault.unseal(handle)).startswith(prefix):
                return text.removeprefix(prefix)
        # A 404 tells an MCP client to start a new session.
        raise not_found(f"You have no such MCP {purpose} on this connection. Start a new session.")

    def _prefix(self, purpose: Purpose) -> str:
        return dumps([purpose, *self._owner]).decode()


def caller_key(caller: Principal) -> tuple[str, ...]:
    return caller.kind, caller.id, caller.name
