"""The changes that endpoints and versions go through. Each runs in one transaction."""

from sqlalchemy import Connection

from roadstead.core.access import Access
from roadstead.core.errors import Code, RoadsteadError, bad_request, not_found
from roadstead.core.ids import now_ms
from roadstead.core.specs import CONTRACT_FIELDS, VersionSpec, checked_name
from roadstead.serving.traffic import scaled, with_share
from roadstead.store import catalog
from roadstead.store.catalog import Endpoint, State, Traffic, Version

_HISTORY_LENGTH = 50


def locked(connection: Connection, name: str) -> Endpoint:
    if (endpoint := catalog.lock_endpoint(connection, name)) is None:
        raise not_found(f"There is no endpoint named {name[:80]!r}.")
    return endpoint


def locked_or_new(connection: Connection, name: str, creator: str) -> Endpoint:
    checked_name(name, "an endpoint")
    return catalog.lock_endpoint(connection, name) or catalog.add_endpoint(connection, name, creator)


def add_version(
    connection: Connection, endpoint: Endpoint, spec: VersionSpec, creator: str, name: str | None = None
) -> Version:
    """The endpoint's contract with its front ends holds for the new version too, unless that states its own."""
    if name is not None and checked_name(name, "a version", 200) == "feedback":
        raise bad_request("The name `feedback` is kept for the route that takes feedback.", "name")
    if endpoint.versions and endpoint.is_model != (spec.upstream is not None):
        kind = "a model" if endpoint.is_model else "an agent's endpoint"
        raise RoadsteadError(Code.RESOURCE_ALREADY_EXISTS, f"{endpoint.name} is {kind}. Use another name.")
    if (current := endpoint.main_version) and spec.path is None:
        kept = {
            field: getattr(current.spec, field) for field in CONTRACT_FIELDS if getattr(spec, field) is None
        }
        spec = spec.model_copy(update=kept)
    clear_failed(connection, endpoint)
    return catalog.add_version(connection, endpoint, spec, creator, name)


def clear_failed(connection: Connection, endpoint: Endpoint) -> None:
    for failed in endpoint.versions:
        if failed.state is State.FAILED:
            _remove(connection, failed)


def deploy(
    connection: Connection, endpoint: Endpoint, spec: VersionSpec, creator: str, name: str | None
) -> Version:
    if any(version.name == name and version.state is not State.FAILED for version in endpoint.versions):
        raise RoadsteadError(
            Code.RESOURCE_ALREADY_EXISTS,
            f"The endpoint {endpoint.name} already serves {name}. `roadstead traffic` sends turns to it.",
        )
    return add_version(connection, endpoint, spec, creator, name)


def serve_in_place(
    connection: Connection, name: str, spec: VersionSpec, creator: str, *, is_tried_again: bool
) -> Version:
    """The same files continue the same version, which may have to load again before it takes turns."""
    endpoint = locked_or_new(connection, name, creator)
    # Nodes that start together share the version that the first of them added.
    states = (State.READY,) if is_tried_again else (State.READY, State.PENDING)
    same = next((v for v in endpoint.versions if v.spec == spec and v.state in states), None)
    for unfinished in endpoint.versions:
        if unfinished.spec.path is not None and unfinished.state is State.PENDING and unfinished is not same:
            _remove(connection, unfinished)
    if same is None:
        return add_version(connection, endpoint, spec, creator)
    if is_tried_again:
        catalog.change_version(connection, same.id, state=State.PENDING)
    return same


def accept(connection: Connection, endpoint_name: str, version_id: str, style: str, access: Access) -> None:
    endpoint, version = _pending(connection, endpoint_name, version_id)
    if endpoint is None or version is None:
        return
    catalog.change_version(
        connection, version_id, state=State.READY, style=style, access=access.model_dump(mode="json")
    )
    if version.spec.path is not None:
        # Their files have been edited since, so there is nothing of them to return to.
        for earlier in endpoint.versions:
            if earlier.spec.path is not None and earlier is not version:
                _remove(connection, earlier)
    # A slow deploy must not take the traffic back from one that was asked for after it.
    is_overtaken = version.spec.path is None and any(
        other.number > version.number and endpoint.share(other) for other in endpoint.versions
    )
    if version.spec.traffic and not is_overtaken:
        _shift(connection, endpoint, with_share(endpoint.settings.traffic, version_id, version.spec.traffic))
    apply_plan(connection, endpoint_name)


