"""Endpoints and their versions: the state that every node tries to reach."""

from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, ConfigDict
from sqlalchemy import Connection, case, delete, func, insert, select, update

from roadstead.core.access import Access
from roadstead.core.errors import not_found
from roadstead.core.gateway import Gateway
from roadstead.core.ids import new_id, now_ms
from roadstead.core.levels import ResourceType
from roadstead.core.specs import VersionSpec
from roadstead.store import views
from roadstead.store.tables import endpoints, grants, versions

Traffic = dict[str, int]


class State(StrEnum):
    PENDING = "pending"
    READY = "ready"
    FAILED = "failed"


class EndpointSettings(BaseModel):
    model_config = ConfigDict(frozen=True)

    # Percentages by version id; the history is what a rollback returns to, oldest first.
    traffic: Traffic = {}
    traffic_history: list[Traffic] = []
    # The versions that it is to have, and their shares, once all of them are ready.
    plan: Traffic | None = None
    tags: dict[str, str] = {}
    gateway: Gateway | None = None


@dataclass(frozen=True, slots=True)
class Version:
    id: str
    endpoint_id: str
    number: int
    name: str
    spec: VersionSpec
    state: State
    message: str
    style: str | None
    creator: str
    created_at: int
    # Known once it has loaded.
    access: Access | None = None


@dataclass(frozen=True, slots=True)
class Endpoint:
    id: str
    name: str
    table_prefix: str
    settings: EndpointSettings
    creator: str
    created_at: int
    updated_at: int
    versions: tuple[Version, ...]

    @property
    def resource_type(self) -> ResourceType:
        return ResourceType.ENDPOINT

    def version(self, name: str) -> Version:
        """By its name, or else by its number."""
        named = [v for v in self.versions if v.name == name] or [
            v for v in self.versions if str(v.number) == name
        ]
        if not named:
            known = ", ".join(version.name for version in self.versions) or "none"
            raise not_found(f"The endpoint {self.name} has no version {name[:80]!r}. Its versions: {known}.")
        return max(named, key=lambda version: (version.state is State.READY, version.number))

    def share(self, version: Version) -> int:
        return self.settings.traffic.get(version.id, 0)

    @property
    def is_model(self) -> bool:
        return bool(self.versions) and self.versions[0].spec.upstream is not None

    @property
    def is_ready(self) -> bool:
        return any(self.share(version) and version.state is State.READY for version in self.versions)

    @property
    def main_version(self) -> Version | None:
        """The one with the most traffic."""
        return max(filter(self.share, self.versions), key=self.share, default=None)


def load_endpoints(connection: Connection, *conditions: Any) -> list[Endpoint]:
    live = [endpoints.c.live_name.is_not(None), *conditions]
    found: defaultdict[str, list[Version]] = defaultdict(list)
    query = select(versions).join(endpoints).where(versions.c.removed_at.is_(None), *live)
    for row in connection.execute(query.order_by(versions.c.number)).mappings():
        fields = {key: row[key] for key in Version.__annotations__}
        fields.update(spec=VersionSpec(**row["spec"]), state=State(row["state"]))
        fields["access"] = row["access"] and Access(**row["access"])
        found[row["endpoint_id"]].append(Version(**fields))
    loaded = []
    for row in connection.execute(select(endpoints).where(*live).order_by(endpoints.c.name)).mappings():
        fields = {key: row[key] for key in Endpoint.__annotations__ if key != "versions"}
        fields.update(settings=EndpointSettings(**row["settings"]), versions=tuple(found[row["id"]]))
        loaded.append(Endpoint(**fields))
    return loaded


def stamp(connection: Connection) -> object:
    """Differs after any change to the catalog, and costs little to read."""
    return connection.execute(
        select(func.count(endpoints.c.live_name), func.sum(endpoints.c.updated_at))
    ).one()


def lock_endpoint(connection: Connection, name: str) -> Endpoint | None:
    """The endpoint, which no other transaction can change until this one ends."""
    named = endpoints.c.live_name == name
    # It always grows, whatever the nodes' clocks say, so that `stamp` changes.
    later = case((endpoints.c.updated_at < now_ms(), now_ms()), else_=endpoints.c.updated_at + 1)
    connection.execute(update(endpoints).where(named).values(updated_at=later))
    return next(iter(load_endpoints(connection, named)), None)


def add_endpoint(connection: Connection, name: str, creator: str) -> Endpoint:
    now, prefix = now_ms(), views.choose_prefix(connection, name)
    endpoint = Endpoint(new_id().replace("-", ""), name, prefix, EndpointSettings(), creator, now, now, ())
    connection.execute(
        insert(endpoints).values(
            id=endpoint.id,
            name=name,
            live_name=name,
            table_prefix=prefix,
            settings={},
            creator=creator,
            created_at=now,
            updated_at=now,
        )
    )
    views.create_views(connection, endpoint.id, prefix)
    return endpoint


def change_settings(connection: Connection, endpoint: Endpoint, **changes: Any) -> None:
    this = endpoints.c.id == endpoint.id
    settings = connection.execute(select(endpoints.c.settings).where(this)).scalar_one()
    connection.execute(update(endpoints).where(this).values(settings={**settings, **changes}))


def remove_endpoint(connection: Connection, endpoint: Endpoint) -> None:
    """Its turns and views stay. Its grants and its versions' secrets go."""
    connection.execute(update(endpoints).where(endpoints.c.id == endpoint.id).values(live_name=None))
    connection.execute(delete(grants).where(grants.c.resource_id == endpoint.id))
    its_versions = update(versions).where(versions.c.endpoint_id == endpoint.id)
    connection.execute(
        its_versions.values(spec={}, removed_at=func.coalesce(versions.c.removed_at, now_ms()))
    )


def all_version_ids(endpoint: Endpoint, connection: Connection) -> list[str]:
    return list(connection.scalars(select(versions.c.id).where(versions.c.endpoint_id == endpoint.id)))


def add_version(
    connection: Connection, endpoint: Endpoint, spec: VersionSpec, creator: str, name: str | None = None
) -> Version:
    latest = connection.scalar(
        select(func.max(versions.c.number)).where(versions.c.endpoint_id == endpoint.id)
    )
    number = (latest or 0) + 1
    version = Version(
        new_id(), endpoint.id, number, name or f"v{number}", spec, State.PENDING, "", None, creator, now_ms()
    )
    fields = {key: getattr(version, key) for key in Version.__annotations__}
    connection.execute(insert(versions).values({**fields, "spec": spec.model_dump(exclude_defaults=True)}))
    return version


def change_version(connection: Connection, version_id: str, **changes: Any) -> None:
    connection.execute(update(versions).where(versions.c.id == version_id).values(**changes))
