"""Commands for evaluation."""

from cyclopts import App


def register(app: App) -> None:
    pass
