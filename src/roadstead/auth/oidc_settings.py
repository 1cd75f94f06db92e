"""Which OIDC provider to trust. Each setting is an environment variable: `issuer` is ROADSTEAD_OIDC_ISSUER."""

from urllib.parse import urlsplit

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from roadstead.core.errors import bad_request


class OidcSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ROADSTEAD_OIDC_", env_ignore_empty=True, frozen=True)

    issuer: str = ""
    client_id: str = ""
    client_secret: str | None = Field(default=None, repr=False)
    audience: str = ""
    scopes: str = "openid email profile"
    name_claim: str = "email"
    groups_claim: str = "groups"
    redirect_url: str | None = None

    def check(self) -> None:
        if bool(self.issuer) != bool(self.client_id or self.audience):
            raise bad_request(
                "OIDC needs ROADSTEAD_OIDC_ISSUER, and ROADSTEAD_OIDC_CLIENT_ID or ROADSTEAD_OIDC_AUDIENCE."
            )
        if self.issuer and not is_private(self.issuer):
            raise bad_request("ROADSTEAD_OIDC_ISSUER must start with https://, unless it is on this machine.")


def is_private(url: str) -> bool:
    """Whether no one on the way can read or alter what is exchanged with this address."""
    parts = urlsplit(url)
    is_local = parts.hostname in ("127.0.0.1", "localhost", "::1")
    return parts.scheme == "https" or (parts.scheme == "http" and is_local)
