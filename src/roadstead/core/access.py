"""What a version declares that it uses: resources for its service principal, and scopes for its callers."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict

from roadstead.core.levels import ResourceType

# By MLflow's names. Its other types exist only on Databricks.
OFFERED = {
    "serving_endpoint": ResourceType.ENDPOINT,
    "vector_search_index": ResourceType.INDEX,
    "uc_connection": ResourceType.CONNECTION,
}
NOT_OFFERED = ("sql_warehouse", "function", "genie_space", "table", "app", "lakebase", "uc_model_service")
SHORT_NAMES = {"model": "serving_endpoint"} | {str(ours): theirs for theirs, ours in OFFERED.items()}
SCOPES = {
    "serving.serving-endpoints": ResourceType.ENDPOINT,
    "vectorsearch.vector-search-indexes": ResourceType.INDEX,
    "catalog.connections": ResourceType.CONNECTION,
    "model-serving": ResourceType.ENDPOINT,
    "vector-search": ResourceType.INDEX,
    "mcp.external": ResourceType.CONNECTION,
}
# Every way of searching asks for this beside the scope for indexes, and here it has nothing to open.
_HARMLESS_SCOPES = ("vectorsearch.vector-search-endpoints", "iam.current-user:read")


class Access(BaseModel):
    model_config = ConfigDict(frozen=True)

    # Each is TYPE:NAME.
    resources: frozenset[str] = frozenset()
    # None for an agent that does not act for its callers.
    scopes: frozenset[str] | None = None

    @classmethod
    def declared(cls, mlmodel: dict[str, Any], resources: Iterable[str], on_behalf_of: bool) -> "Access":
        """What the logged model says, and what its deploy added."""
        policy = mlmodel.get("auth_policy") or {}
        scopes = (policy.get("user_auth_policy") or {}).get("api_scopes")
        own = set(resources)
        for listing in (mlmodel.get("resources"), (policy.get("system_auth_policy") or {}).get("resources")):
            for kind, entries in ((listing or {}).get("databricks") or {}).items():
                for entry in entries:
                    if entry.get("on_behalf_of_user"):
                        scopes = [*(scopes or ()), *([scope_for(OFFERED[kind])] if kind in OFFERED else ())]
                    else:
                        own.add(f"{kind}:{entry['name']}")
        if on_behalf_of and scopes is None:
            scopes = [scope_for(kind) for kind in ResourceType]
        return cls(resources=frozenset(own), scopes=None if scopes is None else frozenset(scopes))

    def names(self, kind: ResourceType, name: str) -> bool:
        return f"{SHORT_NAMES[kind]}:{name}" in self.resources

    def delegates(self, kind: ResourceType) -> bool:
        return any(SCOPES.get(scope) is kind for scope in self.scopes or ())

    def notices(self) -> list[str]:
        kinds = [resource.partition(":") for resource in sorted(self.resources)]
        unknown = sorted((self.scopes or set()) - SCOPES.keys() - {*_HARMLESS_SCOPES})
        return [
            *(
                f"Roadstead has no {kind}, so calls to {name} will fail."
                for kind, _, name in kinds
                if kind not in OFFERED
            ),
            *(f"Roadstead has nothing behind the scope {scope}, so it allows nothing." for scope in unknown),
        ]


def scope_for(kind: ResourceType) -> str:
    return next(scope for scope, scoped in SCOPES.items() if scoped is kind)


def resource_in_full(text: str) -> str:
    kind, _, name = text.partition(":")
    kind = SHORT_NAMES.get(kind, kind)
    if not name or kind not in (*OFFERED, *NOT_OFFERED):
        raise ValueError(f"{text[:80]!r} is not TYPE:NAME, with a type among {', '.join(OFFERED)}")
    return f"{kind}:{name}"
