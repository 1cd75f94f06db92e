"""The `roadstead` command. Each command imports what it needs when it runs, so that the others start quickly."""

import importlib
import sys

from cyclopts import App, Parameter

from roadstead.core.errors import RoadsteadError

_COMMAND_MODULES = (
    "serve",
    "demo",
    "deploy",
    "endpoints",
    "check",
    "chat",
    "sql",
    "access",
    "models",
    "gateway",
    "index",
    "connections",
    "evaluate",
    "review",
)


def build_app() -> App:
    app = App(
        name="roadstead",
        help="Serve, log, review and evaluate MLflow agents on your own machines.",
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
    )
    for name in _COMMAND_MODULES:
        importlib.import_module(f"roadstead.cli.{name}").register(app)
    return app


def main() -> None:
    try:
        build_app()()
    except RoadsteadError as error:
        from roadstead.cli.output import printable

        print(printable("\n".join(filter(None, [f"Error: {error.message}", error.detail]))), file=sys.stderr)
        sys.exit(1)
    except BrokenPipeError:
        sys.exit(1)
