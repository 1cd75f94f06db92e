"""Works out how a version's workers are started."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from roadstead.runtime.logs import Log
from roadstead.store.catalog import Version
from roadstead.store.secrets import Vault

_WITHHELD = ("ROADSTEAD_", "DATABRICKS_")
# What any program needs from its machine.
_BASICS = (
    *("PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR", "LD_LIBRARY_PATH"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "ENABLE_MLFLOW_TRACING"),
)
_FIXED = {
    "ROADSTEAD_WORKER": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "PYTHONUNBUFFERED": "1",
}


@dataclass(frozen=True, slots=True)
class Launch:
    python: str
    # A Python file or a saved model's folder.
    source: Path
    env: Mapping[str, str]

    @property
    def folder(self) -> Path:
        return self.source if self.source.is_dir() else self.source.parent


class Launcher:
    def __init__(self, data: Path, vault: Vault) -> None:
        self._data = data
        self._vault = vault

    def run_log(self, version: Version) -> Log:
        return Log(self._data / "logs" / version.id / "run.log", echo=version.spec.path is not None)

    async def prepare(self, version: Version) -> Launch:
        spec = version.spec
        assert spec.path is not None
        env = {name: self._vault.unseal(value) for name, value in spec.env.items()}
        return Launch(sys.executable, Path(spec.path), {**self._inherited(version), **env, **_FIXED})

    def _inherited(self, version: Version) -> dict[str, str]:
        if version.spec.path is None:
            return {name: os.environ[name] for name in _BASICS if name in os.environ}
        if dropped := sorted(name for name in os.environ if name.startswith("DATABRICKS_")):
            self.run_log(version).note(f"The agent does not inherit {', '.join(dropped)}.")
        return {name: value for name, value in os.environ.items() if not name.startswith(_WITHHELD)}
