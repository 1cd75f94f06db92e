"""Conversations, and turns that go on without their caller. A plain response needs no more than its row."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Index, Integer, Table, Text

from roadstead.store.tables import metadata

conversations = Table(
    "conversations",
    metadata,
    Column("id", Text, primary_key=True),
    # Its owner, and the kind of principal that they were.
    Column("requester", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("labels", JSON, nullable=False),
    Column("created_at", BigInteger, nullable=False),
)

conversation_items = Table(
    "conversation_items",
    metadata,
    Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("conversation_id", Text, nullable=False),
    # The turn that added it, unless the owner did.
    Column("turn_id", Text, index=True),
    # As JSON, in which any id can be stored.
    Column("item_id", Text, nullable=False),
    Column("item", Text, nullable=False),
    Index(None, "conversation_id", "seq"),
)

deleted_responses = Table("deleted_responses", metadata, Column("turn_id", Text, primary_key=True))

runs = Table(
    "runs",
    metadata,
    Column("turn_id", Text, primary_key=True),
    Column("endpoint_id", Text, nullable=False),
    Column("requester", Text, nullable=False),
    # Digests of the caller with their Idempotency-Key, and of what they asked.
    Column("key", Text, unique=True),
    Column("fingerprint", Text),
    Column("dialect", Text, nullable=False),
    Column("state", Text, nullable=False),
    # While it is open: its node's last sign of life. Then: when it closed.
    Column("seen_at", BigInteger, nullable=False),
    Column("status_code", Integer),
    Column("headers", JSON),
    Column("is_cut", Boolean, nullable=False),
    # The turn's row, should its node die.
    Column("row_if_lost", Text),
    Index(None, "state", "seen_at"),
)

# The bytes of a run's HTTP answer, as they were written.
run_pieces = Table(
    "run_pieces",
    metadata,
    Column("turn_id", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("data", Text, nullable=False),
)
