"""`roadstead deploy`."""

import functools
import os
import sys
from collections.abc import Callable
from json import loads
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyclopts import App

from roadstead.cli.judge_flags import DEFAULT_JUDGES, JudgeFlags
from roadstead.cli.output import print_json, printable
from roadstead.core.errors import bad_request

if TYPE_CHECKING:
    from roadstead.evaluation.gate import Gate


def register(app: App) -> None:
    app.command(deploy)


def deploy(
    source: str,
    /,
    *,
    name: str | None = None,
    env: list[str] | None = None,
    include: list[str] | None = None,
    workers: int = 1,
    max_workers: int | None = None,
    scale_to_zero: bool = False,
    traffic: int = 100,
    resource: list[str] | None = None,
    on_behalf_of: bool = False,
    inputs_schema: Path | None = None,
    outputs_schema: Path | None = None,
    example: Path | None = None,
    gate: str | None = None,
    min: list[str] | None = None,
    judges: JudgeFlags = DEFAULT_JUDGES,
    json: bool = False,
) -> None:
    """Upload an agent as a new version, which takes traffic once it is ready.

    Args:
        source: A Python file, a saved model's folder or an MLflow model URI.
        name: The endpoint. By default it is named after the file or the model.
        env: NAME=VALUE for the agent, or NAME alone to pass this shell's value. May be repeated.
        include: A data file, folder or pattern to pack with the agent. May be repeated.
        workers: Worker processes that are always running.
        max_workers: The most workers under load.
        scale_to_zero: Stop the workers when idle. The next turn waits for one to start.
        traffic: The percentage of turns that the new version takes.
        resource: TYPE:NAME of a model, endpoint, index or connection that the agent may use. May be repeated.
        on_behalf_of: Let the agent act for each turn's caller.
        inputs_schema: A JSON Schema file for `custom_inputs`. Later versions keep it.
        outputs_schema: A JSON Schema file for `custom_outputs`. Later versions keep it.
        example: A JSON request whose answer must meet the outputs schema.
        gate: A dataset or an evaluation file. The version is evaluated at no traffic, and gets its traffic only
            if it passes. If it does not, the exit status is 1.
        min: JUDGE=VALUE that the gate needs; by default overall=0.9. May be repeated.
        json: Print the endpoint as JSON.
    """
    from roadstead import deploying
    from roadstead.client import Client

    if gate is None and (min or judges != DEFAULT_JUDGES):
        raise bad_request("--min and the judges' options belong to a gate. Name its dataset with --gate.")
    test = None if gate is None else _gate(gate, min or [], judges)
    deploy_it = functools.partial(
        deploying.deploy,
        Client(),
        source,
        gate=test,
        progress=lambda line: print(printable(line), file=sys.stderr),
        name=name,
        include=include or (),
        env=dict(map(variable, env or ())),
        workers=workers,
        max_workers=max_workers,
        scale_to_zero=scale_to_zero,
        traffic=traffic,
        resources=resource,
        on_behalf_of=on_behalf_of,
        custom_inputs_schema=json_file(inputs_schema),
        custom_outputs_schema=json_file(outputs_schema),
        example=json_file(example),
    )
    (endpoint, version), outcome = (deploy_it(), {}) if test is None else _through(test, deploy_it, json)
    if json:
        print_json({**endpoint, "version": version["name"], **outcome})
        return
    print(f"{endpoint['name']} {version['name']} is ready and takes {version['traffic']}% of the traffic.")
    chosen = "" if version["traffic"] == 100 else f" --endpoint-version {version['name']}"
    print(f"  Call it:     {(endpoint if version['traffic'] else version)['query_endpoint']}")
    print(f"  Talk to it:  roadstead chat {endpoint['name']}{chosen}")
    print(f"  Share it:    roadstead review link {endpoint['name']}")


def _gate(data: str, minimums: list[str], judges: JudgeFlags) -> "Gate":
    from roadstead.cli import evaluating
    from roadstead.evaluation.gate import Gate
    from roadstead.evaluation.summary import parse_minimums

    return Gate(data, parse_minimums(minimums), judges.options(), evaluating.progress)


def _through(gate: "Gate", deploy_it: Callable[[], Any], as_json: bool) -> tuple[Any, dict[str, Any]]:
    """The gate's findings are shown whether or not the version passes."""
    from roadstead.cli.verdicts import print_summary
    from roadstead.evaluation.gate import GateFailedError

    try:
        deployed = deploy_it()
    except GateFailedError as error:
        if as_json:
            print_json({"gate": error.evaluation.outcome(error.shortfalls)})
        raise
    finally:
        if gate.evaluation is not None and not as_json:
            print_summary(gate.evaluation.summary, gate.evaluation.rows, ())
            print(flush=True)
    assert gate.evaluation is not None
    return deployed, {"gate": gate.evaluation.outcome([])}


def variable(assignment: str) -> tuple[str, str]:
    name, is_given, value = assignment.partition("=")
    if not is_given and name not in os.environ:
        raise bad_request(
            f"--env {name:.80} has no value, and this shell has no such variable. Write NAME=VALUE."
        )
    return name, value if is_given else os.environ[name]


def json_file(path: Path | None) -> Any:
    try:
        return None if path is None else loads(path.read_bytes())
    except OSError as error:
        raise bad_request(f"{path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise bad_request(f"{path} is not valid JSON: {error}.") from None
