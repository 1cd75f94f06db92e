"""Which rows belong to a turn, a person or an endpoint. Tables are found by the names of their columns.

| Column                 | Its row goes                                                |
| `turn_id`              | with that turn                                              |
| `source_turn_id`       | when that turn's person is erased, but not when it expires  |
| `requester`, `user_id` | when the person with that name, or that label, is erased    |
| `endpoint_id`          | when the endpoint is deleted with its logs                  |
| a foreign key          | with the row that it names                                  |

A row with both `turn_id` and `requester` says that the turn holds that person's words, whoever made the call.
A table that erasure would not reach in these ways must be in `NOT_ERASED`, or a test fails.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import Column, ColumnElement, Select, Table, and_, null, select

from roadstead.store.tables import metadata

Rows = tuple[Table, ColumnElement[bool]]

NOT_ERASED = {
    "the account and the audit log, which erasure says that it leaves": {
        *("principals", "tokens", "grants", "memberships", "disabled_users", "oidc_identities"),
        *("oauth_clients", "passes", "audit_log"),
    },
    "settings": {
        *("endpoints", "versions", "resources", "review_apps", "review_queues", "channel_bots", "forwards"),
        *("retentions", "datasets", "monitors"),
    },
    "derived from turns, and deleted with them by `blocks`": {
        "turn_blocks",
        "turn_signatures",
        "turn_tallies",
    },
    "digests of those who were erased": {"erasures"},
    "totals over many turns": {"evaluation_runs"},
    "ids, positions and counts": {"leases", "forward_retries", "recalls", "bundle_uses", "counters"},
}
# Columns that do what `requester` and `user_id` do, under names of their own.
_NAMES = {
    "assessments": "source_id",
    "review_chats": "reviewer",
    "review_guests": "name",
    "review_assignees": "name",
}
_LABELS = {"assessments": "source_label"}
# Columns that do what a foreign key does.
_PARTS = {
    "conversations.id": ["conversation_items.conversation_id"],
    "runs.turn_id": ["run_pieces.turn_id"],
    "review_queues.id": ["review_items.queue_id", "review_assignees.queue_id"],
}
_OUTLIVE_THEIR_ENDPOINT = {"versions", "forwards"}
# Only `blocks.delete_turns` may delete from these.
_LEFT_TO_BLOCKS = {"turns", "turn_bodies", "turn_tallies"}


@dataclass(frozen=True, slots=True)
class Person:
    """A principal's name, or a `user_id` label. With both, it is the label as that principal sent it."""

    name: str | None = None
    label: str | None = None

    def rows_in(self, table: Table) -> ColumnElement[bool] | None:
        columns = _person_columns(table)
        given = [pair for pair in zip(columns, (self.name, self.label), strict=True) if pair[1] is not None]
        found = [column == value for column, value in given if column is not None]
        return and_(*found) if found and len(found) == len(given) else None


@cache
def all_tables() -> list[Table]:
    # It brings Alembic, which a server that deletes nothing need not load.
    from roadstead.store.backup import schema

    return schema.all_tables()


def people_in(table: Table) -> Select[Any, Any] | None:
    """Each name and label, for a table that has either."""
    name, label = _person_columns(table)
    if name is None and label is None:
        return None
    return select(null() if name is None else name, null() if label is None else label).distinct()


def attributing_tables() -> list[Table]:
    """Those that say whose words a turn holds, as when an evaluation asks someone's question again."""
    return [table for table in all_tables() if "turn_id" in table.c and "requester" in table.c]


def of_turns(ids: Collection[str], column: str = "turn_id") -> Iterator[Rows]:
    for table in _deletable():
        if column in table.c:
            yield from with_parts(table, table.c[column].in_(ids))


def of_person(person: Person) -> Iterator[Rows]:
    for table in _deletable():
        if (which := person.rows_in(table)) is not None:
            yield from with_parts(table, which)


def of_endpoint(endpoint_id: str) -> Iterator[Rows]:
    for table in _deletable():
        if "endpoint_id" in table.c and table.name not in _OUTLIVE_THEIR_ENDPOINT:
            yield from with_parts(table, table.c.endpoint_id == endpoint_id)


def with_parts(table: Table, which: ColumnElement[bool]) -> Iterator[Rows]:
    """In the order to delete them in."""
    for key, part in _parts(table):
        yield from with_parts(part.table, part.in_(select(key).where(which)))
    yield table, which


def _person_columns(table: Table) -> tuple[Column[Any] | None, Column[Any] | None]:
    label = table.c.get(_LABELS.get(table.name, "user_id"))
    # An account's tables have a `user_id` too, which is no label.
    return table.c.get(
        _NAMES.get(table.name, "requester")
    ), None if label is None or label.foreign_keys else label


def _deletable() -> list[Table]:
    return [table for table in all_tables() if table.name not in _LEFT_TO_BLOCKS]


@cache
def _parts(table: Table) -> list[tuple[Column[Any], Column[Any]]]:
    found = [
        (key.column, key.parent)
        for other in all_tables()
        for key in other.foreign_keys
        if key.column.table is table and other is not table and key.ondelete != "SET NULL"
    ]
    for column in table.c:
        for part in _PARTS.get(f"{table.name}.{column.name}", ()):
            other_name, column_name = part.split(".")
            found.append((column, metadata.tables[other_name].c[column_name]))
    return found