def reject(connection: Connection, endpoint_name: str, version_id: str, message: str) -> None:
    endpoint, version = _pending(connection, endpoint_name, version_id)
    if endpoint is not None and version is not None:
        catalog.change_version(connection, version_id, state=State.FAILED, message=message.replace("\0", ""))
        apply_plan(connection, endpoint_name)


def apply_plan(connection: Connection, endpoint_name: str) -> None:
    """A plan names all the versions that an endpoint is to have. It takes effect whole, or not at all."""
    endpoint = locked(connection, endpoint_name)
    plan = endpoint.settings.plan
    if plan is None:
        return
    planned = [version for version in endpoint.versions if version.id in plan]
    if len(planned) < len(plan) or any(version.state is State.FAILED for version in planned):
        catalog.change_settings(connection, endpoint, plan=None)
    elif all(version.state is State.READY for version in planned):
        for version in endpoint.versions:
            if version.id not in plan:
                _remove(connection, version)
        _shift(connection, endpoint, {version_id: share for version_id, share in plan.items() if share})


def checked_traffic(endpoint: Endpoint, shares: dict[str, int]) -> Traffic:
    """Shares by version name. One share alone leaves the rest to the others, in their present proportions."""
    versions = {endpoint.version(name).id: share for name, share in shares.items()}
    if len(versions) == 1:
        [(version_id, share)] = versions.items()
        if share < 100 and not endpoint.settings.traffic.keys() - {version_id}:
            raise bad_request("No other version has traffic, so name the one that takes the rest.")
        versions = with_share(endpoint.settings.traffic, version_id, share)
    if sum(versions.values()) != 100:
        raise bad_request(f"The shares must add up to 100, not {sum(versions.values())}.")
    return {version_id: share for version_id, share in versions.items() if share}


def earlier_traffic(endpoint: Endpoint) -> list[Traffic]:
    """The splits that a rollback can return to, oldest first."""
    ready = {version.id for version in endpoint.versions if version.state is State.READY}
    history = [split for split in endpoint.settings.traffic_history if split.keys() <= ready]
    while history and history[-1] == endpoint.settings.traffic:
        history.pop()
    if not history:
        raise bad_request(f"The endpoint {endpoint.name} has no earlier traffic to return to.")
    return history


def set_traffic(
    connection: Connection, name: str, traffic: Traffic, history: list[Traffic] | None = None
) -> None:
    endpoint = locked(connection, name)
    if not traffic.keys() <= {version.id for version in endpoint.versions if version.state is State.READY}:
        raise bad_request("Only a version that is ready can take traffic.")
    _shift(connection, endpoint, traffic, history)


def remove_version(connection: Connection, endpoint_name: str, version_id: str) -> None:
    """Its share goes to the others that have traffic, or else to the newest that was meant to have some."""
    endpoint = locked(connection, endpoint_name)
    catalog.change_version(connection, version_id, removed_at=now_ms())
    if version_id in endpoint.settings.traffic:
        # One that was deployed at no traffic and never given any may have failed its gate.
        trusted = {
            key for split in (*endpoint.settings.traffic_history, endpoint.settings.traffic) for key in split
        }
        ready = (v for v in endpoint.versions if v.id != version_id and v.state is State.READY)
        others = [v.id for v in ready if v.spec.traffic or v.id in trusted]
        kept = {other: share for other, share in endpoint.settings.traffic.items() if other in others}
        _shift(connection, endpoint, scaled(kept, 100) or dict.fromkeys(others[-1:], 100))
    apply_plan(connection, endpoint_name)


def _pending(
    connection: Connection, endpoint_name: str, version_id: str
) -> tuple[Endpoint | None, Version | None]:
    endpoint = catalog.lock_endpoint(connection, endpoint_name)
    versions = endpoint.versions if endpoint else ()
    return endpoint, next((v for v in versions if v.id == version_id and v.state is State.PENDING), None)


def _remove(connection: Connection, version: Version) -> None:
    catalog.change_version(connection, version.id, removed_at=now_ms())


def _shift(
    connection: Connection, endpoint: Endpoint, traffic: Traffic, history: list[Traffic] | None = None
) -> None:
    before = endpoint.settings
    if history is None:
        is_news = before.traffic and before.traffic != traffic
        history = [*before.traffic_history, before.traffic] if is_news else before.traffic_history
    # A plan that is still waiting would undo this, so the later word stands.
    catalog.change_settings(
        connection, endpoint, traffic=traffic, traffic_history=history[-_HISTORY_LENGTH:], plan=None
    )
