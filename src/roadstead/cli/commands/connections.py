"""Commands for connections."""

from cyclopts import App

from roadstead.cli.credentials import address
from roadstead.cli.output import print_json, print_table


def register(app: App) -> None:
    connection = App(name="connection", help="Register MCP servers for agents to use.")
    connection.command(add)
    connection.command(list_, name="list")
    connection.command(delete)
    app.command(connection)


def add(
    name: str, /, *, url: str, key_env: str | None = None, header: list[str] | None = None, json: bool = False
) -> None:
    """Register an MCP server, or replace its address and credentials. Only an admin may.

    Args:
        name: What agents and grants call it.
        url: The server's Streamable HTTP address.
        key_env: The variable of this shell that holds a bearer token for the server.
        header: NAME=VAR sends the header NAME with the value of this shell's variable VAR. May be repeated.
        json: Print the connection as JSON.
    """
    from roadstead.client import Client, path

    body = address(url, key_env, header)
    client = Client()
    added = client.call("PUT", path("connections", name), body)
    if json:
        print_json(added)
        return
    print(f"{name} is at {client.url}{added['path']}")
    print(f"  Give it to an agent:  roadstead deploy AGENT --resource uc_connection:{name}")
    print(f"  Give it to a user:    roadstead grant connection:{name} USER CAN_QUERY")


def list_(*, json: bool = False) -> None:
    """List the connections that you may see."""
    from roadstead.client import Client, path

    found = Client().call("GET", path("connections"))["connections"]
    rows = [(c["name"], c["origin"], ", ".join(c["header_names"] or ()), c["path"]) for c in found]
    print_json(found) if json else print_table(("NAME", "SERVER", "HEADERS", "PATH"), rows)


def delete(name: str, /) -> None:
    """Delete a connection, with its credentials and its grants."""
    from roadstead.client import Client, path

    Client().call("DELETE", path("connections", name))
    print(f"{name} is deleted.")
