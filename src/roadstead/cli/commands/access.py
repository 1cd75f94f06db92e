"""Commands for users, groups, tokens, grants and the audit log."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from json import dumps
from typing import Any

from cyclopts import App, Parameter

from roadstead.cli.output import print_json, print_table
from roadstead.core.errors import bad_request, not_found

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_COLLECTIONS = {
    "endpoint": "endpoints",
    "model": "endpoints",
    "index": "indexes",
    "connection": "connections",
}


def register(app: App) -> None:
    families: dict[str, tuple[str, dict[str, Any]]] = {
        "user": (
            "Add, list and change users.",
            {"add": add_user, "list": list_users, "disable": disable, "enable": enable}
            | {"promote": promote, "demote": demote},
        ),
        "group": (
            "Put users in groups.",
            {"add": add_to_group, "list": list_groups, "remove": remove_from_group, "delete": delete_group},
        ),
        "token": (
            "Make, list and revoke tokens.",
            {"create": create_token, "list": list_tokens, "revoke": revoke_token},
        ),
        "client": (
            "Make, list and revoke OAuth client credentials.",
            {"create": create_client, "list": list_clients, "revoke": revoke_client},
        ),
    }
    for name, (help_text, commands) in families.items():
        family = App(name=name, help=help_text)
        for verb, command in commands.items():
            family.command(command, name=verb)
        app.command(family)
    for command in (grant, grants, revoke, login, audit):
        app.command(command)


def add_user(name: str, /, *, admin: bool = False, oidc: bool = False) -> None:
    """Add a user. With --oidc, the name is kept for whoever signs in under it through the OIDC provider."""
    _call("POST", "users", body={"name": name, "is_admin": admin, "uses_oidc": oidc})
    print(f"Added {name}.")


def list_users(*, json: bool = False) -> None:
    """List the users."""
    _show(_call("GET", "users"), ("name", "is_admin", "is_disabled", "uses_oidc", "groups"), json)


def disable(name: str, /) -> None:
    """Refuse all of a user's tokens, clients and sessions."""
    _call("PATCH", "users", name, body={"is_disabled": True})
    print(f"{name} is disabled.")


def enable(name: str, /) -> None:
    """Accept a disabled user's tokens, clients and sessions again."""
    _call("PATCH", "users", name, body={"is_disabled": False})
    print(f"{name} is enabled.")


def promote(name: str, /) -> None:
    """Make a user an admin."""
    _call("PATCH", "users", name, body={"is_admin": True})
    print(f"{name} is an admin.")


def demote(name: str, /) -> None:
    """Make an admin an ordinary user."""
    _call("PATCH", "users", name, body={"is_admin": False})
    print(f"{name} is not an admin.")


def add_to_group(group: str, /, *users: str) -> None:
    """Make a group if it is new, and add users to it."""
    _print_members(_call("POST", "groups", group, body={"members": users}))


def list_groups(*, json: bool = False) -> None:
    """List the groups and their members."""
    _show(_call("GET", "groups"), ("name", "members"), json)


def remove_from_group(group: str, user: str, /) -> None:
    """Take a user out of a group."""
    _print_members(_call("DELETE", "groups", group, "members", user))


def delete_group(group: str, /) -> None:
    """Delete a group and its grants."""
    _call("DELETE", "groups", group)
    print(f"Deleted {group}.")


def create_token(
    user: str | None = None, /, *, expires: str | None = None, comment: str = "", json: bool = False
) -> None:
    """Make a token for yourself, or for a user, who is made if new. It is shown only once.

    Parameters
    ----------
    expires
        How long it works, such as 45s, 30m, 12h or 90d.
    """
    lifetime = None if expires is None else _seconds(expires)
    made = _call("POST", "tokens", body={"user": user, "comment": comment, "lifetime_seconds": lifetime})
    print_json(made) if json else print(made["token"])


def list_tokens(*, json: bool = False) -> None:
    """List your tokens that still work or, as an admin, everyone's."""
    _show(_call("GET", "tokens"), ("id", "user", "created_at", "expires_at", "made_with", "comment"), json)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class MadeWithIt:
    """What becomes of the tokens and clients that were made with the one that is revoked.

    Args:
        all: End those that were made with it, whoever they belong to. What you run this with stays.
        only: Keep all that were made with it.
        keep: Keep the one with this id, and end the rest. May be repeated.
    """

    all: bool = False
    only: bool = False
    keep: list[str] | None = None

    def query(self) -> dict[str, Any]:
        if self.all + self.only + bool(self.keep) > 1:
            raise bad_request("Give only one of --all, --only and --keep.")
        if self.all or self.only:
            return {"made_with_it": "keep" if self.only else "revoke"}
        return {"keep": self.keep or []}


_UNDECIDED = MadeWithIt()


def revoke_token(token_id: str, /, *, made: MadeWithIt = _UNDECIDED, json: bool = False) -> None:
    """End a token and its browser sessions, and the tokens and clients that were made with it."""
    _revoke("tokens", token_id, made, json)


