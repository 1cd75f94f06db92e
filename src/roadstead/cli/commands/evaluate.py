"""`roadstead evaluate`."""

import sys
from pathlib import Path

from cyclopts import App

from roadstead.cli.judge_flags import DEFAULT_JUDGES, JudgeFlags
from roadstead.cli.output import print_json
from roadstead.core.errors import bad_request


def register(app: App) -> None:
    app.command(evaluate)


def evaluate(
    data: str,
    /,
    *,
    endpoint: str | None = None,
    endpoint_version: str | None = None,
    model: str | None = None,
    judges: JudgeFlags = DEFAULT_JUDGES,
    min: list[str] | None = None,
    out: Path | None = None,
    concurrency: int | None = None,
    agent_concurrency: int | None = None,
    no_cache: bool = False,
    no_store: bool = False,
    json: bool = False,
) -> None:
    """Judge an agent's answers to a set of questions, or the answers that the set holds.

    Args:
        data: A dataset's name, or a JSONL, JSON, CSV, Excel, Parquet or YAML file.
        endpoint: Ask this served endpoint.
        endpoint_version: Ask this version of it, by name or number, whatever its traffic.
        model: Ask this logged model (a folder or an MLflow URI), or the function FILE.py:NAME, in this process.
        min: JUDGE=VALUE, such as correctness=0.9 or overall=0.8. Below it the exit status is 1. May be repeated.
        out: Write every row's results to this .html, .jsonl, .json, .csv or .xlsx file.
        concurrency: The most calls to the judge at once (64).
        agent_concurrency: The most calls to the agent at once (10).
        no_cache: Neither use nor keep earlier verdicts.
        no_store: Do not keep the run on the server.
        json: Print the summary as JSON.
    """
    from roadstead.cli import evaluating, verdicts
    from roadstead.core.items import without_nulls
    from roadstead.evaluation import api
    from roadstead.evaluation.export import check_destination
    from roadstead.evaluation.gate import check_minimums
    from roadstead.evaluation.sets import load_set
    from roadstead.evaluation.summary import parse_minimums, shortfalls

    chosen = load_set(data, endpoint)
    if out is not None:
        check_destination(out)
        if chosen.endpoint is None and out.exists() and out.samefile(data):
            raise bad_request("--out would overwrite the evaluation set. Name another file.")
    with evaluating.progress(len(chosen.cases)) as on_row:
        pace = {"concurrency": concurrency, "agent_concurrency": agent_concurrency, "cache": not no_cache}
        options = judges.options() | without_nulls(pace)
        minimums = parse_minimums(min or ())
        check_minimums(minimums, options)
        agent = evaluating.load_object(model) if model and ".py:" in model else model
        result = api.evaluate(
            chosen,
            agent,
            endpoint=endpoint,
            version=endpoint_version,
            on_row=on_row,
            store=not no_store,
            **options,
        )
    if out is not None:
        result.save(out)
    missed = shortfalls(result.summary, minimums)
    if json:
        print_json(result.outcome(missed))
    else:
        verdicts.print_summary(result.summary, result.rows, missed)
        if result.url:
            print(f"\nStored as run {result.number}: {result.url}")
    if missed:
        sys.exit(1)
