"""Decide whether the schema needs work, and only then load Alembic, which is slow to import.

Revision NNNN is the file `versions/vNNNN_what_it_does.py`.
"""

from pathlib import Path

from sqlalchemy import Connection, column, func, inspect, select, table

from roadstead.core.errors import Code, RoadsteadError

FOLDER = Path(__file__).parent
# Not Alembic's default name, which MLflow uses and may have put in the same database.
VERSION_TABLE = "roadstead_schema"
ADVISORY_LOCK = int.from_bytes(b"roadstd")


def known_revisions() -> list[str]:
    return sorted(path.name[1:5] for path in (FOLDER / "versions").glob("v[0-9][0-9][0-9][0-9]_*.py"))


def to_head(connection: Connection) -> None:
    """Runs inside the caller's write transaction, which on SQLite already shuts out other processes."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(ADVISORY_LOCK)))
    current, known = revision_of(connection), known_revisions()
    if current == known[-1]:
        return
    if current is not None and current not in known:
        raise RoadsteadError(
            Code.INTERNAL_ERROR,
            f"This database was written by a newer Roadstead (its schema is {current}; this version knows"
            f" up to {known[-1]}). Upgrade Roadstead to use it.",
        )
    migrate_to(connection, "head")


def revision_of(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    revision: str | None = connection.scalar(select(table(VERSION_TABLE, column("version_num"))))
    return revision


def migrate_to(connection: Connection, revision: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    command.upgrade(config, revision)
