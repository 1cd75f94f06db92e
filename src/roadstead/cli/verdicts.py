"""Prints what judges found: a run's summary, two runs compared, and agreement with people."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from roadstead.cli.output import print_table, printable
from roadstead.evaluation.comparison import RunComparison
from roadstead.evaluation.results import Row
from roadstead.evaluation.summary import EvaluationSummary

if TYPE_CHECKING:
    from roadstead.evaluation.agreement import Estimate
    from roadstead.evaluation.calibration import Calibration

_EXAMPLES = 5
_CHANGES = 20


def print_comparison(compared: RunComparison, judge_before: str, judge_after: str) -> None:
    print(
        f"Rows in both runs: {compared.paired}. "
        f"Only in the first: {compared.only_before}. Only in the second: {compared.only_after}."
    )
    if judge_before != judge_after:
        print(printable(f"The judge changed too, from {judge_before} to {judge_after}."))
    rows = [
        (
            *(
                one.judge,
                one.pairs,
                f"{one.before:.3f}",
                f"{one.after:.3f}",
                f"{one.after - one.before:+.3f}",
            ),
            *(f"{one.low:+.3f} to {one.high:+.3f}", one.better, one.worse),
            "better" if one.low > 0 else "worse" if one.high < 0 else "not clear",
        )
        for one in compared.judges
    ]
    print()
    print_table(("JUDGE", "ROWS", "BEFORE", "AFTER", "CHANGE", "95% INTERVAL", "UP", "DOWN", "RESULT"), rows)
    for way in ("worse", "better"):
        lines = [
            f"Row {row.after_place}: {_brief(row.question)}\n  {', '.join(judges)}"
            for row in compared.rows
            if (judges := getattr(row, way))
        ]
        more = [f"and {len(lines) - _CHANGES} more, which --json lists"] * (len(lines) > _CHANGES)
        _section(f"Got {way}", lines[:_CHANGES] + more)


def print_calibration(report: Mapping[str, "Calibration"]) -> None:
    rows = [
        (
            *(judge, source, one.scored, _estimate(one.kappa), _estimate(one.balanced_accuracy)),
            *(one.false_passes, one.false_failures, one.not_scored, one.errors),
        )
        for judge, found in report.items()
        for source, one in [
            ("all", found.all),
            *(found.by_source.items() if len(found.by_source) > 1 else ()),
        ]
    ]
    estimates = ("KAPPA (95%)", "BALANCED ACCURACY (95%)")
    print_table(
        ("JUDGE", "SOURCE", "SCORED", *estimates, "FALSE PASS", "FALSE FAIL", "NOT SCORED", "ERRORS"), rows
    )
    if any(row[3] == "-" for row in rows):
        print("\nA dash means that people did not give both a pass and a fail among the scored cases.")


def _estimate(one: "Estimate | None") -> str:
    return "-" if one is None else f"{one.value:.2f} ({one.low:.2f} to {one.high:.2f})"


def print_summary(summary: EvaluationSummary, rows: Sequence[Row], shortfalls: Sequence[str]) -> None:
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
