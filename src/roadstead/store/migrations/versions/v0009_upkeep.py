"""Retention, and what erasure and the collection of bundles must remember."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer, PrimaryKeyConstraint, Text, text

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    is_child = text("parent_id IS NOT NULL")
    op.create_index(
        "ix_turns_parent_id", "turns", ["parent_id"], sqlite_where=is_child, postgresql_where=is_child
    )
    op.create_table(
        "retentions",
        Column("endpoint_id", Text, nullable=False),
        Column("days", Integer, nullable=False),
        PrimaryKeyConstraint("endpoint_id", name="pk_retentions"),
    )
    op.create_table(
        "turn_causes",
        Column("turn_id", Text, nullable=False),
        Column("place", Integer, nullable=False, autoincrement=False),
        Column("requester", Text, nullable=False),
        Column("user_id", Text),
        PrimaryKeyConstraint("turn_id", "place", name="pk_turn_causes"),
    )
    op.create_table(
        "recalls",
        Column("forward_id", Text, nullable=False),
        Column("about_turn", Text, nullable=False),
        Column("assessment_id", Text, nullable=False),
        Column("due_at", BigInteger, nullable=False),
        Column("is_repeat", Boolean, nullable=False),
        PrimaryKeyConstraint("forward_id", "about_turn", "assessment_id", name="pk_recalls"),
    )
    op.create_table(
        "bundle_uses",
        Column("digest", Text, nullable=False),
        Column("used_at", BigInteger, nullable=False),
        Column("is_going", Boolean, nullable=False),
        PrimaryKeyConstraint("digest", name="pk_bundle_uses"),
    )
