"""Unpacks a bundle that anyone may have made: plain files only, inside one folder, within the limits."""

import errno
import gzip
import json
import shutil
import tarfile
import tempfile
import zlib
from pathlib import Path, PurePosixPath

from roadstead.bundles import layout
from roadstead.bundles.layout import MAX_BUNDLE_BYTES as MAX_BUNDLE_BYTES
from roadstead.core.errors import RoadsteadError, bad_request

_MAX_HEADER_BYTES = 16 * 1024
_CLASHES = (errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG)


class _Rationed(gzip.GzipFile):
    """tarfile reads a header into memory whatever size it claims, so each step is given an allowance."""

    allowance = _MAX_HEADER_BYTES

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= self.allowance:
            raise _invalid("a header is too long")
        self.allowance -= size
        return super().read(size)


def unpack(archive: Path, folder: Path) -> Path:
    """Returns the agent's file or folder. `folder` appears whole or not at all; if it exists, it is kept."""
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unpacking-", dir=folder.parent) as scratch:
            staged = Path(scratch) / "files"
            _extract(archive, staged)
            source_in(staged)
            try:
                staged.rename(folder)
            except OSError:
                # Whoever got there first unpacked the same files.
                if not folder.exists():
                    raise
    return source_in(folder)


def source_in(folder: Path) -> Path:
    try:
        with (folder / layout.MANIFEST).open("rb") as manifest:
            name = json.loads(manifest.read(_MAX_HEADER_BYTES))["source"]
        source = folder if name == "." else folder / _relative(name)
        is_agent = (source / "MLmodel").is_file() or (source.suffix == ".py" and source.is_file())
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        raise _invalid(f"it has no readable {layout.MANIFEST}") from None
    if not is_agent:
        raise _invalid(f"it does not hold the agent {name!r}")
    return source


def _extract(archive: Path, folder: Path) -> None:
    if archive.stat().st_size > MAX_BUNDLE_BYTES:
        raise layout.too_large(f"{MAX_BUNDLE_BYTES // 1024**3} GiB")
    try:
        with _Rationed(archive) as stream, tarfile.open(fileobj=stream, mode="r:") as tar:
            _extract_members(tar, stream, folder)
            # The checksum comes after the padding.
            stream.allowance = _MAX_HEADER_BYTES
            stream.read(_MAX_HEADER_BYTES)
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError) as error:
        raise _invalid(f"it is not a whole .tar.gz archive ({error})") from None
    except OSError as error:
        if error.errno not in _CLASHES:
            raise
        raise _invalid(f"the name {Path(error.filename).name[:80]!r} is too long or is used twice") from None


def _extract_members(tar: tarfile.TarFile, stream: _Rationed, folder: Path) -> None:
    size = 0
    folders: set[PurePosixPath] = set()
    for count, member in enumerate(tar, 1):
        if not (member.isfile() or member.isdir()) or member.issparse() or member.size < 0 or tar.pax_headers:
            raise _invalid(f"{member.name[:80]!r} is not a plain file")
        name = _relative(member.name)
        if name.parent not in folders:
            folders.update(name.parents)
        size += member.size
        layout.check_size(max(count, len(folders)), size)
        if member.isfile():
            stream.allowance = member.size + _MAX_HEADER_BYTES
            _copy(tar, member, folder / name)
        member.pax_headers = {}
        stream.allowance = _MAX_HEADER_BYTES


def _copy(tar: tarfile.TarFile, member: tarfile.TarInfo, target: Path) -> None:
    content = tar.extractfile(member)
    assert content is not None
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("xb") as file:
        shutil.copyfileobj(content, file)
    if member.mode & 0o100:
        target.chmod(0o755)


def _relative(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise _invalid(f"{name[:80]!r} points outside it")
    if len(name) > layout.MAX_PATH_LENGTH:
        raise _invalid(f"a name is longer than {layout.MAX_PATH_LENGTH:,} characters")
    return path


def _invalid(cause: str) -> RoadsteadError:
    return bad_request(f"The bundle cannot be used: {cause}.")
