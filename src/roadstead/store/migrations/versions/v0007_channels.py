"""Bots for Teams, and the messages that they have taken."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Integer, PrimaryKeyConstraint, Text, UniqueConstraint

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "channel_bots",
        Column("endpoint_id", Text, nullable=False),
        Column("app_id", Text, nullable=False),
        Column("tenant", Text, nullable=False),
        Column("sealed_secret", Text, nullable=False),
        Column("channels", JSON, nullable=False),
        Column("custom_inputs", JSON),
        PrimaryKeyConstraint("endpoint_id", name="pk_channel_bots"),
    )
    op.create_table(
        "channel_messages",
        Column("seq", BigInteger().with_variant(Integer, "sqlite"), nullable=False),
        Column("endpoint_id", Text, nullable=False),
        Column("chat", Text, nullable=False),
        Column("activity_id", Text, nullable=False),
        Column("conversation_id", Text, nullable=False),
        Column("turn_id", Text, nullable=False),
        Column("reply_id", Text),
        PrimaryKeyConstraint("seq", name="pk_channel_messages"),
        UniqueConstraint("endpoint_id", "chat", "activity_id", name="uq_channel_messages_endpoint_id"),
    )
    op.create_index("ix_channel_messages_chat_seq", "channel_messages", ["chat", "seq"])
    op.create_index("ix_channel_messages_turn_id", "channel_messages", ["turn_id"])
