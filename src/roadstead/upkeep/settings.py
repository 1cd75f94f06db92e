"""The settings of logs, metrics and background work."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from roadstead.core.errors import bad_request


class UpkeepSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ROADSTEAD_", env_ignore_empty=True, frozen=True)

    log_format: Annotated[Literal["text", "json"], BeforeValidator(str.lower)] = "text"
    log_level: Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR"], BeforeValidator(str.upper)] = "WARNING"
    metrics_readers: str = ""
    sweep_seconds: float = Field(default=60, gt=0, le=86_400)
    collect_after_seconds: float = Field(default=86_400, ge=1, le=10 * 365 * 86_400)

    @property
    def metrics_reader_names(self) -> set[str]:
        return {name.strip() for name in self.metrics_readers.split(",")} - {""}


def load_settings() -> UpkeepSettings:
    try:
        return UpkeepSettings()
    except ValidationError as error:
        first = error.errors()[0]
        raise bad_request(f"ROADSTEAD_{str(first['loc'][0]).upper()}: {first['msg']}.") from None
