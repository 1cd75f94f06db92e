"""Downloads a model by its MLflow URI, with this process's own MLflow settings."""

from dataclasses import dataclass
from pathlib import Path

from roadstead.bundles.requirements import without_credentials
from roadstead.core.errors import bad_request


@dataclass(frozen=True, slots=True)
class Fetched:
    folder: Path
    model_name: str | None
    model_version: str | None


def fetch(uri: str, into: Path) -> Fetched:
    import mlflow

    shown = without_credentials(uri)
    into.mkdir()
    try:
        pinned, name, version = _pinned(uri) if uri.startswith("models:") else (uri, None, None)
        mlflow.artifacts.download_artifacts(pinned, dst_path=str(into))
    except Exception as error:
        # Each kind of registry and artifact store raises its own errors.
        cause = without_credentials(" ".join(str(error).split()))
        raise bad_request(f"{shown} could not be fetched: {cause}") from None
    found = sorted(into.rglob("MLmodel"), key=lambda path: len(path.parts))
    if not found:
        raise bad_request(f"{shown} is not a model: it has no MLmodel file.")
    if found[1:] and len(found[0].parts) == len(found[1].parts):
        raise bad_request(f"{shown} holds several models. Name one of them.")
    return Fetched(found[0].parent, name, version)


def _pinned(uri: str) -> tuple[str, str | None, str | None]:
    """Looks an alias up once, so that the files are those of the version reported even if it moves."""
    import mlflow
    from mlflow.store.artifact.utils.models import get_model_name_and_version
    from mlflow.utils.uri import get_databricks_profile_uri_from_artifact_uri

    client = mlflow.MlflowClient(registry_uri=get_databricks_profile_uri_from_artifact_uri(uri))
    found = get_model_name_and_version(client, uri)
    if len(found) == 1:
        return uri, None, None
    name, version = found
    registry = "/".join(uri.split("/")[:3]) if uri.startswith("models://") else "models:"
    return f"{registry}/{name}/{version}", name, str(version)
