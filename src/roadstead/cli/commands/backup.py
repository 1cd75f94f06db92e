"""`roadstead backup`, `restore` and `move`. They open the database and the storage themselves, as a server does."""

from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import App

from roadstead.cli.output import print_json, printable

if TYPE_CHECKING:
    from roadstead.cli.copying import Outcome


def register(app: App) -> None:
    app.command(backup)
    app.command(restore)
    app.command(move)


def backup(
    file: Path,
    /,
    *,
    data: Path | None = None,
    database: str | None = None,
    with_key: bool = False,
    json: bool = False,
) -> None:
    """Write the database, bundles and indexes to one file. The server may keep running.

    Args:
        file: The new ZIP file.
        data: The server's data folder.
        database: The server's database URL, unless it is SQLite in the data folder.
        with_key: Put the secret key in the file, so that whoever has the file can read the stored secrets.
    """
    from roadstead.cli import copying, node

    outcome = copying.back_up(node.load_settings(data=data, database=database), file, with_key=with_key)
    _report(outcome, f"Saved {{}} to {file}.", json)


def restore(
    file: Path,
    /,
    *,
    data: Path | None = None,
    database: str | None = None,
    replace: bool = False,
    lose_secrets: bool = False,
    keep_access: bool = False,
    json: bool = False,
) -> None:
    """Put a backup into SQLite or PostgreSQL, and its files into the storage.

    Args:
        file: What `roadstead backup` wrote.
        data: The data folder.
        database: A PostgreSQL URL, in place of SQLite in the data folder.
        replace: Erase the installation that is there. Its servers may keep running.
        lose_secrets: Go on without the backup's secret key. Stored secrets must then be given again.
        keep_access: Trust the backup's credentials and grants. What is known to be revoked stays so.
    """
    from roadstead.cli import copying, node

    settings = node.load_settings(data=data, database=database)
    outcome = copying.restore(
        settings, file, replace=replace, lose_secrets=lose_secrets, keep_access=keep_access
    )
    _report(outcome, "Restored {}.", json)


def move(
    to: str,
    /,
    *,
    storage: str | None = None,
    data: Path | None = None,
    replace: bool = False,
    json: bool = False,
) -> None:
    """Copy a stopped SQLite installation to PostgreSQL, whole. The old one is left as it is.

    Args:
        to: The PostgreSQL URL.
        storage: The new storage: a folder or s3://BUCKET/PREFIX. Without it, the old one stays in use.
        data: The old data folder.
        replace: Erase the installation that is in that PostgreSQL database.
    """
    from roadstead.cli import copying, node

    _report(copying.move(node.load_settings(data=data), to, storage, replace=replace), "Moved {}.", json)


def _report(outcome: "Outcome", sentence: str, json: bool) -> None:
    if json:
        print_json(vars(outcome))
        return
    counts = (
        f"{sum(outcome.tables.values()):,} rows of {len(outcome.tables)} tables and {outcome.files:,} files"
    )
    print(printable("\n".join([sentence.replace("{}", counts, 1), *outcome.notes])))
