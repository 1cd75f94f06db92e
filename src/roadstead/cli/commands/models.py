"""Commands for models."""

from cyclopts import App

from roadstead.cli.credentials import address
from roadstead.cli.output import print_json, print_table


def register(app: App) -> None:
    model = App(name="model", help="Name the language and embedding models that agents may call.")
    model.command(add)
    model.command(list_, name="list")
    app.command(model)


def add(
    name: str,
    /,
    *,
    url: str,
    model: str | None = None,
    key_env: str | None = None,
    header: list[str] | None = None,
    json: bool = False,
) -> None:
    """Give a name to a model of an OpenAI-compatible service, or move the name to another. Only an admin may.

    Args:
        name: What agents call it, such as a name that one has in its code.
        url: The service's base URL, such as https://api.openai.com/v1.
        model: The model's name at the service, if that differs.
        key_env: The variable of this shell that holds the service's key.
        header: NAME=VAR sends the header NAME with the value of this shell's variable VAR. May be repeated.
        json: Print the model as JSON.
    """
    from roadstead.client import Client, path

    added = Client().call("PUT", path("models", name), {**address(url, key_env, header), "model": model})
    if json:
        print_json(added)
        return
    print(f"{name} is {added['model']} at {added['origin']}")
    print(f"  Try it:               roadstead chat {name}")
    print(f"  Give it to an agent:  roadstead deploy AGENT --resource model:{name}")


def list_(*, json: bool = False) -> None:
    """List the models that you may see. `roadstead delete NAME` removes one."""
    from roadstead.client import Client, path

    found = Client().call("GET", path("models"))["models"]
    rows = [(model["name"], model["model"], model["origin"]) for model in found]
    print_json(found) if json else print_table(("NAME", "MODEL", "SERVICE"), rows)
