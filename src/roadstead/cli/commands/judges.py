"""`roadstead judges`."""

from cyclopts import App

from roadstead.cli.judge_flags import DEFAULT_JUDGES, JudgeFlags
from roadstead.cli.output import print_json
from roadstead.core.errors import bad_request


def register(app: App) -> None:
    judges = App(name="judges", help="Check judges against people.")
    judges.command(calibrate)
    app.command(judges)


def calibrate(
    source: str,
    /,
    *,
    label: str | None = None,
    latest: int = 500,
    judges: JudgeFlags = DEFAULT_JUDGES,
    json: bool = False,
) -> None:
    """Measure how well judges agree with your reviewers: kappa and balanced accuracy, with 95% intervals.

    Args:
        source: An endpoint whose turns people rated, or an evaluation file with responses and labels.
        label: For an endpoint, a queue's pass-or-fail question to use in place of the ratings. For a file, the
            column of yes and no (`label`).
        latest: How many of an endpoint's rated turns to judge, newest first.
        json: Print JSON.
    """
    import dataclasses
    from pathlib import Path

    from roadstead.cli import evaluating, verdicts
    from roadstead.client import Client
    from roadstead.evaluation import calibration, engine
    from roadstead.evaluation.files import is_readable_format
    from roadstead.evaluation.options import Options
    from roadstead.evaluation.sets import load_set

    if latest < 1:
        raise bad_request("--latest must be at least 1.")
    if is_readable_format(source):
        labelled = calibration.from_column(load_set(Path(source), None).cases, label or "label")
    else:
        labelled = calibration.from_reviewers(Client(), source, label, latest)
    with evaluating.progress(len(labelled)) as on_row:
        options = Options(**judges.options())
        rows = engine.run([one.case for one in labelled], None, options, on_row)
    report = calibration.calibrate(labelled, rows)
    if json:
        print_json({name: dataclasses.asdict(one) for name, one in report.items()})
    else:
        verdicts.print_calibration(report)
