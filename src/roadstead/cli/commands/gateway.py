"""Commands for an endpoint's rate limits and guardrails."""

from collections.abc import Callable
from typing import Literal

from cyclopts import App

from roadstead.cli.output import print_json, print_table
from roadstead.core.errors import bad_request
from roadstead.core.items import Json

_SIDES = ("input", "output")
_BEHAVIORS = {"mask": "MASK", "block": "BLOCK", "allow": "NONE"}


def register(app: App) -> None:
    gateway = App(name="gateway", help="Limit an endpoint's rate, and mask or block what passes through it.")
    for command in (show, limit, guard, clear):
        gateway.command(command)
    app.command(gateway)


def show(name: str, /, *, json: bool = False) -> None:
    """Show an endpoint's limits and guardrails."""
    _run(name, None, json)


def limit(
    name: str,
    /,
    *,
    calls: int | None = None,
    tokens: int | None = None,
    each_caller: bool = False,
    user: str | None = None,
    group: str | None = None,
    json: bool = False,
) -> None:
    """Set a limit for each minute, by default on all callers together. With no number, remove that limit.

    Args:
        name: The endpoint or model.
        calls: The most calls in a minute.
        tokens: The most tokens in a minute, input and output together.
        each_caller: Count for each caller that has no limit of their own.
        user: Count for this user, or for an agent as service:ENDPOINT.
        group: Count for this group's members together.
        json: Print the controls as JSON.
    """
    if each_caller + (user is not None) + (group is not None) > 1:
        raise bad_request("Give only one of --each-caller, --user and --group.")
    whose = ("user_group" if group else "user" if user or each_caller else "endpoint", group or user)

    def change(gateway: Json) -> None:
        gateway["rate_limits"] = [
            old for old in gateway["rate_limits"] if (old["key"], old["principal"]) != whose
        ]
        if calls is not None or tokens is not None:
            gateway["rate_limits"].append(
                {"key": whose[0], "principal": whose[1], "calls": calls, "tokens": tokens}
            )

    _run(name, change, json)


def guard(
    name: str,
    /,
    *,
    personal_data: Literal["mask", "block", "allow"] | None = None,
    mask: list[str] | None = None,
    block: list[str] | None = None,
    allow: list[str] | None = None,
    only: Literal["input", "output"] | None = None,
    json: bool = False,
) -> None:
    """Mask or block personal data and keywords, in input and output. What is set already stays.

    Args:
        name: The endpoint or model.
        personal_data: What to do with email and IP addresses, and phone, card, bank and social security numbers.
        mask: A word or phrase to mask. May be repeated.
        block: A word or phrase that blocks the turn. May be repeated.
        allow: A word or phrase to take off those lists. May be repeated.
        only: Change just this direction.
        json: Print the controls as JSON.
    """
    named = {word.casefold() for words in (mask, block, allow) for word in words or ()}

    def change(gateway: Json) -> None:
        for rail in (gateway["guardrails"][side] for side in _SIDES if only in (None, side)):
            if personal_data is not None:
                rail["pii"] = {"behavior": _BEHAVIORS[personal_data]}
            for key, added in (("masked_keywords", mask), ("invalid_keywords", block)):
                rail[key] = [word for word in rail[key] if word.casefold() not in named] + (added or [])

    _run(name, change, json)


def clear(name: str, /, *, json: bool = False) -> None:
    """Remove all of an endpoint's limits and guardrails."""
    _run(name, dict.clear, json)


def _run(name: str, change: Callable[[Json], None] | None, as_json: bool) -> None:
    from roadstead.client import Client, path

    client, route = Client(), path("endpoints", name, "gateway")
    gateway = client.call("GET", route)
    if change is not None:
        change(gateway)
        gateway = client.call("PUT", route, gateway)
    print_json(gateway) if as_json else _print(gateway)


def _print(gateway: Json) -> None:
    whose = {"endpoint": "all callers together", "user": "each caller"}
    limits = [(e["principal"] or whose[e["key"]], e["calls"], e["tokens"]) for e in gateway["rate_limits"]]
    print_table(("LIMIT FOR", "CALLS A MINUTE", "TOKENS A MINUTE"), limits) if limits else print(
        "No rate limits."
    )
    print()
    words = {stored: word for word, stored in _BEHAVIORS.items()}
    rows = [
        (
            side,
            words[rail["pii"]["behavior"]],
            ", ".join(rail["masked_keywords"]),
            ", ".join(rail["invalid_keywords"]),
        )
        for side, rail in gateway["guardrails"].items()
    ]
    print_table(("DIRECTION", "PERSONAL DATA", "MASKED WORDS", "BLOCKED WORDS"), rows)
