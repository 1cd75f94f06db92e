"""The two principals that an agent can be: its version's own, and its caller's for one turn.

Each holds no more than the person behind it holds at that moment, and never more than CAN_QUERY.
"""

from dataclasses import dataclass

from roadstead.auth.principal import Guarded, Kind, Principal
from roadstead.core.access import SHORT_NAMES, Access, scope_for
from roadstead.core.levels import Level, ResourceType

_MLFLOW_CLASSES = {
    ResourceType.ENDPOINT: "DatabricksServingEndpoint(endpoint_name=",
    ResourceType.INDEX: "DatabricksVectorSearchIndex(index_name=",
    ResourceType.CONNECTION: "DatabricksUCConnection(connection_name=",
}


@dataclass(frozen=True, kw_only=True)
class ServicePrincipal(Principal):
    version_id: str
    access: Access
    deployer_name: str
    # None once that user is gone or disabled.
    deployer: Principal | None

    def level_on(self, resource: Guarded) -> Level | None:
        is_held = self.deployer is not None and self.deployer.can(Level.CAN_QUERY, resource)
        return (
            Level.CAN_QUERY if is_held and self.access.names(resource.resource_type, resource.name) else None
        )

    def refusal(self, level: Level, resource: Guarded) -> str:
        kind, name = resource.resource_type, resource.name
        if not Level.CAN_QUERY.includes(level):
            return f"An agent may only query the {kind} {name}."
        if self.access.names(kind, name):
            return (
                f"This agent's deployer, {self.deployer_name}, does not have CAN_QUERY on the {kind} {name}."
            )
        return (
            f"This agent did not declare the {kind} {name}. Log it with resources=[{_MLFLOW_CLASSES[kind]}{name!r})], "
            f"or deploy it with --resource {SHORT_NAMES[kind]}:{name}"
        )


@dataclass(frozen=True, kw_only=True)
class Delegate(Principal):
    turn_id: str
    access: Access
    user: Principal

    @classmethod
    def of(cls, user: Principal, turn_id: str, access: Access, token: str) -> "Delegate":
        return cls(
            user.id,
            user.name,
            False,
            {},
            Kind.DELEGATE,
            user.groups,
            token,
            turn_id=turn_id,
            access=access,
            user=user,
        )

    def level_on(self, resource: Guarded) -> Level | None:
        is_allowed = self.access.delegates(resource.resource_type) and self.user.can(
            Level.CAN_QUERY, resource
        )
        return Level.CAN_QUERY if is_allowed else None

    def refusal(self, level: Level, resource: Guarded) -> str:
        kind, name = resource.resource_type, resource.name
        if not Level.CAN_QUERY.includes(level):
            return f"An agent may only query the {kind} {name}."
        if self.access.delegates(kind):
            return self.user.refusal(level, resource)
        return (
            f"This agent may not use the {kind} {name} for its caller. "
            f"Add {scope_for(kind)!r} to the api_scopes of its UserAuthPolicy."
        )
