"""The changes that a version goes through. Each runs in one transaction."""

from sqlalchemy import Connection

from roadstead.core.ids import now_ms
from roadstead.core.specs import VersionSpec, checked_name
from roadstead.serving.traffic import with_share
from roadstead.store import catalog
from roadstead.store.catalog import Endpoint, State, Traffic, Version

_HISTORY_LENGTH = 50


def serve_in_place(name: str, spec: VersionSpec, creator: str, connection: Connection) -> Version:
    """A restart with the same files continues the same version, once it has loaded again."""
    checked_name(name, "an endpoint")
    endpoint = catalog.lock_endpoint(connection, name) or catalog.add_endpoint(connection, name, creator)
    for version in endpoint.versions:
        if version.spec == spec:
            catalog.change_version(connection, version.id, state=State.PENDING, message="")
            return version
    return catalog.add_version(connection, endpoint, spec, creator)


def accept(endpoint_name: str, version_id: str, style: str, connection: Connection) -> None:
    endpoint = catalog.lock_endpoint(connection, endpoint_name)
    version = next((v for v in (endpoint.versions if endpoint else ()) if v.id == version_id), None)
    if endpoint is None or version is None or version.state is not State.PENDING:
        return
    catalog.change_version(connection, version_id, state=State.READY, style=style)
    if version.spec.path is not None:
        # Their files have been edited since, so there is nothing of them to return to.
        for earlier in endpoint.versions:
            if earlier.spec.path is not None and earlier is not version:
                catalog.change_version(connection, earlier.id, removed_at=now_ms())
    shift_traffic(
        connection, endpoint, with_share(endpoint.settings.traffic, version_id, version.spec.traffic)
    )


def reject(version_id: str, message: str, connection: Connection) -> None:
    catalog.change_version(connection, version_id, state=State.FAILED, message=message.replace("\0", ""))


def shift_traffic(connection: Connection, endpoint: Endpoint, traffic: Traffic) -> None:
    before = endpoint.settings
    if traffic != before.traffic:
        history = [*before.traffic_history, before.traffic] if before.traffic else before.traffic_history
        catalog.change_settings(
            connection, endpoint, traffic=traffic, traffic_history=history[-_HISTORY_LENGTH:]
        )
