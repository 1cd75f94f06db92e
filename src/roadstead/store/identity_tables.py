"""What is kept about principals besides their tokens and grants, and the audit log."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, ForeignKey, Integer, Table, Text, UniqueConstraint

from roadstead.store.tables import metadata

ADMIN = "admin"
# The comment that marks it.
SERVERS_TOKEN = "the server's admin token"

memberships = Table(
    "memberships",
    metadata,
    Column("user_id", Text, ForeignKey("principals.id"), primary_key=True),
    Column("group_id", Text, ForeignKey("principals.id"), primary_key=True),
    # Then the OIDC provider's next word ends it; otherwise only an admin does.
    Column("is_claimed", Boolean, nullable=False),
)

disabled_users = Table(
    "disabled_users",
    metadata,
    Column("user_id", Text, ForeignKey("principals.id"), primary_key=True),
)

# The issuer and subject are NULL while a name is reserved for someone who has not signed in yet.
oidc_identities = Table(
    "oidc_identities",
    metadata,
    Column("user_id", Text, ForeignKey("principals.id"), primary_key=True),
    Column("issuer", Text),
    Column("subject", Text),
    # When the newest token was issued, so that an older one cannot bring back a group.
    Column("claimed_at", BigInteger, nullable=False),
    UniqueConstraint("issuer", "subject"),
)

oauth_clients = Table(
    "oauth_clients",
    metadata,
    Column("id", Text, primary_key=True),
    Column("user_id", Text, ForeignKey("principals.id"), nullable=False),
    Column("digest", Text, nullable=False),
    Column("comment", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("revoked_at", BigInteger),
    # The id of the token or client that its maker showed.
    Column("made_with", Text),
)

# Short-lived secrets: sessions, login links and OAuth access tokens. Each ends with its token or client.
passes = Table(
    "passes",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("user_id", Text, ForeignKey("principals.id"), nullable=False),
    Column("token_id", Text),
    Column("client_id", Text),
    Column("expires_at", BigInteger, nullable=False, index=True),
)

audit_log = Table(
    "audit_log",
    metadata,
    Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("at", BigInteger, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("target", Text, nullable=False),
    Column("details", JSON, nullable=False),
    Column("request", Text),
    Column("request_id", Text),
)
