"""Reads what an agent says it needs: PEP 723 metadata, a requirements.txt, or a saved model's files."""

import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import yaml
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from roadstead.bundles.layout import files_in, may_travel, normal
from roadstead.core.errors import bad_request

_OPTION = re.compile(r"(--[a-z-]+|-[a-z])[\s=]*(.*)")
_REMOTE = re.compile(r"(?!(git\+)?file:)[a-z][a-z0-9+]*://|\$\{\w+\}", re.IGNORECASE)
_ARCHIVES = (".whl", ".tar.gz", ".zip")


@dataclass(frozen=True, slots=True)
class Need:
    line: str
    # None for a bare path or URL, which does not have to say what it holds.
    requirement: Requirement | None = None
    name: str | None = None


@dataclass(slots=True)
class Requirements:
    root: Path
    needs: list[Need] = field(default_factory=list)
    constraints: list[Need] = field(default_factory=list)
    # Lines such as `--index-url URL`.
    options: list[str] = field(default_factory=list)
    # The files that say all this, and the wheels and source folders that they point at.
    stated_in: set[Path] = field(default_factory=set)
    local_files: set[Path] = field(default_factory=set)
    python: SpecifierSet = field(default_factory=SpecifierSet)
    # The minor version that a model was saved with. A pickled one runs on no other.
    saved_with: str | None = None
    is_pickled: bool = False
    # MLflow leaves out of a model's list whatever another entry brings, and that entry may be Roadstead.
    counts_on_roadstead: bool = False

    @property
    def variables(self) -> set[str]:
        """The names that appear as `${NAME}`."""
        lines = [*self.options, *(need.line for need in self.needs + self.constraints)]
        return set(re.findall(r"\$\{(\w+)\}", " ".join(lines)))


def read(source: Path) -> Requirements:
    found = Requirements(normal(source if source.is_dir() else source.parent))
    try:
        is_complete = _read_model(found) if source.is_dir() else _read_script(source, found)
        if not is_complete and (found.root / "requirements.txt").is_file():
            _read_file(found.root / "requirements.txt", found, found.needs)
    except (OSError, ValueError, TypeError, AttributeError, yaml.YAMLError) as error:
        cause = without_credentials(str(error))
        raise bad_request(f"The requirements of {source.name} cannot be read: {cause}") from None
    return found


def without_credentials(text: str) -> str:
    text = re.sub(r"(?<=://)[^/\s]+@", "****@", text)
    return re.sub(r"(://[^\s?]+\?)[^\s)`'\"]+", r"\1****", text)


def _read_script(file: Path, found: Requirements) -> bool:
    lines = [line.rstrip() for line in file.read_bytes().splitlines()]
    if b"# /// script" not in lines:
        return False
    block = lines[lines.index(b"# /// script") + 1 :]
    if b"# ///" not in block:
        raise ValueError("the `# /// script` block has no closing `# ///` line")
    metadata = tomllib.loads(b"\n".join(line[2:] for line in block[: block.index(b"# ///")]).decode())
    settings = metadata.get("tool", {}).get("uv", {})
    if settings.get("index") or set(settings.get("sources", ())) - {"roadstead"}:
        # To ignore these would fetch a private package's name from the public index.
        raise ValueError("[tool.uv] indexes and sources are not read. State them in a requirements.txt.")
    found.python = SpecifierSet(metadata.get("requires-python", ""))
    dependencies = metadata.get("dependencies", [])
    if not isinstance(dependencies, list):
        raise ValueError("`dependencies` must be a list")
    for line in dependencies:
        _read_lines(line, file, found, found.needs)
    return "dependencies" in metadata


def _read_model(found: Requirements) -> bool:
    flavor = _mapping(found.root / "MLmodel").get("flavors", {}).get("python_function", {})
    if version := re.match(r"\d+\.\d+", str(flavor.get("python_version"))):
        found.saved_with = version[0]
    found.is_pickled = not flavor.get("model_code_path") and (
        bool(flavor.get("python_model")) or any(found.root.glob("*.pkl"))
    )
    conda = found.root / "conda.yaml"
    if (found.root / "requirements.txt").is_file() or not conda.is_file():
        return False
    for entry in _mapping(conda).get("dependencies", []):
        if isinstance(entry, dict):
            _read_lines("\n".join(entry.get("pip", [])), conda, found, found.needs)
    return True


def _mapping(file: Path) -> dict[str, Any]:
    content = yaml.safe_load(file.read_bytes())
    if not isinstance(content, dict):
        raise ValueError(f"{file.name} is not a YAML mapping")
    return content


def _read_file(file: Path, found: Requirements, into: list[Need]) -> None:
    if file not in found.stated_in:
        found.stated_in.add(file)
        _read_lines(file.read_text(encoding="utf-8-sig"), file, found, into)


def _read_lines(text: str, file: Path, found: Requirements, into: list[Need]) -> None:
    for raw in text.replace("\\\n", " ").splitlines():
        line = re.sub(r"(^|\s)#.*", "", raw).strip()
        option, value = match.groups() if (match := _OPTION.fullmatch(line)) else (None, line)
        if option in ("-r", "--requirement"):
            _read_file(_inside(value, file.parent, found), found, into)
        elif option in ("-c", "--constraint"):
            _read_file(_inside(value, file.parent, found), found, found.constraints)
        elif option in ("-f", "--find-links", "-i", "--index-url", "--extra-index-url"):
            found.options.append(f"{option} {_place(value, found)}")
        elif option not in (None, "-e", "--editable"):
            found.options.append(line)
        elif value and (need := _need(value, found)):
            into.append(need)


def _need(line: str, found: Requirements) -> Need | None:
    """None for Roadstead itself, which every worker already has."""
    text = re.split(r"\s--", line)[0].strip()
    target = re.split(r"[;\[]", text)[0].strip()
    if "@" not in target.partition("/")[0] and (target.endswith(_ARCHIVES) or re.search(r"^\.|/", target)):
        named = re.search(r"#egg=([\w.-]+)|([\w.]+)-\d[^/]*\.(?:whl|tar\.gz|zip)$", target)
        name = canonicalize_name(named[1] or named[2]) if named else None
        return (
            None if name == "roadstead" else Need(line.replace(target, _place(target, found), 1), name=name)
        )
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise ValueError(f"{text[:200]!r} is not a requirement") from None
    name = canonicalize_name(requirement.name)
    if name == "roadstead":
        found.counts_on_roadstead = found.saved_with is not None
        return None
    if requirement.url:
        line = line.replace(requirement.url, _place(requirement.url, found), 1)
    return Need(line, requirement, name)


def _place(target: str, found: Requirements) -> str:
    """A URL as it is; a local path relative to the agent's folder, so that it means the same on the server."""
    if _REMOTE.match(target):
        return target
    path = _inside(target, found.root, found)
    if path == found.root:
        raise ValueError(
            f"{target!r} is the agent's whole folder. Modules that the agent imports are packed anyway: "
            "list their dependencies instead, or point at a wheel."
        )
    found.local_files.update(files_in(path))
    return f"./{path.relative_to(found.root).as_posix()}"


def _inside(target: str, base: Path, found: Requirements) -> Path:
    path = normal(
        base / (unquote(re.sub(r"^file:(//)?", "", target)) if target.startswith("file:") else target)
    )
    if _REMOTE.match(target) or not may_travel(path, found.root):
        raise ValueError(f"{target} is outside the agent's own files. Copy it into the agent's folder.")
    if not path.exists():
        raise ValueError(f"there is no {target} in the agent's folder")
    return path
