"""Groups, sessions, OAuth clients, OIDC identities and the audit log."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _principal(table: str, column: str) -> tuple[sa.Column[str], sa.ForeignKeyConstraint]:
    return (
        sa.Column(column, sa.Text, nullable=False),
        sa.ForeignKeyConstraint([column], ["principals.id"], name=f"fk_{table}_{column}"),
    )


def upgrade() -> None:
    _users()
    _credentials()
    op.create_table(
        "audit_log",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("target", sa.Text, nullable=False),
        sa.Column("details", sa.JSON, nullable=False),
        sa.Column("request", sa.Text),
        sa.Column("request_id", sa.Text),
        sa.PrimaryKeyConstraint("seq", name="pk_audit_log"),
    )


def _users() -> None:
    op.create_table(
        "memberships",
        *_principal("memberships", "user_id"),
        *_principal("memberships", "group_id"),
        sa.Column("is_claimed", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("user_id", "group_id", name="pk_memberships"),
    )
    op.create_table(
        "disabled_users",
        *_principal("disabled_users", "user_id"),
        sa.PrimaryKeyConstraint("user_id", name="pk_disabled_users"),
    )
    op.create_table(
        "oidc_identities",
        *_principal("oidc_identities", "user_id"),
        sa.Column("issuer", sa.Text),
        sa.Column("subject", sa.Text),
        sa.Column("claimed_at", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("user_id", name="pk_oidc_identities"),
        sa.UniqueConstraint("issuer", "subject", name="uq_oidc_identities_issuer"),
    )


def _credentials() -> None:
    op.create_table(
        "oauth_clients",
        sa.Column("id", sa.Text, nullable=False),
        *_principal("oauth_clients", "user_id"),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("comment", sa.Text, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_oauth_clients"),
    )
    op.create_table(
        "passes",
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        *_principal("passes", "user_id"),
        sa.Column("token_id", sa.Text),
        sa.Column("client_id", sa.Text),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_passes"),
    )
    op.create_index("ix_passes_expires_at", "passes", ["expires_at"])
