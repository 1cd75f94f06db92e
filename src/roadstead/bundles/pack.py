"""Makes a bundle. The same files always give the same bytes.

`python -m roadstead.bundles.pack SOURCE OUT_FILE` does it for a process that must not import MLflow.
"""

import contextlib
import gzip
import io
import json
import os
import shutil
import sys
import tarfile
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from roadstead.bundles import contents, layout
from roadstead.bundles.fetch import Fetched, fetch
from roadstead.core.errors import RoadsteadError, bad_request


@dataclass(frozen=True, slots=True)
class Bundle:
    archive: Path
    digest: str
    # The Python file or the model's folder that was packed.
    agent: Path
    # Each file's name and size.
    files: list[tuple[str, int]]
    left_out: list[str]
    # The endpoint's name, unless the deployer gives one.
    name: str
    model_name: str | None
    model_version: str | None


@contextlib.contextmanager
def pack(source: str, include: Sequence[str] = ()) -> Iterator[Bundle]:
    """The archive is deleted when the block ends."""
    with tempfile.TemporaryDirectory(prefix="roadstead-") as scratch:
        try:
            bundle = _pack(source, include, Path(scratch))
        except OSError as error:
            raise bad_request(f"The agent could not be packed: {error}") from error
        yield bundle


def _pack(source: str, include: Sequence[str], scratch: Path) -> Bundle:
    if contents.is_uri(source):
        origin = fetch(source, scratch / "model")
    else:
        origin = Fetched(contents.local_agent(source), None, None)
    agent, root = origin.folder, contents.folder_of(origin.folder)
    files = {file.relative_to(root).as_posix(): file for file in contents.own_files(agent)}
    for pattern in include:
        for name, file in contents.included(pattern, agent).items():
            if files.setdefault(name, file) != file:
                raise bad_request(f"--include {pattern} would replace the model's own {name}.")
    sizes = sorted((name, file.stat().st_size) for name, file in files.items())
    layout.check_size(len(sizes) + 1, sum(size for _, size in sizes))
    archive = scratch / "bundle.tar.gz"
    _write(archive, files, agent.relative_to(root).as_posix())
    return Bundle(
        archive=archive,
        digest=layout.digest_of(archive),
        agent=agent,
        files=sizes,
        left_out=contents.left_out(agent, set(files.values())),
        name=contents.default_name(source),
        model_name=origin.model_name,
        model_version=origin.model_version,
    )


def _write(archive: Path, files: Mapping[str, Path], source: str) -> None:
    with (
        archive.open("wb") as raw,
        gzip.GzipFile("", "wb", compresslevel=1, fileobj=raw, mtime=0) as zipped,
        tarfile.open(fileobj=zipped, mode="w") as tar,
    ):
        manifest = json.dumps({"source": source}).encode()
        tar.addfile(_member(layout.MANIFEST, len(manifest)), io.BytesIO(manifest))
        for name, file in sorted(files.items()):
            with file.open("rb") as content:
                status = os.fstat(content.fileno())
                tar.addfile(_member(name, status.st_size, runs=bool(status.st_mode & 0o100)), content)
    if archive.stat().st_size > layout.MAX_BUNDLE_BYTES:
        raise layout.too_large(f"{layout.MAX_BUNDLE_BYTES // 1024**3} GiB")


def _member(name: str, size: int, *, runs: bool = False) -> tarfile.TarInfo:
    member = tarfile.TarInfo(name)
    member.size, member.mode = size, 0o755 if runs else 0o644
    return member


def _main(arguments: Sequence[str]) -> None:
    if len(arguments) != 2:
        sys.exit("Usage: python -m roadstead.bundles.pack SOURCE OUT_FILE")
    # MLflow's notices and progress bars would get mixed up with the answer.
    noise = io.StringIO()
    try:
        with (
            contextlib.redirect_stdout(noise),
            contextlib.redirect_stderr(noise),
            pack(arguments[0]) as bundle,
        ):
            shutil.move(bundle.archive, arguments[1])
    except (RoadsteadError, OSError) as error:
        sys.exit(" ".join(str(error).split()))
    print(json.dumps({name: getattr(bundle, name) for name in ("digest", "model_name", "model_version")}))


if __name__ == "__main__":
    _main(sys.argv[1:])
