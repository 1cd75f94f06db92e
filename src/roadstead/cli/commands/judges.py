"""`roadstead judges`."""

from cyclopts import App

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
    judge: str | None = None,
    judge_url: str | None = None,
    metrics: str | None = None,
    guideline: list[str] | None = None,
    prompt: list[str] | None = None,
    scorer: list[str] | None = None,
    json: bool = False,
) -> None:
    """Measure how well judges agree with your reviewers: kappa and balanced accuracy, with 95% intervals.

    Args:
        source: An endpoint whose turns people rated, or an evaluation file with responses and labels.
        label: For an endpoint, a queue's pass-or-fail question to use in place of the ratings. For a file, the
            column of yes and no (`label`).
        latest: How many of an endpoint's rated turns to judge, newest first.
        judge: `local` (the default), or the name of a model on the server or at --judge-url.
        judge_url: An OpenAI-compatible base URL. Its key is read from ROADSTEAD_JUDGE_KEY.
        metrics: The built-in judges to run, with commas between. By default, all that have their inputs.
        guideline: A rule that every response must follow. May be repeated.
        prompt: NAME=QUESTION adds a judge that asks the model this, for a yes or no. May be repeated.
        scorer: FILE.py:NAME adds a function or an MLflow scorer. May be repeated.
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
        options = Options(**evaluating.judge_options(judge, judge_url, metrics, guideline, prompt, scorer))
        rows = engine.run([one.case for one in labelled], None, options, on_row)
    report = calibration.calibrate(labelled, rows)
    if json:
        print_json({name: dataclasses.asdict(one) for name, one in report.items()})
    else:
        verdicts.print_calibration(report)
