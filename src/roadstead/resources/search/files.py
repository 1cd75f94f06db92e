"""Finds the files to index, and names them the same on every machine."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from roadstead.core.errors import bad_request
from roadstead.resources.search.formats import READERS

MAX_FILE_BYTES = 512 * 1024 * 1024


@dataclass
class Found:
    """A file's name in the index starts with the last part of the path that was given: `documents/fees.md`."""

    roots: dict[str, Path] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)


def find_files(paths: Sequence[Path]) -> Found:
    found = Found()
    for given in paths:
        path = Path(os.path.abspath(given))  # noqa: PTH100  A link keeps the name that it was given by.
        if found.roots.setdefault(path.name, path) != path:
            raise bad_request(f"Two paths are both named {path.name}. Give a folder that holds both.")
        if path.is_dir():
            _walk(path, found)
        elif not path.is_file():
            raise bad_request(f"There is no file or folder {given}.")
        elif path.suffix.lower() not in READERS:
            raise bad_request(f"{given} cannot be indexed. The known kinds are {', '.join(READERS)}.")
        else:
            found.files[_name(path, path)] = path
    return found


def read_file(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return path.read_bytes()


def _walk(root: Path, found: Found) -> None:
    def refuse(error: OSError) -> None:
        # Going on would take the folder's documents for removed.
        raise bad_request(f"The folder {error.filename} cannot be read: {error.strerror}.")

    for folder, folders, names in os.walk(root, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        for name in sorted([*names, *folders]):
            path = Path(folder, name)
            # A link may lead out of the folder, or to a restricted file under an open name.
            is_link = path.is_symlink()
            if name.startswith((".", "~$")) or (path.is_dir() and not is_link):
                continue
            if is_link or not path.is_file() or path.suffix.lower() not in READERS:
                found.skipped.append(_name(root, path))
            else:
                found.files[_name(root, path)] = path


def _name(root: Path, path: Path) -> str:
    return os.fsencode(path.relative_to(root.parent).as_posix()).decode(errors="backslashreplace")
