"""Commands that forward traces and assessments to other systems."""

from base64 import b64encode
from datetime import UTC, datetime

from cyclopts import App

from roadstead.cli.credentials import address, secret
from roadstead.cli.output import print_json, print_table, printable
from roadstead.core.errors import bad_request


def register(app: App) -> None:
    forward = App(name="forward", help="Send traces to an MLflow server or an OTLP collector.")
    forward.command(add)
    forward.command(list_, name="list")
    forward.command(remove)
    app.command(forward)


def add(
    name: str,
    /,
    *,
    mlflow: str | None = None,
    otlp: str | None = None,
    endpoint: str | None = None,
    experiment: str | None = None,
    history: bool = False,
    key_env: str | None = None,
    login_env: str | None = None,
    header: list[str] | None = None,
    json: bool = False,
) -> None:
    """Start forwarding, or replace a forward's address and credentials. Only an admin may.

    Args:
        name: What to call the forward.
        mlflow: The address of an MLflow tracking server. It gets traces and assessments.
        otlp: The address of an OTLP/HTTP collector. It gets traces.
        endpoint: Only this endpoint's turns.
        experiment: The MLflow experiment. Without it, each endpoint has one of its own name.
        history: Also send the turns that are stored already.
        key_env: The variable of this shell that holds a bearer token.
        login_env: The variable of this shell that holds USER:PASSWORD, for basic authentication.
        header: NAME=VAR sends the header NAME with the value of this shell's variable VAR. May be repeated.
        json: Print the forward as JSON.
    """
    from roadstead.client import Client, path

    if (mlflow is None) == (otlp is None):
        raise bad_request("Give either --mlflow URL or --otlp URL.")
    where = address(mlflow or otlp or "", key_env, header)
    if login_env is not None:
        login = b64encode(secret(login_env, "--login-env").encode()).decode()
        where["headers"]["Authorization"] = f"Basic {login}"
    body = {
        **where,
        "kind": "otlp" if mlflow is None else "mlflow",
        "endpoint": endpoint,
        "experiment": experiment,
        "history": history,
    }
    added = Client().call("PUT", path("forwards", name), body)
    if json:
        print_json(added)
        return
    print(f"{name} sends the traces of {added['endpoint'] or 'every endpoint'} to {added['origin']}")
    print("  See how far it is:  roadstead forward list")


def list_(*, json: bool = False) -> None:
    """Show each forward with its lag and its last error."""
    from roadstead.client import Client, path

    found = Client().call("GET", path("forwards"))["forwards"]
    if json:
        print_json(found)
        return
    rows = [
        (
            *(one["name"], one["kind"], one["origin"], one["endpoint"] or "(all)"),
            *(one["traces_sent"], one["waiting"], f"{one['lag_seconds']:.0f} s", one["rejected"]),
        )
        for one in found
    ]
    print_table(("NAME", "KIND", "TO", "ENDPOINT", "TRACES SENT", "WAITING", "LAG", "REJECTED"), rows)
    for one in found:
        if one["last_error"]:
            moment = datetime.fromtimestamp(one["last_error_at"] / 1000, UTC)
            print(
                printable(f"{one['name']} last failed at {moment:%Y-%m-%d %H:%M:%S} UTC. {one['last_error']}")
            )


def remove(name: str, /) -> None:
    """Stop a forward, and forget its credentials and its position."""
    from roadstead.client import Client, path

    Client().call("DELETE", path("forwards", name))
    print(f"{name} is removed.")
