"""Where Microsoft's services are. Each setting is an environment variable: `issuer` is ROADSTEAD_TEAMS_ISSUER."""

from pydantic_settings import BaseSettings, SettingsConfigDict

from roadstead.auth.oidc_settings import is_private
from roadstead.core.errors import bad_request


class TeamsSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ROADSTEAD_TEAMS_", env_ignore_empty=True, frozen=True)

    issuer: str = "https://api.botframework.com"
    keys_url: str = "https://login.botframework.com/v1/.well-known/keys"
    login_url: str = "https://login.microsoftonline.com"

    def check(self) -> None:
        for name, url in (("KEYS_URL", self.keys_url), ("LOGIN_URL", self.login_url)):
            if not is_private(url):
                raise bad_request(
                    f"ROADSTEAD_TEAMS_{name} must start with https://, unless it is on this machine."
                )
