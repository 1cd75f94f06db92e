"""Turns the sources that `serve` is given into versions that run in place."""

import hashlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from roadstead.bundles import contents, siblings
from roadstead.bundles.layout import digest_of, files_in
from roadstead.bundles.unpack import unpack
from roadstead.core.errors import RoadsteadError, bad_request

# A larger file, such as a model's weights, is known by its size and time, so that starting stays quick.
_MAX_HASHED_BYTES = 1024 * 1024


def locate(source: str, data: Path) -> tuple[str, Path]:
    """The endpoint's name, and the file or folder."""
    path = _download(source, data) if contents.is_uri(source) else contents.local_agent(source)
    return contents.default_name(source), path


def watched_files(path: Path) -> list[Path]:
    """The files that make up the agent now. An edit may add to them."""
    if path.is_dir():
        # Only what MLflow saved: the agent may write into its folder as it runs.
        saved = ("MLmodel", "requirements.txt", "*.py", "*.pkl", "*.yaml", "*.yml", "code", "artifacts")
        return sorted({file for pattern in saved for match in path.glob(pattern) for file in files_in(match)})
    if not path.exists():
        return [path]
    try:
        return sorted(contents.own_files(path))
    except RoadsteadError:
        # The build reports what is wrong with the requirements. The edit that mends them must be seen.
        return sorted({*siblings.used_by(path), *path.parent.glob("*.txt")})


def fingerprint(path: Path) -> str:
    root = contents.folder_of(path)
    states = [(str(file.relative_to(root)), _state(file)) for file in watched_files(path)]
    return hashlib.sha256(json.dumps(states).encode()).hexdigest()


def _state(file: Path) -> str | None:
    try:
        status = file.stat()
        return (
            digest_of(file)
            if status.st_size <= _MAX_HASHED_BYTES
            else f"{status.st_size} {status.st_mtime_ns}"
        )
    except FileNotFoundError:
        return None


def _download(uri: str, data: Path) -> Path:
    with tempfile.TemporaryDirectory(prefix="roadstead-") as scratch:
        archive = Path(scratch) / "bundle.tar.gz"
        # In a process of its own, because the server never imports MLflow.
        command = [sys.executable, "-P", "-m", "roadstead.bundles.pack", uri, str(archive)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise bad_request(done.stderr.strip().rpartition("\n")[2])
        return unpack(archive, data.absolute() / "models" / json.loads(done.stdout)["digest"])
