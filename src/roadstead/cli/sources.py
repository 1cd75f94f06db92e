"""Turns the sources that `serve` is given into versions that run in place."""

import hashlib
import subprocess
import sys
from pathlib import Path

from roadstead.core.errors import bad_request
from roadstead.core.specs import name_from

_DOWNLOAD = "import sys, mlflow; mlflow.artifacts.download_artifacts(sys.argv[1], dst_path=sys.argv[2])"


def locate(source: str, data: Path) -> tuple[str, Path]:
    """The endpoint's name, and the file or folder."""
    if ":/" in source:
        return _download(source, data)
    path = Path(source).resolve()
    if not path.exists():
        raise bad_request(f"There is no file or folder {source}.")
    if not (path.suffix == ".py" or (path / "MLmodel").is_file()):
        raise bad_request(
            f"{source} is neither a Python file nor a saved model's folder, which holds MLmodel."
        )
    return name_from(Path(source).stem if path.is_file() else path.name), path


def fingerprint(path: Path) -> str:
    return hashlib.sha256((path / "MLmodel" if path.is_dir() else path).read_bytes()).hexdigest()


def _download(uri: str, data: Path) -> tuple[str, Path]:
    folder = data.absolute() / "models" / hashlib.sha256(uri.encode()).hexdigest()[:16]
    # In a process of its own, because the server never imports MLflow.
    done = subprocess.run(
        [sys.executable, "-c", _DOWNLOAD, uri, folder], capture_output=True, text=True, check=False
    )
    found = sorted(folder.rglob("MLmodel"), key=lambda path: len(path.parts))
    if done.returncode or not found:
        raise bad_request(f"{uri} could not be fetched: {done.stderr.strip().rpartition(chr(10))[2]}")
    parts = uri.partition(":/")[2].strip("/").split("/")
    return name_from(parts[0].partition("@")[0] if uri.startswith("models:") else parts[-1]), found[0].parent
