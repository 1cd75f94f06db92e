"""Revoking a token or a client, and with it whatever was made with it, which a thief may hold."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, Table, null, select, update

from roadstead.auth.principal import Principal
from roadstead.core.errors import bad_request, not_found
from roadstead.core.ids import now_ms
from roadstead.store.identity_tables import ADMIN, SERVERS_TOKEN, oauth_clients
from roadstead.store.tables import principals, tokens

CredentialKind = Literal["token", "client"]
# What becomes of those that were made with it.
Choice = Literal["revoke", "keep"]

_TABLES: dict[CredentialKind, Table] = {"token": tokens, "client": oauth_clients}
_MOST_NAMED = 10


@dataclass(frozen=True, slots=True)
class Credential:
    id: str
    kind: CredentialKind
    user: str
    comment: str


@dataclass(frozen=True, slots=True)
class Revocation(Credential):
    # Of the working ones that were made with it, at any remove.
    also_revoked: list[Credential]
    kept: list[Credential]


def revoke(
    connection: Connection,
    kind: CredentialKind,
    target_id: str,
    caller: Principal,
    choice: Choice | None,
    keep: Collection[str],
) -> Revocation:
    """One that has ended can be revoked again, since what was made with it may live on."""
    lineage = _Lineage(connection)
    target = lineage.known.get(target_id)
    if target is None or target.kind != kind or not (caller.is_admin or target.user == caller.name):
        raise not_found(f"There is no {kind} {target_id[:80]!r}. `roadstead {kind} list` shows them.")
    if (kind, target.user, target.comment) == ("token", ADMIN, SERVERS_TOKEN) and target.id in lineage.live:
        raise bad_request("To replace the server's admin token, start it with another ROADSTEAD_ADMIN_TOKEN.")
    made, in_use = lineage.made_with(target.id), caller.proof.credential_id
    made_ids = {one.id for one in made}
    if strays := set(keep) - made_ids:
        raise bad_request(
            f"{min(strays)[:80]!r} is nothing that works and was made with this {kind}.", "keep"
        )
    ending = [] if choice == "keep" else lineage.made_with(target.id, sparing={*keep, in_use})
    if ending and choice is None and not keep:
        may_be_rotation = in_use == target.id or in_use in made_ids
        if may_be_rotation or any(one.user != target.user for one in ending):
            raise bad_request(_question(kind, ending), "made_with_it")
    for one in (target, *ending):
        table = _TABLES[one.kind]
        connection.execute(update(table).filter_by(id=one.id, revoked_at=None).values(revoked_at=now_ms()))
    ended = set(ending)
    kept = [one for one in made if one not in ended]
    return Revocation(target.id, kind, target.user, target.comment, ending, kept)


def _question(kind: CredentialKind, ending: list[Credential]) -> str:
    lines = [f"  {one.kind} {one.id} of {one.user} {one.comment}".rstrip() for one in ending[:_MOST_NAMED]]
    more = [f"  and {len(ending) - _MOST_NAMED:,} more"] if ending[_MOST_NAMED:] else []
    advice = (
        f"After a leak, end them too: `roadstead {kind} revoke ID --all`. "
        "To replace it, keep some with --keep ID, or all with --only."
    )
    return "\n".join(
        [f"Nothing was revoked, because these were made with this {kind}:", *lines, *more, advice]
    )


class _Lineage:
    def __init__(self, connection: Connection) -> None:
        self.known: dict[str, Credential] = {}
        self.live: set[str] = set()
        self._children: dict[str, list[str]] = defaultdict(list)
        now = now_ms()
        for kind, table in _TABLES.items():
            end = table.c.get("expires_at", null()).label("end")
            query = select(*table.c["id", "comment", "made_with", "revoked_at"], end, principals.c.name)
            for row in connection.execute(query.join_from(table, principals).order_by(table.c.id)):
                self.known[row.id] = Credential(row.id, kind, row.name, row.comment)
                self._children[row.made_with].append(row.id)
                if row.revoked_at is None and (row.end is None or row.end > now):
                    self.live.add(row.id)

    def made_with(self, maker_id: str, sparing: Collection[str | None] = ()) -> list[Credential]:
        """Those that work, also by way of one that has ended. What a spared one made is spared with it."""
        found = [maker_id]
        for one in found:
            found.extend(child for child in self._children[one] if child not in sparing)
        return [self.known[one] for one in found[1:] if one in self.live]