def create_client(user: str, /, *, comment: str = "", json: bool = False) -> None:
    """Make a client id and secret that act as a user, who is made if new. The secret is shown only once."""
    made = _call("POST", "oauth-clients", body={"user": user, "comment": comment})
    if json:
        print_json(made)
    else:
        print(f"DATABRICKS_CLIENT_ID={made['client_id']}\nDATABRICKS_CLIENT_SECRET={made['client_secret']}")


def list_clients(*, json: bool = False) -> None:
    """List the OAuth clients."""
    _show(_call("GET", "oauth-clients"), ("client_id", "user", "created_at", "made_with", "comment"), json)


def revoke_client(client_id: str, /, *, made: MadeWithIt = _UNDECIDED, json: bool = False) -> None:
    """End a client and its access tokens, and the tokens and clients that were made with it."""
    _revoke("oauth-clients", client_id, made, json)


def grant(name: str, principal: str, level: str, /) -> None:
    """Give a user or group CAN_VIEW, CAN_QUERY, CAN_REVIEW or CAN_MANAGE.

    NAME is an endpoint, model, index or connection. Where two share a name, write index:NAME and so on.
    """
    made = _call("POST", *_grants_on(name), body={"principal": principal, "level": level.upper()})
    print(f"{principal} has {made['level']} on {name}.")


def grants(name: str, /, *, json: bool = False) -> None:
    """List who holds what on an endpoint, model, index or connection."""
    _show(_call("GET", *_grants_on(name)), ("principal", "kind", "level"), json)


def revoke(name: str, principal: str, /) -> None:
    """Take away a user's or group's grant."""
    _call("DELETE", *_grants_on(name), principal)
    print(f"Revoked the grant of {principal} on {name}.")


def login(*, json: bool = False) -> None:
    """Print a link that signs one browser in as you, within 15 minutes."""
    link = _call("POST", "login-links")
    print_json(link) if json else print(link["url"])


def audit(
    *,
    actor: str | None = None,
    target: str | None = None,
    limit: int = 50,
    before: int | None = None,
    json: bool = False,
) -> None:
    """Show who changed what, newest first. --before takes the last `seq` of the page before."""
    given = {"actor": actor, "target": target, "limit": limit, "before": before}
    entries = _call("GET", "audit", params={key: value for key, value in given.items() if value is not None})
    _show(entries, ("seq", "at", "actor", "action", "target", "request_id", "details"), json)


def _call(method: str, *segments: str, **options: Any) -> Any:
    from roadstead.client import Client, path

    return Client().call(method, path(*segments), **options)


def _revoke(collection: str, target_id: str, made: MadeWithIt, as_json: bool) -> None:
    done = _call("DELETE", collection, target_id, params=made.query())
    if as_json:
        print_json(done)
        return
    print(f"Revoked a {done['kind']} of {done['user']}.")
    for key, heading in (("also_revoked", "revoked too"), ("kept", "still working")):
        if done[key]:
            print(f"\nMade with it, and {heading}:")
            _show(done[key], ("id", "kind", "user", "comment"), as_json=False)


def _grants_on(name: str) -> tuple[str, str, str]:
    kind, colon, bare = name.partition(":")
    if colon:
        if kind not in _COLLECTIONS:
            raise bad_request(f"Before the colon goes one of: {', '.join(_COLLECTIONS)}.")
        return _COLLECTIONS[kind], bare, "grants"
    found = [resource for resource in _call("GET", "resources") if resource["name"] == name]
    if not found:
        raise not_found(f"You hold nothing on an endpoint, model, index or connection named {name!r}.")
    if len(found) > 1:
        choices = " or ".join(f"{resource['resource_type']}:{name}" for resource in found)
        raise bad_request(f"More than one thing is named {name}. Write {choices}.")
    return found[0]["collection"], name, "grants"


def _seconds(duration: str) -> int:
    if not (match := re.fullmatch(r"([0-9]{1,9})([smhd])", duration)):
        raise bad_request("Write --expires as a number and a unit, such as 45s, 30m, 12h or 90d.")
    return int(match[1]) * _SECONDS[match[2]]


def _print_members(group: dict[str, Any]) -> None:
    print(f"{group['name']}: {', '.join(group['members']) or 'no members'}")


def _show(rows: list[dict[str, Any]], columns: Sequence[str], as_json: bool) -> None:
    if as_json:
        print_json(rows)
    else:
        print_table(columns, ([_cell(column, row[column]) for column in columns] for row in rows))


def _cell(column: str, value: Any) -> Any:
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, list):
        return ", ".join(value)
    if isinstance(value, dict):
        return dumps(value, ensure_ascii=False) if value else ""
    if value and column.split("_")[-1] == "at":
        return datetime.fromtimestamp(value // 1000).astimezone().isoformat(" ")
    return value
