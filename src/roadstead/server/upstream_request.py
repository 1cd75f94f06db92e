"""How a model, a connection or a forward is told where to go."""

from pydantic import BaseModel, Field

from roadstead.core.items import Json
from roadstead.store.secrets import Vault
from roadstead.store.upstream import Upstream


class UpstreamRequest(BaseModel, extra="forbid"):
    url: str = Field(repr=False)
    key: str | None = Field(default=None, repr=False)
    headers: dict[str, str] = Field(default={}, repr=False)

    def sealed(self, vault: Vault) -> Json:
        return Upstream.checked(self.url, self.key, self.headers).settings(vault)
