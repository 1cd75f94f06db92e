"""The search index and the charts' tallies, kept by block of turns."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, LargeBinary, PrimaryKeyConstraint, Text

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "turn_blocks",
        Column("block", BigInteger, nullable=False, autoincrement=False),
        Column("earliest", BigInteger),
        Column("latest", BigInteger),
        PrimaryKeyConstraint("block", name="pk_turn_blocks"),
    )
    op.create_table(
        "turn_signatures",
        Column("key", BigInteger().with_variant(Integer, "sqlite"), nullable=False, autoincrement=False),
        Column("bits", LargeBinary, nullable=False),
        PrimaryKeyConstraint("key", name="pk_turn_signatures"),
    )
    op.create_table(
        "turn_tallies",
        Column("block", BigInteger, nullable=False, autoincrement=False),
        Column("endpoint_id", Text, nullable=False),
        Column("version_id", Text, nullable=False),
        Column("origin", Text, nullable=False),
        Column("grain", Integer, nullable=False),
        Column("earliest", BigInteger, nullable=False),
        Column("latest", BigInteger, nullable=False),
        Column("entries", LargeBinary, nullable=False),
        PrimaryKeyConstraint("block", "endpoint_id", "version_id", "origin", "grain", name="pk_turn_tallies"),
    )
    op.create_index(
        "ix_turn_tallies_endpoint_id_grain_latest", "turn_tallies", ["endpoint_id", "grain", "latest"]
    )
