"""Assessments, and what the review app keeps: links, guests, conversations and queues."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Index, Integer, Table, Text

from roadstead.store.tables import metadata

# An edit adds a row with the same `id`. At most one row of an `id` is current, and none once it is withdrawn.
assessments = Table(
    "assessments",
    metadata,
    Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("id", Text, nullable=False),
    Column("is_current", Boolean, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("turn_id", Text, nullable=False, index=True),
    # Copied from the turn, so that lists and charts need no join.
    Column("endpoint_id", Text, nullable=False),
    Column("version_id", Text),
    Column("turn_started_at", BigInteger, nullable=False),
    # "positive" or "negative" where this is a rating of the whole answer, by whichever route it came.
    Column("rating", Text),
    Column("source_type", Text, nullable=False),
    Column("source_id", Text, nullable=False),
    Column("source_label", Text),
    Column("name", Text, nullable=False),
    Column("is_expectation", Boolean, nullable=False),
    Column("value", JSON, nullable=False),
    Column("comment", Text),
    Column("reasons", JSON, nullable=False),
    Column("corrected_answer", Text),
    Column("position", Integer),
    Column("step_id", Text),
    Column("queue_id", Text, index=True),
    Column("error", Text),
    Column("metadata", JSON, nullable=False),
    Index(
        "ix_assessments_ratings",
        *("endpoint_id", "is_current", "rating", "turn_started_at", "version_id", "turn_id"),
    ),
)

# The link's columns are NULL while it is revoked.
review_apps = Table(
    "review_apps",
    metadata,
    Column("endpoint_id", Text, primary_key=True),
    Column("link_digest", Text),
    Column("link_sealed", Text),
    Column("link_expires_at", BigInteger),
    Column("instructions", Text, nullable=False),
    Column("custom_inputs", JSON),
)

review_guests = Table(
    "review_guests",
    metadata,
    Column("name", Text, primary_key=True),
    Column("endpoint_id", Text, nullable=False, index=True),
    Column("digest", Text, nullable=False, unique=True),
    # The link that they came by. They have access for as long as it works.
    Column("link_digest", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
)

# The turns of the review app's conversations. Each reviewer chooses the ids of their own.
review_chats = Table(
    "review_chats",
    metadata,
    Column("turn_id", Text, primary_key=True),
    Column("conversation_id", Text, nullable=False),
    Column("endpoint_id", Text, nullable=False),
    Column("reviewer", Text, nullable=False),
    Index("ix_review_chats_owner", "endpoint_id", "reviewer", "conversation_id"),
)

review_queues = Table(
    "review_queues",
    metadata,
    Column("id", Text, primary_key=True),
    Column("endpoint_id", Text, nullable=False, index=True),
    Column("name", Text, nullable=False),
    Column("instructions", Text, nullable=False),
    Column("questions", JSON, nullable=False),
    # Of no use without the link's secret.
    Column("invitation", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
)

review_items = Table(
    "review_items",
    metadata,
    Column("queue_id", Text, primary_key=True),
    Column("turn_id", Text, primary_key=True, index=True),
    Column("place", Integer, nullable=False),
)

# The name of a user, a group or a guest.
review_assignees = Table(
    "review_assignees",
    metadata,
    Column("queue_id", Text, primary_key=True),
    Column("name", Text, primary_key=True),
)
