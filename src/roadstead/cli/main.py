"""The `roadstead` command. Each command imports what it needs when it runs, so that the others start quickly."""

import sys

from cyclopts import App, Parameter

from roadstead.cli import (
    access,
    chat,
    check,
    connections,
    demo,
    deploy,
    endpoints,
    gateway,
    index,
    models,
    serve,
    sql,
)
from roadstead.core.errors import RoadsteadError


def build_app() -> App:
    app = App(
        name="roadstead",
        help="Serve, log, review and evaluate MLflow agents on your own machines.",
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
    )
    for module in (
        demo,
        serve,
        deploy,
        endpoints,
        check,
        chat,
        sql,
        access,
        models,
        index,
        connections,
        gateway,
    ):
        module.register(app)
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
