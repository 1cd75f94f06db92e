"""The command that writes an endpoint's tables to files."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from cyclopts import App

from roadstead.cli.output import print_json, print_table
from roadstead.core.errors import bad_request, needs_extra


def register(app: App) -> None:
    app.command(export)


def export(
    name: str,
    folder: str,
    /,
    *,
    format: Literal["parquet", "delta"] = "parquet",
    table: list[Literal["payload", "request_logs", "assessment_logs"]] | None = None,
    rows_per_file: int = 250_000,
    json: bool = False,
) -> None:
    """Write an endpoint's inference tables to Parquet or Delta. Each run adds only what is new.

    Args:
        name: The endpoint. You need CAN_MANAGE on it.
        folder: Gets one folder for each table.
        format: delta needs the `delta` extra.
        table: Only this table. May be repeated.
        rows_per_file: Begin a new file once one has this many rows.
        json: Print what was added as JSON.
    """
    from roadstead.client import Client
    from roadstead.outbound.export import Export
    from roadstead.outbound.parquet import ParquetFolder

    if "://" in folder or not folder:
        raise bad_request("Give a folder on this machine. It can be copied to object storage afterwards.")
    if rows_per_file < 1:
        raise bad_request("--rows-per-file must be at least 1.")
    target = ParquetFolder
    if format == "delta":
        try:
            from roadstead.outbound.delta import DeltaFolder
        except ModuleNotFoundError as error:
            raise needs_extra("Delta", "delta") from error
        target = DeltaFolder
    job = Export(client=Client(), endpoint=name, format=target, rows_per_file=rows_per_file, on_wait=_say_why)
    done = job.run(Path(folder).expanduser(), table or ())
    if json:
        print_json([asdict(one) for one in done])
    else:
        print_table(("TABLE", "NEW ROWS", "FOLDER"), [(one.table, one.rows, one.path) for one in done])


def _say_why(folder: Path) -> None:
    print(f"Waiting for another export to {folder}.", file=sys.stderr)
