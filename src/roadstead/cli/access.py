"""Commands for tokens and grants."""

from cyclopts import App

from roadstead.cli.output import print_json
from roadstead.core.levels import Level


def register(app: App) -> None:
    token = App(name="token", help="Make tokens.")
    token.command(create)
    app.command(token)
    app.command(grant)


def create(user: str, /, *, json: bool = False) -> None:
    """Make a token for a user, and the user if new. It is shown only once."""
    from roadstead.client import Client, path

    made = Client().call("POST", path("tokens"), {"user": user})
    print_json(made) if json else print(made["token"])


def grant(name: str, principal: str, level: str, /) -> None:
    """Give a user CAN_VIEW, CAN_QUERY, CAN_REVIEW or CAN_MANAGE on an endpoint."""
    from roadstead.client import Client, path

    made = Client().call(
        "POST", path("endpoints", name, "grants"), {"principal": principal, "level": level.upper()}
    )
    print(f"{principal} has {Level(made['level'])} on {name}.")
