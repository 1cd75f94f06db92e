"""Which node does a piece of work that only one may do at a time."""

from sqlalchemy import BigInteger, Column, Table, Text

from roadstead.store.tables import metadata

leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    Column("holder", Text, nullable=False),
    # By the database's clock, since those of two nodes may differ.
    Column("expires_at", BigInteger, nullable=False),
)
