"""Where bundles and indexes lie. Each setting is an environment variable: `storage` is ROADSTEAD_STORAGE."""

import re
from pathlib import Path

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from roadstead.core.errors import bad_request, needs_extra
from roadstead.store.storage import FolderStorage, Storage

_S3_URL = re.compile(r"s3://[a-zA-Z0-9._-]+(/(?!\.+(/|$))[a-zA-Z0-9._=-]+)*/?")


class StorageSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ROADSTEAD_", env_ignore_empty=True, frozen=True)

    storage: str | None = None
    storage_endpoint: str | None = None
    storage_region: str | None = None
    # Unlike AWS_ variables, these reach no agent and no build.
    storage_access_key: str | None = None
    storage_secret_key: str | None = Field(default=None, repr=False)

    def open(self, default_folder: Path) -> Storage:
        """Connects to nothing, so a server starts while its storage is away."""
        if not self.storage or not re.match(r"\w+:/", self.storage):
            return FolderStorage(Path(self.storage or default_folder).expanduser().absolute())
        if not _S3_URL.fullmatch(self.storage):
            # It is not repeated, since it may hold a password.
            raise bad_request(
                "ROADSTEAD_STORAGE is a folder or s3://BUCKET/PREFIX, in letters, digits and `._=-`. "
                "A service's address goes in ROADSTEAD_STORAGE_ENDPOINT."
            )
        if self.storage_endpoint and not re.fullmatch(r"https?://[^@\s]+", self.storage_endpoint):
            raise bad_request("ROADSTEAD_STORAGE_ENDPOINT is an http:// or https:// address, with no keys.")
        if bool(self.storage_access_key) != bool(self.storage_secret_key):
            raise bad_request("Set both ROADSTEAD_STORAGE_ACCESS_KEY and ROADSTEAD_STORAGE_SECRET_KEY.")
        try:
            from roadstead.store.s3 import S3Storage
        except ImportError:
            raise needs_extra("S3 storage", "s3") from None
        given = {
            "endpoint": self.storage_endpoint and self.storage_endpoint.rstrip("/"),
            # Other services than Amazon's mostly ignore the region, but a signature needs one.
            "region": self.storage_region or (self.storage_endpoint and "us-east-1"),
            "access_key_id": self.storage_access_key,
            "secret_access_key": self.storage_secret_key,
        }
        return S3Storage(self.storage.rstrip("/"), {name: value for name, value in given.items() if value})
