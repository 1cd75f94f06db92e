"""The `roadstead` command. Each command imports what it needs when it runs, so that the others start quickly."""

import importlib
import pkgutil
import sys

from cyclopts import App, Group, Parameter

from roadstead.cli import commands
from roadstead.core.errors import RoadsteadError

_SECTIONS = {
    "Run agents": "demo serve check deploy chat list status logs traffic rollback delete gateway channel",
    "Review and evaluate": "review dataset evaluate runs monitor judges",
    "What agents use": "model index connection",
    "Stored turns": "sql export forward retention erase",
    "Access": "login token client user group grant grants revoke audit",
    "The installation": "backup restore move",
}


def build_app() -> App:
    app = App(
        name="roadstead",
        help="Serve, log, review and evaluate MLflow agents on your own machines.",
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
    )
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        importlib.import_module(module.name).register(app)
    for place, (title, names) in enumerate(_SECTIONS.items()):
        section = Group(title, sort_key=place)
        for position, name in enumerate(names.split()):
            app[name].group, app[name].sort_key = section, position
    app["--help"].group = app["--version"].group = Group("Options", sort_key=len(_SECTIONS))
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
