"""Where traces are forwarded to, and how far each has come."""

from sqlalchemy import JSON, BigInteger, Column, Index, Integer, Table, Text

from roadstead.store.tables import metadata

forwards = Table(
    "forwards",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    # The address and the headers are sealed.
    Column("address", JSON, nullable=False),
    # NULL for all endpoints.
    Column("endpoint_id", Text),
    Column("experiment", Text),
    Column("created_at", BigInteger, nullable=False),
    # Turns up to this `seq` are older than the forward, and stay here.
    Column("begins_after", BigInteger, nullable=False),
    # Every row up to this `seq` has been sent, or is in `forward_retries`.
    Column("turns_after", BigInteger, nullable=False),
    Column("assessments_after", BigInteger, nullable=False),
    Column("turns_sent", BigInteger, nullable=False),
    Column("assessments_sent", BigInteger, nullable=False),
    Column("last_error", Text),
    Column("last_error_at", BigInteger),
)

# Rows that the other side rejected. They wait here, out of the way of the rest.
forward_retries = Table(
    "forward_retries",
    metadata,
    Column("forward_id", Text, primary_key=True),
    Column("feed", Text, primary_key=True),
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("attempts", Integer, nullable=False),
    Column("due_at", BigInteger, nullable=False),
    Index(None, "forward_id", "feed", "due_at"),
)
