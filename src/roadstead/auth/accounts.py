"""Users and groups as they are stored. They share one set of names, because grants and documents name both."""

import re
from collections import defaultdict
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, delete, func, insert, select, update

from roadstead.auth.principal import Kind, Principal
from roadstead.core.errors import Code, RoadsteadError, bad_request, not_found
from roadstead.core.ids import new_id, now_ms
from roadstead.core.levels import Level
from roadstead.store.identity_tables import ADMIN, disabled_users, memberships, oidc_identities
from roadstead.store.tables import grants, principals

# Without a colon, which marks the names of agents and guests.
NAME = re.compile(r"\w[\w.@+-]{0,199}")
_HOW_TO_ADD = {Kind.USER: "`roadstead user add`", Kind.GROUP: "`roadstead group add`"}


@dataclass(frozen=True, slots=True)
class Account:
    id: str
    name: str
    kind: str
    is_admin: bool
    created_at: int


@dataclass(frozen=True, slots=True)
class User:
    name: str
    is_admin: bool
    is_disabled: bool
    uses_oidc: bool
    groups: list[str]
    created_at: int


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    members: list[str]
    created_at: int


def find(connection: Connection, name: str) -> Account | None:
    if not NAME.fullmatch(name):
        return None
    row = connection.execute(select(principals).where(principals.c.name == name)).mappings().first()
    return Account(**row) if row else None


def alike(connection: Connection, name: str) -> Account | None:
    """Names that differ only in case would be taken for one another."""
    query = select(principals).where(func.lower(principals.c.name) == func.lower(name))
    row = connection.execute(query).mappings().first()
    return Account(**row) if row else None


def named(connection: Connection, name: str, kind: Kind | None = None) -> Account:
    account = find(connection, name)
    if account is None or kind not in (None, account.kind):
        how = _HOW_TO_ADD[kind] if kind else " or ".join(_HOW_TO_ADD.values())
        raise not_found(f"There is no {kind or 'user or group'} {name[:200]!r}. {how} makes one.")
    return account


def add(connection: Connection, name: str, kind: Kind, *, is_admin: bool = False) -> Account:
    if not NAME.fullmatch(name):
        raise bad_request(f"A {kind}'s name has up to 200 letters, digits and the signs . @ + - _", kind)
    if taken := alike(connection, name):
        raise RoadsteadError(Code.RESOURCE_ALREADY_EXISTS, f"There is already a {taken.kind} {taken.name!r}.")
    account = Account(new_id(), name, kind, is_admin, now_ms())
    connection.execute(insert(principals).values(asdict(account)))
    return account


def ensure(connection: Connection, name: str, kind: Kind, *, is_admin: bool = False) -> Account:
    account = find(connection, name)
    return account if account and account.kind == kind else add(connection, name, kind, is_admin=is_admin)


def change_user(connection: Connection, name: str, is_admin: bool | None, is_disabled: bool | None) -> None:
    user = named(connection, name, Kind.USER)
    # One fixed admin, where counting admins would let two of them lock each other out at the same moment.
    if name == ADMIN and (is_admin is False or is_disabled):
        raise bad_request(f"The user {ADMIN} always stays an active admin, so that someone can get in.")
    if is_admin is not None:
        connection.execute(update(principals).where(principals.c.id == user.id).values(is_admin=is_admin))
    if is_disabled is not None:
        connection.execute(delete(disabled_users).filter_by(user_id=user.id))
    if is_disabled:
        connection.execute(insert(disabled_users).values(user_id=user.id))


def join(connection: Connection, group: Account, user: Account) -> None:
    leave(connection, group, user)
    connection.execute(insert(memberships).values(user_id=user.id, group_id=group.id, is_claimed=False))


def leave(connection: Connection, group: Account, user: Account) -> bool:
    return bool(
        connection.execute(delete(memberships).filter_by(user_id=user.id, group_id=group.id)).rowcount
    )


def remove_group(connection: Connection, group: Account) -> None:
    connection.execute(delete(memberships).filter_by(group_id=group.id))
    connection.execute(delete(grants).filter_by(principal_id=group.id))
    connection.execute(delete(principals).filter_by(id=group.id))


def list_users(connection: Connection, name: str | None = None) -> list[User]:
    disabled = set(connection.scalars(select(disabled_users.c.user_id)))
    federated = set(connection.scalars(select(oidc_identities.c.user_id)))
    groups = _names_by(connection, "user_id", of="group_id")
    return [
        User(row.name, row.is_admin, row.id in disabled, row.id in federated, groups[row.id], row.created_at)
        for row in _accounts(connection, Kind.USER, name)
    ]


def list_groups(connection: Connection, name: str | None = None) -> list[Group]:
    members = _names_by(connection, "group_id", of="user_id")
    return [
        Group(row.name, members[row.id], row.created_at) for row in _accounts(connection, Kind.GROUP, name)
    ]


def active_user(connection: Connection, user_id: str) -> Principal | None:
    """With the highest level that they or any of their groups hold on each resource."""
    is_disabled = principals.c.id.in_(select(disabled_users.c.user_id))
    query = select(principals).filter_by(id=user_id, kind=Kind.USER).where(~is_disabled)
    if (user := connection.execute(query).first()) is None:
        return None
    joined = select(memberships.c.group_id).filter_by(user_id=user_id)
    groups = connection.execute(select(principals).where(principals.c.id.in_(joined))).all()
    holders = [user_id, *(group.id for group in groups)]
    levels: dict[tuple[str, str], Level] = {}
    for grant in connection.execute(select(grants).where(grants.c.principal_id.in_(holders))):
        key, level = (grant.resource_type, grant.resource_id), Level(grant.level)
        if level.includes(levels.get(key, level)):
            levels[key] = level
    return Principal(user.id, user.name, user.is_admin, levels, groups=frozenset(g.name for g in groups))


def _accounts(connection: Connection, kind: Kind, name: str | None) -> list[Account]:
    query = select(principals).filter_by(kind=kind).order_by(principals.c.name)
    rows = connection.execute(query if name is None else query.filter_by(name=name))
    return [Account(**row) for row in rows.mappings()]


def _names_by(connection: Connection, key: str, of: str) -> dict[str, list[str]]:
    pairs = select(memberships.c[key], principals.c.name).where(principals.c.id == memberships.c[of])
    names = defaultdict(list)
    for holder, name in connection.execute(pairs.order_by(principals.c.name)):
        names[holder].append(name)
    return names
