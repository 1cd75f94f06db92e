"""Commands for models."""

from cyclopts import App


def register(app: App) -> None:
    pass
