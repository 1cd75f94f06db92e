"""Commands for gateway."""

from cyclopts import App


def register(app: App) -> None:
    pass
