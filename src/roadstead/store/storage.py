"""The files that all nodes share, by keys such as `bundles/DIGEST`. Every method blocks."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Protocol

from roadstead.core.errors import Code, RoadsteadError
from roadstead.store.resources import Resource

BUNDLES = "bundles"
INDEXES = "indexes"
PIECE_BYTES = 1024 * 1024


class Storage(Protocol):
    """Where the storage is away, full or forbidden, each method raises the error of `unavailable`."""

    # A path or an S3 URL, and what LanceDB needs to open it.
    location: str
    options: dict[str, str]

    def check(self) -> None: ...
    def has(self, key: str) -> bool: ...
    def files(self, folder: str) -> Iterator[str]: ...
    def read(self, key: str) -> Iterator[bytes]: ...
    def remove(self, folder: str) -> None: ...
    def delete(self, key: str) -> None: ...

    def write(self, key: str, source: IO[bytes]) -> None:
        """The file is never seen half written, and once this returns it survives a power cut."""


def index_folder(index: Resource) -> str:
    """Never by name, so that a new index inherits nothing from a deleted one. A restore gives it a new folder."""
    return f"{INDEXES}/{index.settings.get('folder', index.id)}"


def unavailable(location: str, cause: object) -> RoadsteadError:
    message = "The storage for bundles and indexes cannot be used at the moment."
    return RoadsteadError(Code.TEMPORARILY_UNAVAILABLE, message, detail=f"{location}: {cause!s:.600}")


class FolderStorage:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.location = str(root)
        self.options: dict[str, str] = {}

    def check(self) -> None:
        with self._guard():
            self._make(self._root)
            with tempfile.TemporaryFile(dir=self._root, buffering=0) as probe:
                probe.write(b"?")

    def has(self, key: str) -> bool:
        with self._guard(), suppress(FileNotFoundError):
            (self._root / key).stat()
            return True
        return False

    def files(self, folder: str) -> Iterator[str]:
        def refuse(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                raise unavailable(self.location, error)

        for parent, _, names in os.walk(self._root / folder, onerror=refuse):
            above = Path(parent).relative_to(self._root).as_posix()
            yield from (f"{above}/{name}" for name in names if not name.startswith("."))

    def read(self, key: str) -> Iterator[bytes]:
        with self._guard(), (self._root / key).open("rb") as file:
            while piece := file.read(PIECE_BYTES):
                yield piece

    def remove(self, folder: str) -> None:
        with self._guard(), suppress(FileNotFoundError):
            shutil.rmtree(self._root / folder)

    def delete(self, key: str) -> None:
        with self._guard():
            (self._root / key).unlink(missing_ok=True)

    def write(self, key: str, source: IO[bytes]) -> None:
        with self._guard():
            self._make((self._root / key).parent)
            with durable_file(self._root / key) as file:
                shutil.copyfileobj(source, file, PIECE_BYTES)

    def _make(self, folder: Path) -> None:
        if not folder.is_dir():
            self._make(folder.parent)
            folder.mkdir(mode=0o700, exist_ok=True)
            _sync(folder.parent)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise unavailable(self.location, error) from error


@contextmanager
def durable_file(path: Path) -> Iterator[IO[bytes]]:
    """It has mode 0600, and appears only when it is whole and on disk."""
    descriptor, draft = tempfile.mkstemp(prefix=".arriving-", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(file)
        Path(draft).replace(path)
        _sync(path.parent)
    finally:
        Path(draft).unlink(missing_ok=True)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
