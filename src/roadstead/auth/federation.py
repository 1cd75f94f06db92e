"""Turns what an OIDC provider says about someone into a user.

An identity is its issuer and subject. Its name is only what it asks to be called, and never opens an account
that exists, unless an admin has reserved that account for OIDC.
"""

import contextvars
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from roadstead.auth import accounts
from roadstead.auth.accounts import Account
from roadstead.auth.directory import Directory
from roadstead.auth.principal import Kind, Principal
from roadstead.core.errors import Code, RoadsteadError
from roadstead.store import audit
from roadstead.store.identity_tables import memberships, oidc_identities
from roadstead.store.tables import principals


@dataclass(frozen=True, slots=True, kw_only=True)
class Identity:
    issuer: str
    subject: str
    # None if the provider gave none that it stands for.
    name: str | None
    groups: frozenset[str]
    issued_at: int
    expires_at: int


def reserve(connection: Connection, user: Account) -> None:
    connection.execute(insert(oidc_identities).values(user_id=user.id, claimed_at=0))


async def user_for(directory: Directory, identity: Identity) -> Principal | None:
    """None if the user is disabled."""
    user_id = await directory.database.read(lambda connection: _up_to_date(connection, identity))
    # The database's threads do not see this task's context, unless it is carried there.
    context = contextvars.copy_context()
    known = user_id or await directory.change(lambda connection: context.run(_adopt, connection, identity))
    return await directory.database.read(lambda connection: accounts.active_user(connection, known))


def _up_to_date(connection: Connection, identity: Identity) -> str | None:
    known = _stored(connection, identity)
    if known is None:
        # Refuses a name that is taken, without occupying the one writer.
        _reservation(connection, identity)
        return None
    if identity.issued_at > known.claimed_at:
        return None
    if identity.issued_at == known.claimed_at and any(_differences(connection, known.user_id, identity)):
        return None
    return str(known.user_id)


def _adopt(connection: Connection, identity: Identity) -> str:
    known = _stored(connection, identity)
    if known and identity.issued_at < known.claimed_at:
        return str(known.user_id)
    user_id: str = known.user_id if known else _enrol(connection, identity)
    connection.execute(
        update(oidc_identities).filter_by(user_id=user_id).values(claimed_at=identity.issued_at)
    )
    joined, left = _differences(connection, user_id, identity)
    for group_id in joined.values():
        connection.execute(insert(memberships).values(user_id=user_id, group_id=group_id, is_claimed=True))
    for group_id in left.values():
        connection.execute(delete(memberships).filter_by(user_id=user_id, group_id=group_id))
    if joined or left:
        _record(connection, user_id, "follow groups claim", joined=sorted(joined), left=sorted(left))
    return user_id


def _stored(connection: Connection, identity: Identity) -> Any:
    query = select(oidc_identities).filter_by(issuer=identity.issuer, subject=identity.subject)
    return connection.execute(query).first()


def _reservation(connection: Connection, identity: Identity) -> Account | None:
    """The account that waits for this newcomer, or None if their name is free. Raises if it is neither."""
    if identity.name is None or not accounts.NAME.fullmatch(identity.name):
        raise RoadsteadError(
            Code.UNAUTHENTICATED,
            "The provider's token has no usable name, such as a verified email address. "
            "An admin chooses the claim with ROADSTEAD_OIDC_NAME_CLAIM.",
        )
    if (account := accounts.alike(connection, identity.name)) is None:
        return None
    if not connection.execute(select(oidc_identities).filter_by(user_id=account.id, subject=None)).first():
        raise _taken(account)
    return account


def _enrol(connection: Connection, identity: Identity) -> str:
    if (user := _reservation(connection, identity)) is None:
        user = accounts.add(connection, identity.name or "", Kind.USER)
        reserve(connection, user)
    unclaimed = update(oidc_identities).filter_by(user_id=user.id, subject=None)
    if not connection.execute(unclaimed.values(issuer=identity.issuer, subject=identity.subject)).rowcount:
        raise _taken(user)
    _record(connection, user.id, "enrol by OIDC", issuer=identity.issuer, subject=identity.subject)
    return user.id


def _taken(account: Account) -> RoadsteadError:
    return RoadsteadError(
        Code.UNAUTHENTICATED, f"The name {account.name} belongs to someone else here, so OIDC cannot use it."
    )


def _differences(
    connection: Connection, user_id: str, identity: Identity
) -> tuple[dict[str, str], dict[str, str]]:
    """The ids, by name, of the groups to join and to leave. A claim joins only groups that an admin has made."""
    groups = connection.execute(select(principals).filter_by(kind=Kind.GROUP)).all()
    rows = connection.execute(select(memberships).filter_by(user_id=user_id))
    is_claimed = {row.group_id: row.is_claimed for row in rows}
    return (
        {g.name: g.id for g in groups if g.name in identity.groups and g.id not in is_claimed},
        {g.name: g.id for g in groups if g.name not in identity.groups and is_claimed.get(g.id)},
    )


def _record(connection: Connection, user_id: str, action: str, **details: object) -> None:
    name = connection.execute(select(principals.c.name).filter_by(id=user_id)).scalar_one()
    request_id = audit.current_request_id.get()
    audit.record(
        connection,
        audit.Change(actor=name, action=action, target=name, details=details, request_id=request_id),
    )
