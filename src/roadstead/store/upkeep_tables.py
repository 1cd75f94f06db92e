"""Retention, and what erasure and the collection of bundles must remember."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table, Text, text

from roadstead.store.tables import metadata, turns

_IS_CHILD = text("parent_id IS NOT NULL")
Index("ix_turns_parent_id", turns.c.parent_id, sqlite_where=_IS_CHILD, postgresql_where=_IS_CHILD)

# An endpoint without a row keeps everything.
retentions = Table(
    "retentions",
    metadata,
    Column("endpoint_id", Text, primary_key=True),
    Column("days", Integer, nullable=False),
)

# Whose turns led to one that has outlived its parent, so that erasure still finds it.
turn_causes = Table(
    "turn_causes",
    metadata,
    Column("turn_id", Text, primary_key=True),
    Column("place", Integer, primary_key=True, autoincrement=False),
    Column("requester", Text, nullable=False),
    Column("user_id", Text),
)

# Who has been erased, as the SHA-256 of a name, a label or both. The one that was not given is the empty string.
erasures = Table(
    "erasures",
    metadata,
    Column("name_digest", Text, primary_key=True),
    Column("label_digest", Text, primary_key=True),
    Column("erased_at", BigInteger, nullable=False),
    # While a turn that was under way then may still be stored.
    Column("is_watched", Boolean, nullable=False),
)

# Copies on an MLflow server that are to be deleted there.
recalls = Table(
    "recalls",
    metadata,
    Column("forward_id", Text, primary_key=True),
    # Not named `turn_id`, since the row must outlive the turn.
    Column("about_turn", Text, primary_key=True),
    # The empty string for the whole trace.
    Column("assessment_id", Text, primary_key=True),
    Column("due_at", BigInteger, nullable=False),
    Column("is_repeat", Boolean, nullable=False),
)

# Only these bundles are ever collected, so that those of another installation in the same storage are safe.
bundle_uses = Table(
    "bundle_uses",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("used_at", BigInteger, nullable=False),
    Column("is_going", Boolean, nullable=False),
)
