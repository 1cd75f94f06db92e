"""Assessments, and the review app's links, guests, conversations and queues."""

from typing import Any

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
)

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    _assessments()
    _apps()
    _queues()


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]


def _assessments() -> None:
    op.create_table(
        "assessments",
        *_required(BigInteger().with_variant(Integer, "sqlite"), "seq"),
        *_required(Text, "id", "turn_id", "endpoint_id", "source_type", "source_id", "name"),
        *_required(Boolean, "is_current", "is_expectation"),
        *_required(BigInteger, "created_at", "turn_started_at"),
        *_optional(Integer, "position"),
        *_optional(Text, "version_id", "rating", "source_label", "step_id", "queue_id"),
        *_required(JSON, "value", "reasons", "metadata"),
        *_optional(Text, "comment", "corrected_answer", "error"),
        PrimaryKeyConstraint("seq", name="pk_assessments"),
    )
    op.create_index("ix_assessments_turn_id", "assessments", ["turn_id"])
    op.create_index("ix_assessments_queue_id", "assessments", ["queue_id"])
    op.create_index(
        "ix_assessments_ratings",
        "assessments",
        ["endpoint_id", "is_current", "rating", "turn_started_at", "version_id", "turn_id"],
    )


def _apps() -> None:
    op.create_table(
        "review_apps",
        *_required(Text, "endpoint_id", "instructions"),
        *_optional(Text, "link_digest", "link_sealed"),
        *_optional(BigInteger, "link_expires_at"),
        *_optional(JSON, "custom_inputs"),
        PrimaryKeyConstraint("endpoint_id", name="pk_review_apps"),
    )
    op.create_table(
        "review_guests",
        *_required(Text, "name", "endpoint_id", "digest", "link_digest"),
        *_required(BigInteger, "created_at"),
        PrimaryKeyConstraint("name", name="pk_review_guests"),
        UniqueConstraint("digest", name="uq_review_guests_digest"),
    )
    op.create_index("ix_review_guests_endpoint_id", "review_guests", ["endpoint_id"])
    op.create_table(
        "review_chats",
        *_required(Text, "turn_id", "conversation_id", "endpoint_id", "reviewer"),
        PrimaryKeyConstraint("turn_id", name="pk_review_chats"),
    )
    op.create_index("ix_review_chats_owner", "review_chats", ["endpoint_id", "reviewer", "conversation_id"])


def _queues() -> None:
    op.create_table(
        "review_queues",
        *_required(Text, "id", "endpoint_id", "name", "instructions", "invitation"),
        *_required(JSON, "questions"),
        *_required(BigInteger, "created_at"),
        PrimaryKeyConstraint("id", name="pk_review_queues"),
    )
    op.create_index("ix_review_queues_endpoint_id", "review_queues", ["endpoint_id"])
    op.create_table(
        "review_items",
        *_required(Text, "queue_id", "turn_id"),
        *_required(Integer, "place"),
        PrimaryKeyConstraint("queue_id", "turn_id", name="pk_review_items"),
    )
    op.create_index("ix_review_items_turn_id", "review_items", ["turn_id"])
    op.create_table(
        "review_assignees",
        *_required(Text, "queue_id", "name"),
        PrimaryKeyConstraint("queue_id", "name", name="pk_review_assignees"),
    )
