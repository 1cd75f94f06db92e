"""`roadstead serve` and `roadstead demo`."""

import os
from pathlib import Path

from cyclopts import App

_DEMO_AGENT = Path(__file__).parent.parent / "demo" / "docs_helper.py"


def register(app: App) -> None:
    app.command(serve)
    app.command(demo)


def serve(
    *sources: str,
    host: str | None = None,
    port: int | None = None,
    data: Path | None = None,
    database: str | None = None,
    workers: int = 1,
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
        reload: Follow edits. A change that does not load leaves the old code serving.
    """
    from roadstead.cli import node

    settings = node.load_settings(host=host, port=port, data=data, database=database)
    node.run(settings, sources, reload=reload, workers=workers)


def demo(
    *,
    model_url: str | None = None,
    host: str | None = None,
    port: int | None = None,
    data: Path | None = None,
) -> None:
    """Serve an example agent that answers from sample documents. It needs no key and no download.

    Args:
        model_url: An OpenAI-compatible base URL. With it the agent writes its answers; without, it quotes.
        host: The address to listen on (127.0.0.1).
        port: The port (8400).
        data: The folder for the database, logs and keys (~/.roadstead/data).
    """
    if model_url:
        os.environ["DEMO_MODEL_URL"] = model_url
    serve(str(_DEMO_AGENT), host=host, port=port, data=data)
