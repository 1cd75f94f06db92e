"""The server's settings. Each is also an environment variable: `port` is ROADSTEAD_PORT."""

import os
from pathlib import Path

from pydantic import Field, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from roadstead.discovery import default_data_folder


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ROADSTEAD_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(default=8400, ge=0, le=65535)
    data: Path = Field(default_factory=default_data_folder)
    database: str | None = Field(default=None, repr=False)
    admin_token: str | None = Field(default=None, repr=False)
    secret_key: str | None = Field(default=None, repr=False)
    turn_seconds: PositiveFloat = 600
    load_seconds: PositiveFloat = 300
    drain_seconds: PositiveFloat = 60
    idle_seconds: PositiveFloat = 600
    credential_seconds: PositiveFloat = 3600
    keep_alive_seconds: PositiveFloat = 10
    max_workers: PositiveInt = max(1, min(4, (os.cpu_count() or 1) - 1))

    @property
    def sqlite_file(self) -> Path | None:
        scheme, _, path = self.database_url.partition(":///")
        return Path(path.partition("?")[0]).resolve() if scheme.startswith("sqlite") and path else None

    @property
    def database_url(self) -> str:
        return self.database or f"sqlite:///{self.data.absolute() / 'roadstead.db'}"
