"""`roadstead demo`."""

import os
from pathlib import Path

from cyclopts import App

from roadstead.cli import memory

_DEMO = Path(__file__).parents[2] / "demo"
_INDEX = "demo.documents"


def register(app: App) -> None:
    app.command(demo)


def demo(
    *,
    model_url: str | None = None,
    host: str | None = None,
    port: int | None = None,
    data: Path | None = None,
    no_open: bool = False,
) -> None:
    """Serve an example agent that answers from sample documents. It needs no key and no download.

    Args:
        model_url: An OpenAI-compatible base URL. With it the agent writes its answers; without, it quotes.
        host: The address to listen on (127.0.0.1).
        port: The port (8400).
        data: The folder for the database, logs and keys (~/.roadstead/data).
        no_open: Do not open the playground in a browser.
    """
    memory.before_loading()
    from roadstead.cli import node

    if model_url:
        os.environ["DEMO_MODEL_URL"] = model_url
    settings = node.load_settings(host=host, port=port, data=data)
    agent = str(_DEMO / "docs_helper.py")
    node.run(
        settings,
        [agent],
        reload=False,
        resources=[f"index:{_INDEX}"],
        example={"input": "What does a visitor berth cost?"},
        set_up=_index_documents,
        is_demo=True,
        opens_browser=not no_open,
    )


def _index_documents(url: str, admin_token: str) -> None:
    from roadstead.client import Client
    from roadstead.resources.search.sync import Sync

    Sync(Client(url, admin_token), _INDEX).run([_DEMO / "documents"])
