"""What each token and client was made with, and who has been erased."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, PrimaryKeyConstraint, Text

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("tokens", Column("made_with", Text))
    op.add_column("oauth_clients", Column("revoked_at", BigInteger))
    op.add_column("oauth_clients", Column("made_with", Text))
    op.create_table(
        "erasures",
        Column("name_digest", Text, nullable=False),
        Column("label_digest", Text, nullable=False),
        Column("erased_at", BigInteger, nullable=False),
        Column("is_watched", Boolean, nullable=False),
        PrimaryKeyConstraint("name_digest", "label_digest", name="pk_erasures"),
    )
