"""Who has been erased, so that neither a turn that was under way nor a restore brings them back."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, select, text, update

from roadstead.core.ids import now_ms
from roadstead.store import whereabouts
from roadstead.store.tables import endpoints, turns
from roadstead.store.upkeep_tables import erasures
from roadstead.store.whereabouts import Person

_NOTE = text(
    "INSERT INTO erasures (name_digest, label_digest, erased_at, is_watched)"
    " VALUES (:name, :label, :erased_at, true) ON CONFLICT (name_digest, label_digest)"
    " DO UPDATE SET erased_at = excluded.erased_at, is_watched = true"
)


class Digests(NamedTuple):
    """A label may be an e-mail address, which nothing may keep."""

    name: str
    label: str

    @classmethod
    def of(cls, person: Person) -> "Digests":
        return cls(
            *(
                hashlib.sha256(part.encode()).hexdigest() if part else ""
                for part in (person.name, person.label)
            )
        )


def note(digests: Digests, connection: Connection, erased_at: int | None = None) -> None:
    connection.execute(_NOTE, {**digests._asdict(), "erased_at": erased_at or now_ms()})


def times(connection: Connection, **equal: bool) -> dict[Digests, int]:
    rows = connection.execute(select(erasures).filter_by(**equal))
    return {Digests(row.name_digest, row.label_digest): row.erased_at for row in rows}


def late_turns(watched: dict[Digests, int], longest_ms: int, connection: Connection) -> list[str]:
    """Those that began before their person's erasure, and were stored after it."""
    began = turns.c.started_at.between(min(watched.values()) - longest_ms, max(watched.values()))
    # The endpoints are named for the sake of their index.
    recent = turns.c.endpoint_id.in_(select(endpoints.c.id)) & began
    late: list[str] = []
    for name, label in connection.execute(
        select(*turns.c["requester", "user_id"]).where(recent).distinct()
    ).all():
        if erased_at := max(watched.get(Digests.of(person), 0) for person in _readings(name, label)):
            theirs = select(turns.c.id).filter_by(requester=name, user_id=label)
            late += connection.scalars(theirs.where(recent, turns.c.started_at <= erased_at))
    return late


def stop_watching(before: int, connection: Connection) -> None:
    connection.execute(update(erasures).where(erasures.c.erased_at < before).values(is_watched=False))


def still_stored(wanted: Iterable[Digests], connection: Connection) -> set[Person]:
    """The people with these digests, of those that any table names."""
    digests = set(wanted)
    found: set[Person] = set()
    for query in map(whereabouts.people_in, whereabouts.all_tables() if digests else ()):
        for name, label in () if query is None else connection.execute(query):
            found.update(person for person in _readings(name, label) if Digests.of(person) in digests)
    return found


def _readings(name: str | None, label: str | None) -> set[Person]:
    """Every way in which an erasure can have named a row's person."""
    return {Person(name=name), Person(label=label), Person(name, label)}
