"""What a restore does not undo: the access that was taken away since the backup, the erasures and the audit log.

They are read from the installation that is replaced, and put onto the restored rows in the same transaction.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Table, delete, insert, select, update

from roadstead.core.ids import now_ms
from roadstead.core.levels import Level
from roadstead.store import audit, erased_people, personal
from roadstead.store.channel_tables import channel_bots
from roadstead.store.erased_people import Digests
from roadstead.store.forward_tables import forwards
from roadstead.store.forwards import list_forwards, remove_forward
from roadstead.store.identity_tables import (
    ADMIN,
    SERVERS_TOKEN,
    audit_log,
    disabled_users,
    memberships,
    oauth_clients,
    passes,
)
from roadstead.store.review_tables import review_apps
from roadstead.store.tables import endpoints, grants, principals, resources, tokens

Row = dict[str, Any]
Key = tuple[Any, ...]

_REMEMBERED = (
    *(principals, tokens, oauth_clients, passes, disabled_users, memberships, grants),
    *(review_apps, forwards, channel_bots),
)
_LINK = ("link_digest", "link_sealed", "link_expires_at")
# An entry has its time before it is committed, so one from just before the backup may be missing from it.
_AUDIT_MARGIN_MS = 600_000


@dataclass
class Present:
    """Empty where the restore is into an empty database."""

    rows: dict[Table, dict[Key, Row]] = field(default_factory=lambda: {table: {} for table in _REMEMBERED})
    guarded_ids: set[str] = field(default_factory=set)
    erased: dict[Digests, int] = field(default_factory=dict)
    audited: list[Row] = field(default_factory=list)

    @classmethod
    def read(cls, connection: Connection, backed_up_at: int) -> "Present":
        live = select(endpoints.c.id).where(endpoints.c.live_name.is_not(None))
        return cls(
            {table: _rows(connection, table) for table in _REMEMBERED},
            set(connection.scalars(live.union(select(resources.c.id)))),
            erased_people.times(connection),
            _audited(connection, backed_up_at - _AUDIT_MARGIN_MS),
        )


class Carrying:
    """With `keeps_access`, only what is known to have been revoked or disabled is taken from the backup's access."""

    def __init__(self, connection: Connection, present: Present, *, keeps_access: bool) -> None:
        self._connection = connection
        self._present = present
        self._keeps_access = keeps_access
        self._users = _rows(connection, principals)
        # A name or a label means someone else in another installation.
        self.is_same_installation = bool(self._users.keys() & present.rows[principals].keys())
        self.ended: Counter[str] = Counter()
        self.erased_people = 0

    def run(self) -> None:
        self._revoke(tokens, "tokens")
        self._revoke(oauth_clients, "OAuth clients")
        self._keep_servers_token()
        self._follow_links()
        self._disable_users()
        if self.is_same_installation or not self._keeps_access:
            for key in _rows(self._connection, passes).keys() - self._present.rows[passes].keys():
                self._change(passes, key)
        if self.is_same_installation and not self._keeps_access:
            self._narrow_rights()
            self._close_outlets()
        if self.is_same_installation:
            self._erase_again()
            self._continue_audit_log()

    def _revoke(self, table: Table, noun: str) -> None:
        for key, row in _rows(self._connection, table).items():
            known = self._present.rows[table].get(key)
            stays = self._keeps_access if known is None else known["revoked_at"] is None
            if row["revoked_at"] is None and not stays:
                self._change(table, key, revoked_at=(known and known["revoked_at"]) or now_ms())
                # A server sets its own token as it starts.
                self.ended[noun] += row["comment"] != SERVERS_TOKEN or table is not tokens

    def _keep_servers_token(self) -> None:
        """The servers that are running have not been started again."""
        admin_id = self._connection.scalar(select(principals.c.id).filter_by(name=ADMIN))
        for row in self._present.rows[tokens].values():
            if admin_id and row["comment"] == SERVERS_TOKEN and row["revoked_at"] is None:
                self._connection.execute(delete(tokens).filter_by(digest=row["digest"]))
                self._connection.execute(insert(tokens).values(row | {"principal_id": admin_id}))

    def _follow_links(self) -> None:
        for key, row in _rows(self._connection, review_apps).items():
            known = self._present.rows[review_apps].get(key)
            if known is not None or not self._keeps_access:
                link = {name: known and known[name] for name in _LINK}
                self._change(review_apps, key, **link)
                self.ended["review links"] += row["link_digest"] not in (None, link["link_digest"])

    def _disable_users(self) -> None:
        disabled = self._present.rows[disabled_users].keys() & self._users.keys()
        for (user_id,) in disabled - _rows(self._connection, disabled_users).keys():
            self._connection.execute(insert(disabled_users).values(user_id=user_id))
            self.ended["users"] += 1

    def _narrow_rights(self) -> None:
        """What comes back from deletion, such as an endpoint or a group, comes with the grants that it had."""
        present = self._present.rows
        for key, user in self._users.items():
            if user["is_admin"] and not present[principals].get(key, user)["is_admin"]:
                self._change(principals, key, is_admin=False)
                self.ended["admins' rights"] += 1
        for key in _rows(self._connection, memberships).keys() - present[memberships].keys():
            if all((principal_id,) in present[principals] for principal_id in key):
                self._change(memberships, key)
                self.ended["memberships"] += 1
        for key, grant in _rows(self._connection, grants).items():
            known = present[grants].get(key)
            if known is not None and not Level(known["level"]).includes(Level(grant["level"])):
                self._change(grants, key, level=known["level"])
                self.ended["grants"] += 1
            elif (
                known is None
                and grant["resource_id"] in self._present.guarded_ids
                and (grant["principal_id"],) in present[principals]
            ):
                self._change(grants, key)
                self.ended["grants"] += 1

    def _close_outlets(self) -> None:
        for forward in list_forwards(self._connection):
            if (forward.id,) not in self._present.rows[forwards]:
                remove_forward(self._connection, forward)
                self.ended["forwards"] += 1
        for key in _rows(self._connection, channel_bots).keys() - self._present.rows[channel_bots].keys():
            if key[0] in self._present.guarded_ids:
                self._change(channel_bots, key)
                self.ended["bots"] += 1

    def _erase_again(self) -> None:
        before = erased_people.times(self._connection)
        since = {digests: at for digests, at in self._present.erased.items() if at > before.get(digests, 0)}
        for digests, erased_at in since.items():
            erased_people.note(digests, self._connection, erased_at)
        for person in erased_people.still_stored(since, self._connection):
            personal.erase_at_once(person, self._connection)
            self.erased_people += 1

    def _continue_audit_log(self) -> None:
        entries = self._present.audited
        earliest = min((entry["at"] for entry in entries), default=now_ms())
        restored = set(map(repr, _audited(self._connection, earliest)))
        if later := [entry for entry in entries if repr(entry) not in restored]:
            self._connection.execute(insert(audit_log), later)
        details = {"ended": dict(+self.ended), "erased_again": self.erased_people}
        audit.record(
            self._connection, audit.Change(actor=ADMIN, action="restore", target="", details=details)
        )

    def _change(self, table: Table, key: Key, **values: Any) -> None:
        """With no values, the row is deleted."""
        statement = update(table).values(values) if values else delete(table)
        self._connection.execute(
            statement.filter_by(**dict(zip(table.primary_key.columns.keys(), key, strict=True)))
        )


def _rows(connection: Connection, table: Table) -> dict[Key, Row]:
    names = table.primary_key.columns.keys()
    return {
        tuple(row[name] for name in names): dict(row) for row in connection.execute(select(table)).mappings()
    }


def _audited(connection: Connection, since: int) -> list[Row]:
    columns = (column for column in audit_log.c if not column.primary_key)
    query = select(*columns).where(audit_log.c.at >= since).order_by(audit_log.c.seq)
    return [dict(row) for row in connection.execute(query).mappings()]
