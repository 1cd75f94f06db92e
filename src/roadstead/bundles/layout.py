"""What a bundle looks like, how large it may be, and what never goes into one."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from roadstead.core.errors import Code, RoadsteadError

MAX_BUNDLE_BYTES = 2 * 1024**3
MAX_UNPACKED_BYTES = 4 * 1024**3
MAX_FILES = 50_000
MAX_PATH_LENGTH = 1000
# Holds {"source": NAME}: the agent's file, or "." for a saved model.
MANIFEST = ".roadstead.json"

_PRIVATE = {".envrc", ".git", ".hg", ".svn", ".ssh", ".aws", ".netrc", ".pypirc", ".databrickscfg", ".venv"}
_CLUTTER = {"__pycache__", ".DS_Store", ".ipynb_checkpoints", ".mypy_cache", ".pytest_cache", ".ruff_cache"}


def is_private(path: Path) -> bool:
    """Whether this holds secrets, a repository's history or a virtual environment, by its own name or a link's."""
    names = {path.name, Path(os.path.realpath(path)).name} if path.is_symlink() else {path.name}
    if any(name in _PRIVATE or name.startswith(".env.") or name.endswith(".env") for name in names):
        return True
    return path.is_dir() and ((path / "pyvenv.cfg").exists() or (path / "conda-meta").exists())


def may_travel(path: Path, root: Path) -> bool:
    """Whether `path` is under `root`, and neither it nor a folder on the way is private."""
    if not path.is_relative_to(root):
        return False
    return not any(is_private(step) for step in (path, *path.parents)[: len(path.parts) - len(root.parts)])


def children(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.name not in _CLUTTER and path.name != MANIFEST)


def files_in(path: Path) -> Iterator[Path]:
    """The file itself, or those below a folder that may go into a bundle. Links to folders are not followed."""
    if path.is_file():
        yield path
    elif path.is_dir():
        for child in children(path):
            if not is_private(child) and not (child.is_symlink() and child.is_dir()):
                yield from files_in(child)


def normal(path: Path) -> Path:
    """Absolute and without `..`, but with its links kept."""
    return Path(os.path.normpath(path.absolute()))


def digest_of(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def check_size(count: int, size: int) -> None:
    if count > MAX_FILES:
        raise too_large(f"{MAX_FILES:,} files")
    if size > MAX_UNPACKED_BYTES:
        raise too_large(f"{MAX_UNPACKED_BYTES // 1024**3} GiB when unpacked")


def too_large(limit: str) -> RoadsteadError:
    return RoadsteadError(Code.REQUEST_TOO_LARGE, f"The bundle is past the limit of {limit}.")
