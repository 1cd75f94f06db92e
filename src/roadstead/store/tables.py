"""The schema as it is today. With the features' `*_tables` modules, it is what the migrations must arrive at.

Times are milliseconds since 1970, in UTC: the one form that sorts, subtracts and reads back alike in both
databases. The views turn them into dates.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

principals = Table(
    "principals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("is_admin", Boolean, nullable=False),
    Column("created_at", BigInteger, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Text, primary_key=True),
    Column("principal_id", Text, ForeignKey("principals.id"), nullable=False, index=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("comment", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("expires_at", BigInteger),
    Column("revoked_at", BigInteger),
    # The id of the token or client that its maker showed.
    Column("made_with", Text),
)

grants = Table(
    "grants",
    metadata,
    Column("resource_type", Text, primary_key=True),
    Column("resource_id", Text, primary_key=True),
    Column("principal_id", Text, ForeignKey("principals.id"), primary_key=True),
    Column("level", Text, nullable=False),
)

endpoints = Table(
    "endpoints",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    # The name while the endpoint exists and NULL once it is deleted, so that the name can be used again.
    Column("live_name", Text, unique=True),
    Column("table_prefix", Text, nullable=False, unique=True),
    Column("settings", JSON, nullable=False),
    Column("creator", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("updated_at", BigInteger, nullable=False),
)

versions = Table(
    "versions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("endpoint_id", Text, ForeignKey("endpoints.id"), nullable=False, index=True),
    Column("number", Integer, nullable=False),
    Column("name", Text, nullable=False),
    Column("spec", JSON, nullable=False),
    Column("state", Text, nullable=False),
    Column("message", Text, nullable=False),
    Column("style", Text),
    Column("creator", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("removed_at", BigInteger),
    # What it declared, in its logged model and at its deploy. Known once it has loaded.
    Column("access", JSON),
)

resources = Table(
    "resources",
    metadata,
    Column("id", Text, primary_key=True),
    Column("resource_type", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("settings", JSON, nullable=False),
    Column("creator", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    UniqueConstraint("resource_type", "name"),
)

_IS_CONTINUED = text("previous_id IS NOT NULL")
# What lists, filters and charts read. The large texts stand apart, so that a scan stays small.
turns = Table(
    "turns",
    metadata,
    Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("id", Text, nullable=False, unique=True),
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
    # The turn whose agent made this call.
    Column("parent_id", Text),
    # The turn that this one continues, by `previous_response_id`.
    Column("previous_id", Text),
    Index(None, "endpoint_id", "started_at"),
    Index(None, "previous_id", sqlite_where=_IS_CONTINUED, postgresql_where=_IS_CONTINUED),
)

turn_bodies = Table(
    "turn_bodies",
    metadata,
    Column("turn_id", Text, primary_key=True),
    Column("question", Text),
    Column("answer", Text),
    Column("error", Text),
    Column("request", Text, nullable=False),
    Column("response", Text, nullable=False),
    Column("trace", Text),
)

# Calls that were turned away, counted by the hour. Unknown callers and endpoints are the empty string.
refusals = Table(
    "refusals",
    metadata,
    Column("hour", BigInteger, primary_key=True),
    Column("endpoint_id", Text, primary_key=True),
    Column("requester", Text, primary_key=True),
    Column("status_code", Integer, primary_key=True),
    Column("count", BigInteger, nullable=False),
)
