"""Commands for connections."""

from cyclopts import App


def register(app: App) -> None:
    pass
