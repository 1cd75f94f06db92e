"""Conversations, runs that outlive a connection, and shared counters."""

from alembic import op
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Integer,
    PrimaryKeyConstraint,
    Text,
    UniqueConstraint,
    text,
)

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("turns", Column("previous_id", Text))
    is_continued = text("previous_id IS NOT NULL")
    op.create_index(
        "ix_turns_previous_id",
        "turns",
        ["previous_id"],
        sqlite_where=is_continued,
        postgresql_where=is_continued,
    )
    op.create_table(
        "counters",
        Column("name", Text, nullable=False),
        Column("ends_at", BigInteger, nullable=False),
        Column("count", BigInteger, nullable=False),
        PrimaryKeyConstraint("name", name="pk_counters"),
    )
    op.create_table(
        "conversations",
        Column("id", Text, nullable=False),
        Column("requester", Text, nullable=False),
        Column("kind", Text, nullable=False),
        Column("labels", JSON, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        PrimaryKeyConstraint("id", name="pk_conversations"),
    )
    op.create_table(
        "conversation_items",
        Column("seq", BigInteger().with_variant(Integer, "sqlite"), nullable=False),
        Column("conversation_id", Text, nullable=False),
        Column("turn_id", Text),
        Column("item_id", Text, nullable=False),
        Column("item", Text, nullable=False),
        PrimaryKeyConstraint("seq", name="pk_conversation_items"),
    )
    op.create_index("ix_conversation_items_turn_id", "conversation_items", ["turn_id"])
    op.create_index(
        "ix_conversation_items_conversation_id_seq", "conversation_items", ["conversation_id", "seq"]
    )
    op.create_table(
        "deleted_responses",
        Column("turn_id", Text, nullable=False),
        PrimaryKeyConstraint("turn_id", name="pk_deleted_responses"),
    )
    op.create_table(
        "runs",
        Column("turn_id", Text, nullable=False),
        Column("endpoint_id", Text, nullable=False),
        Column("requester", Text, nullable=False),
        Column("key", Text),
        Column("fingerprint", Text),
        Column("dialect", Text, nullable=False),
        Column("state", Text, nullable=False),
        Column("seen_at", BigInteger, nullable=False),
        Column("status_code", Integer),
        Column("headers", JSON),
        Column("is_cut", Boolean, nullable=False),
        Column("row_if_lost", Text),
        PrimaryKeyConstraint("turn_id", name="pk_runs"),
        UniqueConstraint("key", name="uq_runs_key"),
    )
    op.create_index("ix_runs_state_seen_at", "runs", ["state", "seen_at"])
    op.create_table(
        "run_pieces",
        Column("turn_id", Text, nullable=False),
        Column("number", Integer, autoincrement=False, nullable=False),
        Column("data", Text, nullable=False),
        PrimaryKeyConstraint("turn_id", "number", name="pk_run_pieces"),
    )
