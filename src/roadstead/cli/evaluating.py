"""The terminal's side of an evaluation: the user's code, progress and the summary."""

import contextlib
import runpy
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from roadstead.cli.output import print_table, printable
from roadstead.core.errors import bad_request
from roadstead.evaluation.engine import OnRow, judge_names
from roadstead.evaluation.options import Options
from roadstead.evaluation.results import OVERALL, Row
from roadstead.evaluation.summary import Summary
from roadstead.evaluation.values import describe

_EXAMPLES = 5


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


def check_minimums(minimums: Mapping[str, float], options: Mapping[str, Any]) -> None:
    """A misspelt name is found before the run, not after it."""
    names = [OVERALL, *judge_names(Options(**options))]
    for name in minimums:
        if name not in names and name.partition("/")[0] not in names:
            raise bad_request(f"--min names {name}, which is not a judge of this run: {', '.join(names)}.")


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


def print_summary(summary: Summary, rows: Sequence[Row], shortfalls: Sequence[str]) -> None:
    judges = {name: tally for name, tally in summary.judges.items() if tally.ran}
    print_table(
        ("JUDGE", "SCORE", "YES", "NO", "NOT SCORED", "ERRORS"),
        [
            (name, "-" if t.value is None else f"{t.value:.3f}", t.yes, t.no, t.not_scored, t.errors)
            for name, t in judges.items()
        ],
    )
    notes = [f"{name}: {_brief(tally.reason)}" for name, tally in judges.items() if tally.reason]
    if idle := [name for name in summary.judges if name not in judges]:
        notes.append(f"Nothing to judge for {', '.join(idle)}.")
    _section("Not scored, and errors", notes)
    _section("Root causes", [f"{cause}: {count}" for cause, count in summary.root_causes.items()])
    failures = [(number, row) for number, row in enumerate(rows, start=1) if row.root_cause]
    examples = [
        f"Row {number}: {_brief(row.case.question)}\n  {row.root_cause}: {_brief(row.root_cause_rationale or '')}"
        for number, row in failures[:_EXAMPLES]
    ]
    _section("First failures", examples)
    costs = {name: value for name, value in summary.metrics.items() if name.startswith("agent/")}
    _section(
        "Agent", [f"{name.removeprefix('agent/')}: {round(value, 3):g}" for name, value in costs.items()]
    )
    _section("Below the minimum", shortfalls)


def _brief(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 200 else line[:199] + "…"


def _section(title: str, lines: Sequence[str]) -> None:
    if lines:
        print(f"\n{title}\n" + textwrap.indent(printable("\n".join(lines)), "  "))
