"""Resources, what a version may use of them, and the link from a turn to the one that made it."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, PrimaryKeyConstraint, Text, UniqueConstraint

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "resources",
        Column("id", Text, nullable=False),
        Column("resource_type", Text, nullable=False),
        Column("name", Text, nullable=False),
        Column("settings", JSON, nullable=False),
        Column("creator", Text, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        PrimaryKeyConstraint("id", name="pk_resources"),
        UniqueConstraint("resource_type", "name", name="uq_resources_resource_type"),
    )
    op.add_column("versions", Column("access", JSON))
    op.add_column("turns", Column("parent_id", Text))
