"""The terminal's side of an evaluation: the user's code and progress."""

import contextlib
import runpy
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from roadstead.core.errors import bad_request
from roadstead.evaluation.engine import OnRow
from roadstead.evaluation.results import Row
from roadstead.evaluation.values import describe


def load_object(place: str) -> Any:
    file, _, name = place.rpartition(":")
    if not Path(file).is_file():
        raise bad_request(f"{place} must be FILE.py:NAME, and the file must exist.")
    sys.path.insert(0, str(Path(file).absolute().parent))
    try:
        names = runpy.run_path(file, run_name=Path(file).stem)
    except Exception as error:
        raise bad_request(f"{file} cannot be loaded. {describe(error)}") from error
    if name not in names:
        raise bad_request(f"{file} has nothing named {name}.")
    return names[name]


@contextlib.contextmanager
def progress(total: int) -> Iterator[OnRow]:
    """A bar on a terminal, and a line for each tenth in a log. What the user's code prints goes there too."""
    console = Console(stderr=True)
    columns = ("Judging", BarColumn(), MofNCompleteColumn(), "{task.description}", TimeRemainingColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task, done, failed = bar.add_task("", total=total), 0, 0

    def on_row(position: int, row: Row) -> None:
        nonlocal done, failed
        done, failed = done + 1, failed + (row.overall.status == "no")
        bar.update(task, completed=done, description=f"{failed} failed")
        if not console.is_terminal and done % max(10, total // 10) == 0:
            print(f"Judged {done} of {total} rows; {failed} failed.", file=sys.stderr)

    try:
        with contextlib.redirect_stdout(sys.stderr), contextlib.nullcontext() if bar.disable else bar:
            yield on_row
    except KeyboardInterrupt:
        print(
            f"Stopped after {done} of {total} rows. The same command resumes from the cache.", file=sys.stderr
        )
        sys.exit(130)
