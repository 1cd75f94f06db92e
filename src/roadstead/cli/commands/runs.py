"""`roadstead runs`."""

from datetime import datetime
from pathlib import Path
from typing import Any

from cyclopts import App

from roadstead.cli.output import print_json, print_table


def register(app: App) -> None:
    runs = App(name="runs", help="An endpoint's stored evaluation runs.")
    runs.command(list_runs, name="list")
    for command in (show, compare, delete):
        runs.command(command)
    app.command(runs)


def list_runs(endpoint: str, /, *, json: bool = False) -> None:
    """List an endpoint's newest runs.

    Args:
        endpoint: The endpoint.
        json: Print JSON.
    """
    found = _call("GET", endpoint)
    if json:
        print_json(found)
        return
    rows = [
        (
            *(run[key] for key in ("number", "source", "version", "judge", "state")),
            run["summary"] and f"{run['summary']['judges']['overall']['yes']} of {run['total']}",
            f"{datetime.fromtimestamp(run['created_at'] / 1000):%Y-%m-%d %H:%M}",
        )
        for run in found
    ]
    print_table(("RUN", "DATASET", "VERSION", "JUDGE", "STATE", "PASSED", "STARTED"), rows)


def show(endpoint: str, run: int, /, *, out: Path | None = None, json: bool = False) -> None:
    """Show a run's scores and failures, or save it.

    Args:
        endpoint: The endpoint.
        run: The run's number.
        out: Write every row to this .html, .jsonl, .json, .csv or .xlsx file.
        json: Print the run and its summary as JSON.
    """
    from roadstead.cli.output import printable
    from roadstead.cli.verdicts import print_summary
    from roadstead.client import Client
    from roadstead.evaluation.export import write_file
    from roadstead.evaluation.report import run_bytes, run_title
    from roadstead.evaluation.stored import run_rows
    from roadstead.evaluation.summary import summarise

    stored = _call("GET", endpoint, run)
    rows = run_rows(Client(), endpoint, run) if out or not json else []
    if out is not None:
        write_file(run_bytes(rows, out.name, run_title(endpoint, stored)), out)
    if json:
        print_json(stored)
        return
    state = f"{stored['state']}, {stored['done']} of {stored['total']} rows. {stored['message']}".strip()
    print(printable(f"{run_title(endpoint, stored)} is {state}\n"))
    print_summary(summarise(rows), rows, ())


def compare(endpoint: str, before: int, after: int, /, *, json: bool = False) -> None:
    """Show what got better and worse between two runs, with a paired 95% interval for each judge.

    Args:
        endpoint: The endpoint.
        before: The number of the earlier run.
        after: The number of the later run.
        json: Print JSON, with every row that changed.
    """
    import msgspec

    from roadstead.cli.verdicts import print_comparison
    from roadstead.evaluation.comparison import RunComparison

    compared = _call("GET", endpoint, after, "against", before)
    if json:
        print_json(compared)
        return
    judges = [_call("GET", endpoint, number)["judge"] for number in (before, after)]
    print_comparison(msgspec.convert(compared, RunComparison), *judges)


def delete(endpoint: str, run: int, /) -> None:
    """Delete a run, stopping it if it is under way.

    Args:
        endpoint: The endpoint.
        run: The run's number.
    """
    _call("DELETE", endpoint, run)


def _call(method: str, endpoint: str, *rest: object) -> Any:
    from roadstead.client import Client, path

    return Client().call(method, path("endpoints", endpoint, "evaluations", *map(str, rest)))
