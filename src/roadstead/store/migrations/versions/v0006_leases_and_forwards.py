"""Leases, forwards, and sequence numbers that are never given out twice."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Integer, PrimaryKeyConstraint, Text, UniqueConstraint, text

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "leases",
        Column("name", Text, nullable=False),
        Column("holder", Text, nullable=False),
        Column("expires_at", BigInteger, nullable=False),
        PrimaryKeyConstraint("name", name="pk_leases"),
    )
    op.create_table(
        "forwards",
        Column("id", Text, nullable=False),
        Column("name", Text, nullable=False),
        Column("kind", Text, nullable=False),
        Column("address", JSON, nullable=False),
        Column("endpoint_id", Text),
        Column("experiment", Text),
        Column("created_at", BigInteger, nullable=False),
        Column("begins_after", BigInteger, nullable=False),
        Column("turns_after", BigInteger, nullable=False),
        Column("assessments_after", BigInteger, nullable=False),
        Column("turns_sent", BigInteger, nullable=False),
        Column("assessments_sent", BigInteger, nullable=False),
        Column("last_error", Text),
        Column("last_error_at", BigInteger),
        PrimaryKeyConstraint("id", name="pk_forwards"),
        UniqueConstraint("name", name="uq_forwards_name"),
    )
    op.create_table(
        "forward_retries",
        Column("forward_id", Text, nullable=False),
        Column("feed", Text, nullable=False),
        Column("seq", BigInteger, nullable=False, autoincrement=False),
        Column("attempts", Integer, nullable=False),
        Column("due_at", BigInteger, nullable=False),
        PrimaryKeyConstraint("forward_id", "feed", "seq", name="pk_forward_retries"),
    )
    op.create_index(
        "ix_forward_retries_forward_id_feed_due_at", "forward_retries", ["forward_id", "feed", "due_at"]
    )
    if op.get_bind().dialect.name == "sqlite":
        _never_reuse_numbers("turns")
        _never_reuse_numbers("assessments")


def _never_reuse_numbers(table: str) -> None:
    """Once the newest rows are erased, SQLite would number new ones behind the back of whoever reads on."""
    definitions = text(
        "SELECT sql FROM sqlite_master WHERE tbl_name = :table AND sql > '' ORDER BY type DESC"
    )
    create, *indexes = op.get_bind().scalars(definitions, {"table": table}).all()
    # Not by renaming, which the endpoints' views would follow.
    op.execute(f"CREATE TABLE set_aside AS SELECT * FROM {table}")
    op.execute(f"DROP TABLE {table}")
    op.execute(create.replace("PRIMARY KEY (seq)", "PRIMARY KEY (seq AUTOINCREMENT)"))
    op.execute(f"INSERT INTO {table} SELECT * FROM set_aside")
    op.execute("DROP TABLE set_aside")
    for index in indexes:
        op.execute(index)
