"""Lays a report out for a person."""

import linecache
import textwrap
from collections.abc import Callable
from pathlib import Path

from rich.console import Console
from rich.text import Text

from roadstead.check.findings import ERROR, NOTE, WARNING, Finding, Place, Severity
from roadstead.check.report import Report
from roadstead.check.trial import Attempt

_COLOURS = {ERROR: "bold red", WARNING: "bold yellow", NOTE: "bold blue"}
_WIDEST = 100
_PREVIEW = 56


class Page:
    def __init__(self, report: Report, printable: Callable[[str], str]) -> None:
        self._report = report
        self._printable = printable
        self._console = Console(highlight=False, soft_wrap=True)

    def print(self, title: str, *, strict: bool) -> None:
        report = self._report
        self._line((title, "bold"), (f"  {report.style}" if report.style else "", "dim"))
        self._steps()
        for finding in report.findings:
            self._finding(finding)
        self._migration()
        self._portability()
        counts = [_counted(count, kind) for kind in Severity if (count := report.count(kind))]
        verdict = ("Passed", "bold green") if report.passes(strict=strict) else ("Failed", "bold red")
        self._line()
        self._line(verdict, f": {', '.join(counts) or 'nothing to fix'}.")

    def _steps(self) -> None:
        report = self._report
        read = _counted(len(report.files_read), "file")
        self._step(bool(report.files_read) or None, "read", read if report.files_read else "no source")
        if report.skipped:
            self._step(None, "load", f"not tried: {report.skipped}")
        else:
            self._step(report.trial.ready is not None, "load", "" if report.trial.ready else "failed")
        for attempt in report.trial.attempts:
            self._step(attempt.error is None, "stream" if attempt.stream else "call", _outcome(attempt))

    def _step(self, went_well: bool | None, name: str, outcome: str) -> None:
        mark = {True: ("✓", "green"), False: ("✗", "red"), None: ("-", "dim")}[went_well]
        self._line("  ", mark, f" {name:<8}" if outcome else f" {name}", (outcome, "dim"))

    def _finding(self, finding: Finding) -> None:
        place = finding.place
        self._line()
        self._line(
            (finding.severity, _COLOURS[finding.severity]), (f" {finding.code}  ", "bold"), _where(place)
        )
        # A line of requirements can hold an index's password.
        if place.line and place.file.suffix == ".py":
            quoted = linecache.getline(str(place.file), place.line).strip()
            if not quoted.startswith("#"):
                self._line((f"  │ {quoted[: _WIDEST - 4]}", "dim"))
        self._prose(finding.problem)
        self._prose(f"Fix: {finding.fix}")
        self._code(finding.example)

    def _migration(self) -> None:
        if migration := self._report.migration:
            self._line()
            self._line((f"From {self._report.style} to ResponsesAgent", "bold"), (" (optional here)", "dim"))
            width = max(len(old) for old, _ in migration.steps)
            for old, new in migration.steps:
                self._line(f"  {old:<{width}}", (" → ", "dim"), new)
            self._code(migration.example)

    def _portability(self) -> None:
        verdict = {
            True: "yes",
            False: "not as it is",
            None: "nothing found against it, but it has not answered",
        }
        self._line()
        self._line(("Portable to Databricks: ", "bold"), verdict[self._report.is_portable])
        for obstacle in self._report.obstacles:
            self._prose(f"{_where(obstacle.place)}  {obstacle.reason}", hanging="    ")

    def _prose(self, text: str, hanging: str = "  ") -> None:
        width = min(self._console.width, _WIDEST)
        for paragraph in text.splitlines():
            lines = textwrap.wrap(
                paragraph,
                width,
                initial_indent="  ",
                subsequent_indent=hanging,
                break_long_words=False,
                break_on_hyphens=False,
            )
            for line in lines:
                self._line(line)

    def _code(self, code: str | None) -> None:
        for line in (code or "").splitlines():
            self._line((f"      {line}", "cyan"))

    def _line(self, *parts: str | tuple[str, str]) -> None:
        styled = [(part, "") if isinstance(part, str) else part for part in parts]
        self._console.print(Text.assemble(*((self._printable(text), style) for text, style in styled)))


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _where(place: Place) -> str:
    here = Path.cwd()
    file = place.file.relative_to(here) if place.file.is_relative_to(here) else place.file
    return f"{file}:{place.line}" if place.line else str(file)


def _outcome(attempt: Attempt) -> str:
    if attempt.error is not None:
        return "failed"
    text = " ".join(attempt.answer.text[: _PREVIEW * 4].split())
    said = f'"{text[:_PREVIEW]}{"…" if len(text) > _PREVIEW else ""}"' if text else "no text"
    return f"{attempt.seconds:.1f} s  {said}"
