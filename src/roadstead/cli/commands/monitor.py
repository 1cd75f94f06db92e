"""`roadstead monitor`."""

from typing import Any

from cyclopts import App

from roadstead.cli.judge_flags import listed
from roadstead.cli.output import print_json, printable


def register(app: App) -> None:
    monitor = App(name="monitor", help="Judge a sample of an endpoint's live turns in the background.")
    for command in (start, status, stop):
        monitor.command(command)
    app.command(monitor)


def start(
    endpoint: str,
    /,
    *,
    sample: float = 0.1,
    judge: str = "local",
    metrics: str | None = None,
    guideline: list[str] | None = None,
    json: bool = False,
) -> None:
    """Start an endpoint's monitor, or replace its settings. The scores join its dashboard.

    Args:
        endpoint: The endpoint.
        sample: The share of answered turns to judge, above 0 and up to 1.
        judge: `local`, or the name of a model on the server.
        metrics: The built-in judges to run, with commas between. By default, all that have their inputs.
        guideline: A rule that every response must follow. May be repeated.
        json: Print JSON.
    """
    settings = {"sample": sample, "judge": judge, "metrics": listed(metrics), "guidelines": guideline or []}
    _show("PUT", endpoint, settings, json)


def status(endpoint: str, /, *, json: bool = False) -> None:
    """Show an endpoint's monitor.

    Args:
        endpoint: The endpoint.
        json: Print JSON.
    """
    _show("GET", endpoint, None, json)


def stop(endpoint: str, /) -> None:
    """Stop an endpoint's monitor. Its scores stay.

    Args:
        endpoint: The endpoint.
    """
    _show("DELETE", endpoint, None, False)


def _show(method: str, endpoint: str, body: Any, as_json: bool) -> None:
    from roadstead.client import Client, path

    client = Client()
    monitor = client.call(method, path("endpoints", endpoint, "monitor"), body)["monitor"]
    if as_json:
        print_json(monitor)
    elif monitor is None:
        print(f"{endpoint} is not monitored.")
    else:
        settings = monitor["settings"]
        print(
            f"{settings['sample'] * 100:g}% of the turns of {endpoint} go to the judge {settings['judge']}."
        )
        print(f"  So far:  {monitor['judged']} judged, {monitor['skipped']} skipped")
        print(f"  Scores:  {client.url}/app/endpoints/{endpoint}/dashboard")
        if monitor["last_error"]:
            print(printable(f"  Error:   {monitor['last_error']}"))
