"""`roadstead check`."""

import math
import sys
from json import loads

from cyclopts import App

from roadstead.cli.output import print_json, printable
from roadstead.core.errors import bad_request
from roadstead.core.items import Json


def register(app: App) -> None:
    app.command(check)


def check(
    source: str,
    /,
    message: str | None = None,
    *,
    custom_inputs: str | None = None,
    body: str | None = None,
    env: list[str] | None = None,
    resource: list[str] | None = None,
    on_behalf_of: bool = False,
    as_me: bool = False,
    timeout: float = 120,
    no_run: bool = False,
    strict: bool = False,
    json: bool = False,
) -> None:
    """Read an agent, load it, call it both ways, and say what is wrong. It needs no server.

    Args:
        source: A Python file, a saved model's folder or an MLflow model URI.
        message: What to ask. By default, the model's input example or a greeting.
        custom_inputs: A JSON object to send with it.
        body: A whole request as a JSON object, for an agent that takes JSON of its own.
        env: NAME=VALUE for the agent, or NAME alone to pass this shell's value. May be repeated.
        resource: TYPE:NAME of a model, endpoint, index or connection that the agent may use. May be repeated.
        on_behalf_of: The agent will be deployed to act with its callers' credentials.
        as_me: Let the agent call your server, with the rights that it would have if you deployed it.
        timeout: Seconds allowed for loading, and for each call.
        no_run: Only read the source. None of the agent's code runs.
        strict: Fail on warnings too.
        json: Print the report as JSON.
    """
    from roadstead.check import report
    from roadstead.check.layout import Page
    from roadstead.check.resources import parse_resource
    from roadstead.check.trial import Plan
    from roadstead.cli import sources
    from roadstead.cli.commands import deploy
    from roadstead.client import Client
    from roadstead.discovery import default_data_folder

    if not 0 < timeout < math.inf:
        raise bad_request("--timeout must be more than 0 seconds, and finite.")
    variables = dict(map(deploy.variable, env or ()))
    if as_me and on_behalf_of and "DATABRICKS_HOST" in variables:
        raise bad_request(
            "--as-me with --on-behalf-of would send a token of yours to the given DATABRICKS_HOST."
        )
    plan = Plan(
        data=default_data_folder(),
        env=variables,
        message=message,
        body=_object(body, "--body"),
        custom_inputs=_object(custom_inputs, "--custom-inputs"),
        seconds=timeout,
        resources=[parse_resource(text) for text in resource or ()],
        on_behalf_of=on_behalf_of,
        lender=Client() if as_me else None,
    )
    try:
        # A server may keep its database here later, and leaves the mode of a folder that exists.
        plan.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise bad_request(f"The data folder {plan.data} cannot be used: {error.strerror}.") from None
    _, path = sources.locate(source, plan.data)
    files = sources.watched_files(path)
    result = report.check(path, files, plan, run=not no_run)
    if json:
        print_json(result.as_json(strict=strict))
    else:
        Page(result, printable).print(source, strict=strict)
    if not result.passes(strict=strict):
        sys.exit(1)


def _object(text: str | None, option: str) -> Json | None:
    if text is None:
        return None
    try:
        value = loads(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise bad_request(f'{option} must be a JSON object, such as {{"region": "north"}}.')
    return value
