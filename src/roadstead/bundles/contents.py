"""Decides which files belong to an agent."""

import glob
from collections.abc import Collection, Iterator
from pathlib import Path

from roadstead.bundles import requirements, siblings
from roadstead.bundles.layout import children, files_in, may_travel, normal
from roadstead.core.errors import bad_request
from roadstead.core.specs import name_from


def is_uri(source: str) -> bool:
    return ":/" in source


def default_name(source: str) -> str:
    if is_uri(source):
        parts = source.rstrip("/").split("/")
        if source.startswith("models:"):
            return name_from(
                parts[3 if source.startswith("models://") and parts[3:] else 1].partition("@")[0]
            )
        return name_from(parts[-1])
    path = normal(Path(source))
    return name_from(path.name if path.is_dir() else path.stem)


def local_agent(source: str) -> Path:
    path = Path(source).resolve()
    if not path.exists():
        raise bad_request(f"There is no file or folder {source}.")
    if not ((path.suffix == ".py" and path.is_file()) or (path / "MLmodel").is_file()):
        raise bad_request(
            f"{source} is neither a Python file nor a saved model's folder, which holds MLmodel."
        )
    return path


def folder_of(agent: Path) -> Path:
    return agent if agent.is_dir() else agent.parent


def own_files(agent: Path) -> set[Path]:
    stated = requirements.read(agent)
    code = set(files_in(agent)) if agent.is_dir() else siblings.used_by(agent)
    return code | stated.stated_in | stated.local_files


def included(pattern: str, agent: Path) -> dict[str, Path]:
    """The files that one `--include` names, by their names in the bundle."""
    here = Path.cwd()
    root = here if agent.is_dir() else agent.parent
    # A pattern is read from the working directory, as a shell would, or else from the agent's folder.
    found = [_matches(pattern, base) for base in (here, root)]
    matches = next(filter(None, ([m for m in each if m.is_relative_to(root)] for each in found)), None)
    if not any(found):
        raise bad_request(f"--include {pattern} matches no file.")
    if not matches:
        raise bad_request(f"--include {pattern} is outside {root}. Copy it into that folder.")
    allowed = [match for match in matches if may_travel(match, root)]
    if not allowed:
        raise bad_request(
            f"--include {pattern}: secrets, repositories and virtual environments never go into a bundle. "
            "Pass settings with --env."
        )
    return {file.relative_to(root).as_posix(): file for match in allowed for file in files_in(match)}


def left_out(agent: Path, taken: Collection[Path]) -> list[str]:
    """What lies among the files taken and was not. A folder that is left whole is named once, with a slash."""
    root = folder_of(agent)
    entered = {parent for file in taken for parent in file.parents}

    def missed(folder: Path) -> Iterator[Path]:
        for child in children(folder):
            if child in entered:
                yield from missed(child)
            elif child not in taken and not child.name.startswith(".") and may_travel(child, root):
                yield child

    return [path.relative_to(root).as_posix() + "/" * path.is_dir() for path in missed(root)]


def _matches(pattern: str, base: Path) -> list[Path]:
    # Path.glob takes no absolute pattern.
    names = [pattern] if (base / pattern).exists() else glob.glob(pattern, root_dir=base, recursive=True)  # noqa: PTH207
    return [normal(base / name) for name in names]
