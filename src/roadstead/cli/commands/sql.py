"""`roadstead sql`."""

import os
from pathlib import Path
from typing import Any

from cyclopts import App

from roadstead.cli.output import print_json, print_table
from roadstead.core.errors import bad_request
from roadstead.discovery import NoServerError, default_data_folder

_WIDEST_CELL = 80


def register(app: App) -> None:
    app.command(sql)


def sql(query: str, /, *, json: bool = False, data: Path | None = None, database: str | None = None) -> None:
    """Run one read-only query on the inference tables.

    Args:
        query: One SQL statement.
        json: Print an array of row objects, with long values whole.
        data: Read this data folder directly, with no server.
        database: Read this database URL directly, with no server.
    """
    columns, rows = _from_database(query, data, database) if data or database else _from_server(query)
    if json:
        names = [name if columns.index(name) == n else f"{name}_{n + 1}" for n, name in enumerate(columns)]
        print_json([dict(zip(names, row, strict=True)) for row in rows])
    else:
        print_table(columns, rows, widest=_WIDEST_CELL)


def _from_server(query: str) -> tuple[list[str], list[list[Any]]]:
    from roadstead.client import Client, path

    try:
        client = Client()
    except NoServerError:
        is_stored_here = {"ROADSTEAD_DATA", "ROADSTEAD_DATABASE"} & os.environ.keys()
        if not is_stored_here and not default_data_folder().exists():
            raise
        return _from_database(query, None, None)
    result = client.call("POST", path("sql"), {"query": query})
    return result["columns"], result["rows"]


def _from_database(query: str, data: Path | None, url: str | None) -> tuple[list[str], list[list[Any]]]:
    import asyncio

    from roadstead.cli.node import load_settings
    from roadstead.store.database import Database
    from roadstead.store.sql import run_query

    settings = load_settings(data=data, database=url)
    if settings.database is None and not (settings.data / "roadstead.db").exists():
        raise bad_request(f"There is no Roadstead database in {settings.data}.")
    database = Database(settings.database_url)
    try:
        result = asyncio.run(run_query(database, query))
    finally:
        database.close()
    return result.columns, result.rows
