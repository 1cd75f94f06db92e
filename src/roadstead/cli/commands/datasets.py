"""`roadstead dataset`."""

import sys
from pathlib import Path
from typing import Any

from cyclopts import App

from roadstead.cli.output import print_json, print_table, printable
from roadstead.core.errors import bad_request


def register(app: App) -> None:
    dataset = App(name="dataset", help="Named evaluation sets, made from logged turns and files.")
    for command in (add, upload, export, delete):
        dataset.command(command)
    dataset.command(list_datasets, name="list")
    app.command(dataset)


def add(endpoint: str, name: str, /, *turns: str, reviewed: int = 0, json: bool = False) -> None:
    """Add logged turns, with what their reviewers expect, to a dataset. It is made if it is new.

    Args:
        endpoint: The endpoint that logged them.
        name: The dataset.
        turns: Ids of turns.
        reviewed: Add so many of the newest turns that people rated, corrected or answered questions about.
        json: Print JSON.
    """
    from roadstead.client import Client, path

    if not turns and not reviewed:
        raise bad_request("Give the ids of turns, or --reviewed 100 for the newest that people reviewed.")
    route = path("endpoints", endpoint, "datasets", name, "turns")
    _print_growth(Client().call("POST", route, {"turn_ids": turns, "reviewed": reviewed}), json)


def upload(endpoint: str, name: str, file: Path, /, *, json: bool = False) -> None:
    """Add a file's rows to a dataset. It is made if it is new, and rows that it already has are replaced.

    Args:
        endpoint: The endpoint that the dataset belongs to.
        name: The dataset.
        file: JSONL, JSON, CSV, Excel, Parquet or YAML.
        json: Print JSON.
    """
    from roadstead.client import Client, path

    route = path("endpoints", endpoint, "datasets", name, "file")
    try:
        content = file.open("rb")
    except OSError as error:
        raise bad_request(f"{file} cannot be read: {error.strerror}.") from None
    with content:
        _print_growth(Client().call("POST", route, content=content, params={"filename": file.name}), json)


def list_datasets(*, json: bool = False) -> None:
    """List the datasets of the endpoints that you manage.

    Args:
        json: Print JSON.
    """
    from roadstead.client import Client, path

    found = Client().call("GET", path("datasets"))
    if json:
        print_json(found)
    else:
        print_table(
            ("ENDPOINT", "DATASET", "ROWS"), [(one["endpoint"], one["name"], one["rows"]) for one in found]
        )


def export(endpoint: str, name: str, file: Path, /) -> None:
    """Write a dataset to a file that `roadstead evaluate` and `roadstead dataset upload` read.

    Args:
        endpoint: The endpoint that the dataset belongs to.
        name: The dataset.
        file: A .jsonl, .json, .csv or .xlsx file.
    """
    from roadstead.client import Client
    from roadstead.evaluation.export import check_whole, table_bytes, write_file
    from roadstead.evaluation.stored import Dataset

    rows = [
        {**case.extra, "request_id": case.key, "request": case.request, **case.expectations, **case.stored}
        for case in Dataset(endpoint, name).cases(Client())
    ]
    columns = dict.fromkeys(column for row in rows for column, value in row.items() if value is not None)
    records = [{column: row.get(column) for column in columns} for row in rows]
    check_whole(records, file)
    write_file(table_bytes(records, file.name), file)


def delete(endpoint: str, name: str, /) -> None:
    """Delete a dataset. Its runs stay.

    Args:
        endpoint: The endpoint that the dataset belongs to.
        name: The dataset.
    """
    from roadstead.client import Client, path

    Client().call("DELETE", path("endpoints", endpoint, "datasets", name))


def _print_growth(grown: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(grown)
        return
    for reason in grown["left_out"]:
        print(printable(f"Left out {reason}"), file=sys.stderr)
    print(f"{grown['name']}: {grown['added']} added, {grown['replaced']} replaced, {grown['rows']} in all.")
    print(f"  Evaluate it:  roadstead evaluate {grown['name']} --endpoint {grown['endpoint']}")
