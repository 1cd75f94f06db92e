"""The client's side of a deploy: pack, upload, and wait until the version answers or fails."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roadstead.bundles import contents
from roadstead.bundles.pack import Bundle, pack
from roadstead.check import resources
from roadstead.check.findings import NOTE
from roadstead.check.subject import read
from roadstead.client import Client, path
from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.core.items import Json, without_nulls

if TYPE_CHECKING:
    from roadstead.evaluation.gate import Gate

_LISTED_FILES = 20

Progress = Callable[[str], None]


def deploy(
    client: Client,
    source: str,
    *,
    progress: Progress,
    name: str | None = None,
    include: Sequence[str] = (),
    version_name: str | None = None,
    tags: dict[str, str] | None = None,
    wait: bool = True,
    gate: "Gate | None" = None,
    **spec: Any,
) -> tuple[Json, Json]:
    """Returns the endpoint and the new version. `spec` holds fields of a VersionSpec."""
    share = spec.get("traffic", 100)
    if gate is not None:
        if not wait:
            raise bad_request("A gate has to wait for the version, so it cannot go with wait=False.")
        if not 0 <= share <= 100:
            raise bad_request("`traffic` must be from 0 to 100.")
        spec["traffic"] = 0
    with pack(source, include) as bundle:
        name = name or bundle.name
        if gate is not None:
            progress(gate.prepare(name))
        _list_files(bundle, progress)
        undeclared = _undeclared(bundle.agent, spec)
        stored = path("endpoints", name, "bundles", bundle.digest)
        if not client.call("GET", stored)["stored"]:
            progress(f"Uploading {_size(bundle.archive.stat().st_size)} to {client.url}")
            with bundle.archive.open("rb") as archive:
                client.call("PUT", stored, content=archive)
    spec.update(bundle=bundle.digest, model_name=bundle.model_name, model_version=bundle.model_version)
    asked = {"spec": without_nulls(spec), "version_name": version_name, "tags": tags or {}}
    version = client.call("POST", path("endpoints", name, "versions"), asked)
    if wait:
        progress(f"Starting {name} {version['name']}")
        version = _wait(client, name, version, progress)
    for warning in undeclared:
        progress(warning)
    if gate is not None:
        progress(f"Evaluating {name} {version['name']}, which has no traffic")
        gate.promote(client, name, version, share)
        version = client.call("GET", path("endpoints", name, "versions", version["name"]))
    return client.call("GET", path("endpoints", name)), version


def _undeclared(agent: Path, spec: Json) -> list[str]:
    """Such an agent loads and takes traffic, then fails its turns. Reading code can mislead, so it is not refused."""
    subject = read(agent, list(contents.own_files(agent)))
    # A script that logs this file declares nothing for the file itself.
    subject.loggings = []
    given = [resources.parse_resource(text) for text in spec.get("resources") or ()]
    findings = resources.check(
        subject, given, spec.get("env") or {}, on_behalf_of=bool(spec.get("on_behalf_of"))
    )
    return [
        f"Warning: {each.place.file.name}:{each.place.line}: {each.problem}\n  {each.fix} {each.example}"
        for each in findings
        if each.severity is not NOTE
    ]


def _wait(client: Client, name: str, version: Json, progress: Progress) -> Json:
    address, offset = path("endpoints", name, "versions", str(version["number"])), 0
    while version["state"] == "pending":
        version = client.call("GET", address, params={"wait": 0.5})
        build = client.call("GET", f"{address}/logs", params={"kind": "build", "offset": offset})
        offset = build["offset"]
        # The list of every package installed stays in the build log.
        for line in (line for line in build["text"].splitlines() if not line.startswith(" + ")):
            progress(f"  {line.removeprefix('[roadstead] ')}")
    if version["state"] == "failed":
        message = f"{name} {version['name']} was refused, and the endpoint's traffic is as before."
        raise RoadsteadError(Code.AGENT_FAILED, f"{message}\n{version['message']}")
    return version


def _list_files(bundle: Bundle, progress: Progress) -> None:
    count = len(bundle.files)
    progress(
        f"Packed {count} file{'' if count == 1 else 's'}, {_size(sum(size for _, size in bundle.files))}:"
    )
    for name, size in bundle.files[:_LISTED_FILES]:
        progress(f"  {name} ({_size(size)})")
    if count > _LISTED_FILES:
        progress(f"  and {count - _LISTED_FILES} more")
    if bundle.left_out:
        progress(f"Left out (--include adds data files): {', '.join(bundle.left_out[:_LISTED_FILES])}")


def _size(size: int) -> str:
    return f"{size / 2**20:.1f} MiB" if size >= 2**20 else f"{size / 2**10:.1f} KiB"
