"""Bots for Teams, and the messages that they have taken."""

from sqlalchemy import JSON, BigInteger, Column, Index, Integer, Table, Text, UniqueConstraint

from roadstead.store.tables import metadata

# By the endpoint's id, so that a new endpoint with a deleted one's name is not open to its tenant.
channel_bots = Table(
    "channel_bots",
    metadata,
    Column("endpoint_id", Text, primary_key=True),
    Column("app_id", Text, nullable=False),
    Column("tenant", Text, nullable=False),
    Column("sealed_secret", Text, nullable=False),
    Column("channels", JSON, nullable=False),
    Column("custom_inputs", JSON),
)

# Ids only. What was said is in the turn, if the message led to one.
channel_messages = Table(
    "channel_messages",
    metadata,
    Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("endpoint_id", Text, nullable=False),
    # A digest of the channel and of its id for the chat.
    Column("chat", Text, nullable=False),
    Column("activity_id", Text, nullable=False),
    Column("conversation_id", Text, nullable=False),
    Column("turn_id", Text, nullable=False, index=True),
    # The channel's id for the answer, which is what a thumb names.
    Column("reply_id", Text),
    UniqueConstraint("endpoint_id", "chat", "activity_id"),
    Index(None, "chat", "seq"),
)
