"""Commands for index."""

from cyclopts import App


def register(app: App) -> None:
    pass
