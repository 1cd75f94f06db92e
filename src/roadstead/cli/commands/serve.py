"""`roadstead serve`."""

from pathlib import Path

from cyclopts import App

from roadstead.cli import memory


def register(app: App) -> None:
    app.command(serve)


def serve(
    *sources: str,
    host: str | None = None,
    port: int | None = None,
    data: Path | None = None,
    database: str | None = None,
    workers: int = 1,
    resource: list[str] | None = None,
    on_behalf_of: bool = False,
    reload: bool = False,
) -> None:
    """Run the server, and serve the agents that you name.

    Args:
        sources: Python files, saved models' folders or MLflow model URIs.
        host: The address to listen on (127.0.0.1).
        port: The port (8400). With 0, any free one.
        data: The folder for the database, logs and keys (~/.roadstead/data).
        database: A PostgreSQL URL, in place of SQLite in the data folder.
        workers: Worker processes for each agent.
        resource: TYPE:NAME of a model, endpoint, index or connection that the agent may use. May be repeated.
        on_behalf_of: Let the agent act for each turn's caller.
        reload: Follow edits. A change that does not load leaves the old code serving.
    """
    memory.before_loading()
    from roadstead.cli import node

    settings = node.load_settings(host=host, port=port, data=data, database=database)
    node.run(
        settings, sources, reload=reload, workers=workers, resources=resource or [], on_behalf_of=on_behalf_of
    )
