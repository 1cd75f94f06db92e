"""Principals, endpoints and turns."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Integer, Text
from sqlalchemy import ForeignKeyConstraint as References
from sqlalchemy import PrimaryKeyConstraint as Key
from sqlalchemy import UniqueConstraint as Unique

revision = "0001"
down_revision = None


def upgrade() -> None:
    _create_principals()
    _create_endpoints()
    _create_turns()
    _create_refusals()


def _create_principals() -> None:
    op.create_table(
        "principals",
        Column("id", Text, nullable=False),
        Column("name", Text, nullable=False),
        Column("kind", Text, nullable=False),
        Column("is_admin", Boolean, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Key("id", name="pk_principals"),
        Unique("name", name="uq_principals_name"),
    )
    op.create_table(
        "tokens",
        Column("id", Text, nullable=False),
        Column("principal_id", Text, nullable=False),
        Column("digest", Text, nullable=False),
        Column("comment", Text, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Column("expires_at", BigInteger),
        Column("revoked_at", BigInteger),
        Key("id", name="pk_tokens"),
        Unique("digest", name="uq_tokens_digest"),
        References(["principal_id"], ["principals.id"], name="fk_tokens_principal_id"),
    )
    op.create_index("ix_tokens_principal_id", "tokens", ["principal_id"])
    op.create_table(
        "grants",
        Column("resource_type", Text, nullable=False),
        Column("resource_id", Text, nullable=False),
        Column("principal_id", Text, nullable=False),
        Column("level", Text, nullable=False),
        Key("resource_type", "resource_id", "principal_id", name="pk_grants"),
        References(["principal_id"], ["principals.id"], name="fk_grants_principal_id"),
    )


def _create_endpoints() -> None:
    op.create_table(
        "endpoints",
        Column("id", Text, nullable=False),
        Column("name", Text, nullable=False),
        Column("live_name", Text),
        Column("table_prefix", Text, nullable=False),
        Column("settings", JSON, nullable=False),
        Column("creator", Text, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Column("updated_at", BigInteger, nullable=False),
        Key("id", name="pk_endpoints"),
        Unique("live_name", name="uq_endpoints_live_name"),
        Unique("table_prefix", name="uq_endpoints_table_prefix"),
    )
    op.create_table(
        "versions",
        Column("id", Text, nullable=False),
        Column("endpoint_id", Text, nullable=False),
        Column("number", Integer, nullable=False),
        Column("name", Text, nullable=False),
        Column("spec", JSON, nullable=False),
        Column("state", Text, nullable=False),
        Column("message", Text, nullable=False),
        Column("style", Text),
        Column("creator", Text, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Column("removed_at", BigInteger),
        Key("id", name="pk_versions"),
        References(["endpoint_id"], ["endpoints.id"], name="fk_versions_endpoint_id"),
    )
    op.create_index("ix_versions_endpoint_id", "versions", ["endpoint_id"])


def _create_turns() -> None:
    op.create_table(
        "turns",
        Column("seq", BigInteger().with_variant(Integer, "sqlite"), nullable=False),
        Column("id", Text, nullable=False),
        Column("endpoint_id", Text, nullable=False),
        Column("version_id", Text),
        Column("requester", Text, nullable=False),
        Column("client_request_id", Text),
        Column("conversation_id", Text),
        Column("user_id", Text),
        Column("origin", Text, nullable=False),
        Column("format", Text),
        Column("streamed", Boolean, nullable=False),
        Column("started_at", BigInteger, nullable=False),
        Column("duration_ms", Integer, nullable=False),
        Column("first_token_ms", Integer),
        Column("status_code", Integer, nullable=False),
        Column("error_code", Text),
        Column("input_tokens", BigInteger),
        Column("output_tokens", BigInteger),
        Column("flags", Text),
        Key("seq", name="pk_turns"),
        Unique("id", name="uq_turns_id"),
    )
    op.create_index("ix_turns_endpoint_id_started_at", "turns", ["endpoint_id", "started_at"])
    op.create_table(
        "turn_bodies",
        Column("turn_id", Text, nullable=False),
        Column("question", Text),
        Column("answer", Text),
        Column("error", Text),
        Column("request", Text, nullable=False),
        Column("response", Text, nullable=False),
        Column("trace", Text),
        Key("turn_id", name="pk_turn_bodies"),
    )


def _create_refusals() -> None:
    op.create_table(
        "refusals",
        Column("hour", BigInteger, nullable=False),
        Column("endpoint_id", Text, nullable=False),
        Column("requester", Text, nullable=False),
        Column("status_code", Integer, nullable=False),
        Column("count", BigInteger, nullable=False),
        Key("hour", "endpoint_id", "requester", "status_code", name="pk_refusals"),
    )
