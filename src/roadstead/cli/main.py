"""The `roadstead` command. Each command imports what it needs when it runs, so that the others start quickly."""

import importlib
import pkgutil
import sys

from cyclopts import App, Parameter

from roadstead.cli import commands
from roadstead.core.errors import RoadsteadError


def build_app() -> App:
    app = App(
        name="roadstead",
        help="Serve, log, review and evaluate MLflow agents on your own machines.",
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
    )
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        importlib.import_module(module.name).register(app)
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
