"""When each bundle was last wanted. A deploy and the collector settle here which of them gets it."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, select, text, update

from roadstead.core.ids import now_ms
from roadstead.store.tables import versions
from roadstead.store.upkeep_tables import bundle_uses

_USE = text(
    "INSERT INTO bundle_uses (digest, used_at, is_going) VALUES (:digest, :now, false)"
    " ON CONFLICT (digest) DO UPDATE SET used_at = excluded.used_at RETURNING is_going"
)


def keep(digest: str, connection: Connection) -> bool:
    """False if it is too late for that."""
    return not connection.execute(_USE, {"digest": digest, "now": now_ms()}).scalar_one()


def condemn(connection: Connection, unused_since: int) -> Sequence[str]:
    """The bundles to delete. A rollback returns only to versions that are not removed, so those are enough."""
    specs = connection.scalars(select(versions.c.spec).where(versions.c.removed_at.is_(None)))
    needed = sorted({spec["bundle"] for spec in specs if spec.get("bundle")})
    for digest in needed:
        keep(digest, connection)
    connection.execute(update(bundle_uses).where(bundle_uses.c.used_at < unused_since).values(is_going=True))
    return connection.scalars(select(bundle_uses.c.digest).where(bundle_uses.c.is_going)).all()


def forget(digest: str, connection: Connection) -> None:
    connection.execute(delete(bundle_uses).filter_by(digest=digest))
