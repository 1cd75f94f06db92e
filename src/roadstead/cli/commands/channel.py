"""Commands for putting an endpoint in Microsoft Teams."""

from cyclopts import App

from roadstead.cli.commands.chat import parsed_custom_inputs
from roadstead.cli.credentials import secret
from roadstead.cli.output import print_json, print_table
from roadstead.core.items import without_nulls


def register(app: App) -> None:
    channel = App(name="channel", help="Put an endpoint in Microsoft Teams or another Bot Framework channel.")
    channel.command(add)
    channel.command(list_, name="list")
    channel.command(delete)
    app.command(channel)


def add(
    name: str,
    /,
    *,
    app_id: str,
    tenant: str,
    secret_env: str,
    channel: list[str] | None = None,
    custom_inputs: str | None = None,
    json: bool = False,
) -> None:
    """Let an Azure Bot answer with an endpoint, or replace its settings. Everyone in the tenant can then ask it.

    Args:
        name: The endpoint.
        app_id: The bot's Microsoft App ID.
        tenant: The id of the Entra tenant that the bot and its users are in.
        secret_env: The variable of this shell that holds the bot's client secret.
        channel: A channel to answer on, such as webchat. May be repeated. Without it, msteams.
        custom_inputs: A JSON object to send with every message.
        json: Print the bot as JSON.
    """
    from roadstead.client import Client, path

    body = {
        "app_id": app_id,
        "tenant": tenant,
        "secret": secret(secret_env, "--secret-env"),
        "channels": channel,
        "custom_inputs": parsed_custom_inputs(custom_inputs),
    }
    client = Client()
    bot = client.call("PUT", path("endpoints", name, "channels", "teams"), without_nulls(body))
    if json:
        print_json(bot)
        return
    print(f"{name} answers on {', '.join(bot['channels'])}. In Azure, set the bot's messaging endpoint to:")
    print(f"  {client.url if client.url.startswith('https') else 'https://YOUR-PUBLIC-HOST'}{bot['path']}")


def list_(*, json: bool = False) -> None:
    """List the bots of the endpoints that you manage."""
    from roadstead.client import Client, path

    found = Client().call("GET", path("channels"))
    rows = [(b["endpoint"], ", ".join(b["channels"]), b["app_id"], b["tenant"], b["path"]) for b in found]
    print_json(found) if json else print_table(("ENDPOINT", "CHANNELS", "APP ID", "TENANT", "PATH"), rows)


def delete(name: str, /) -> None:
    """Delete an endpoint's bot and its secret. Its turns stay."""
    from roadstead.client import Client, path

    Client().call("DELETE", path("endpoints", name, "channels", "teams"))
    print(f"{name} no longer answers in channels.")
