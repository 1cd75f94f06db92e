"""The tokens that agents hold. They exist only in this node's memory, and its workers call only this node."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from roadstead.auth.delegated import Delegate, ServicePrincipal
from roadstead.auth.directory import Directory
from roadstead.auth.principal import Kind, Principal
from roadstead.core.access import Access
from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.core.secrecy import DELEGATE_PREFIX, SERVICE_PREFIX, new_agent_token
from roadstead.serving.turn import Turn
from roadstead.store.catalog import Version

MAX_CALL_DEPTH = 8


@dataclass(eq=False)
class ServiceLease:
    """One worker's run of tokens. Each outlives its successor's arrival, and all end with the worker."""

    seconds: float
    variables: dict[str, str]
    endpoint_name: str
    version: Version
    access: Access
    leases: dict[str, "ServiceLease"]
    expiries: dict[str, float] = field(default_factory=dict)

    def issue(self) -> str:
        now, token = time.monotonic(), new_agent_token(SERVICE_PREFIX)
        self._forget([old for old, expiry in self.expiries.items() if expiry < now])
        self.expiries[token], self.leases[token] = now + self.seconds, self
        return token

    def end(self) -> None:
        self._forget(list(self.expiries))

    def _forget(self, tokens: list[str]) -> None:
        for token in tokens:
            del self.expiries[token], self.leases[token]


class Credentials:
    def __init__(self, directory: Directory, url_for_agents: str, seconds: float) -> None:
        self._directory = directory
        self.url_for_agents = url_for_agents
        self._seconds = seconds
        self._leases: dict[str, ServiceLease] = {}
        self._delegations: dict[str, tuple[Turn, Access]] = {}
        self._running: dict[str, Turn] = {}
        directory.issuers.update({SERVICE_PREFIX: self._service_principal, DELEGATE_PREFIX: self._delegate})

    def lease(self, endpoint_name: str, version: Version, access: Access) -> ServiceLease:
        variables = {
            "ROADSTEAD_URL": self.url_for_agents,
            "DATABRICKS_SERVING_ENDPOINT": endpoint_name,
            # Its twin, IS_IN_DB_MODEL_SERVING_ENV, would send MLflow looking for files that only Databricks mounts.
            "IS_IN_DATABRICKS_MODEL_SERVING_ENV": "true",
            "MLFLOW_DEPLOYMENT_FLAVOR_NAME": "databricks",
        }
        return ServiceLease(self._seconds, variables, endpoint_name, version, access, self._leases)

    @contextlib.contextmanager
    def during(self, turn: Turn, access: Access) -> Iterator[str | None]:
        """While the agent runs: the token with which it may act for its caller, if it has a policy for that."""
        token = None if access.scopes is None else new_agent_token(DELEGATE_PREFIX)
        self._running[turn.heading.id] = turn
        if token is not None:
            self._delegations[token] = (turn, access)
        try:
            yield token
        finally:
            del self._running[turn.heading.id]
            if token is not None:
                del self._delegations[token]

    def link(self, turn: Turn, claim: str) -> None:
        """Joins a turn that an agent asked for to the turn that it was working on. `claim` is TURN/SPAN."""
        caller, (parent_id, _, span_id) = turn.caller, claim.partition("/")
        parent = self._running.get(caller.turn_id if isinstance(caller, Delegate) else parent_id)
        if parent is None or parent.version is None:
            return
        if isinstance(caller, Delegate) or (
            isinstance(caller, ServicePrincipal) and caller.version_id == parent.version.id
        ):
            if parent.depth >= MAX_CALL_DEPTH:
                raise bad_request(f"Agents are calling each other more than {MAX_CALL_DEPTH} deep.")
            turn.parent, turn.depth, turn.origin = parent, parent.depth + 1, parent.origin
            turn.parent_span_id = span_id if parent_id == parent.heading.id else ""

    async def _service_principal(self, token: str) -> Principal:
        lease = self._leases.get(token)
        if lease is None or lease.expiries[token] < time.monotonic():
            raise RoadsteadError(
                Code.UNAUTHENTICATED, "The agent's token has expired. Read DATABRICKS_TOKEN again."
            )
        version = lease.version
        return ServicePrincipal(
            id=f"service:{version.id}",
            name=f"service:{lease.endpoint_name}",
            is_admin=False,
            grants={},
            kind=Kind.SERVICE,
            token=token,
            version_id=version.id,
            access=lease.access,
            deployer_name=version.creator,
            deployer=await self._directory.user_named(version.creator),
        )

    async def _delegate(self, token: str) -> Principal:
        if token not in self._delegations:
            raise RoadsteadError(Code.UNAUTHENTICATED, "This token was for one turn, which has ended.")
        turn, access = self._delegations[token]
        user = await self._directory.authenticate(turn.caller.token) if turn.caller.token else turn.caller
        return Delegate.of(user, turn.heading.id, access, token)
