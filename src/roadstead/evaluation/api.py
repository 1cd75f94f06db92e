"""`roadstead.evaluate`."""

import dataclasses
import logging
import os
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from roadstead.client import Client
from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.evaluation import engine
from roadstead.evaluation.export import write_file
from roadstead.evaluation.options import Options
from roadstead.evaluation.report import run_bytes, run_title
from roadstead.evaluation.results import Row
from roadstead.evaluation.sets import load_set
from roadstead.evaluation.stored import run_page, store_run
from roadstead.evaluation.summary import summarise
from roadstead.evaluation.table import records
from roadstead.evaluation.targets import Endpoint, named_endpoint

logger = logging.getLogger(__name__)


class Evaluation:
    def __init__(self, rows: Sequence[Row], title: str, asked_for: Collection[str] = ()) -> None:
        self.rows = rows
        self.summary = summarise(rows)
        self.metrics = self.summary.metrics
        # Where the run is stored on a server: its number among the endpoint's runs, and its page.
        self.number: int | None = None
        self.url: str | None = None
        self._title = title
        self._asked_for = asked_for

    @cached_property
    def tables(self) -> dict[str, Any]:
        """`eval_results` is a DataFrame with a row for each of the input's, in the same order."""
        import pandas

        return {"eval_results": pandas.DataFrame(records(self.rows, self._asked_for))}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes `eval_results` as .jsonl, .json, .csv or .xlsx, or the whole run as one .html file."""
        write_file(run_bytes(self.rows, Path(path).name, self._title, self._asked_for), Path(path))

    def outcome(self, shortfalls: list[str]) -> dict[str, Any]:
        """What a command prints as JSON."""
        verdict = {"passed": not shortfalls, "shortfalls": shortfalls}
        return {**dataclasses.asdict(self.summary), **verdict, "run": self.number, "url": self.url}

    def _store(self, endpoint: str, source: str, options: Options) -> None:
        """The results are the caller's even if the server does not take them."""
        # A URL's path may hold a key.
        judge = urlsplit(options.judge).hostname or options.judge
        try:
            with Client(options.url, options.token) as client:
                run = store_run(client, endpoint, self.rows, source=source, judge=judge)
        except RoadsteadError as error:
            is_denied = error.code is Code.PERMISSION_DENIED
            logger.warning(
                "The run is not stored: %s", "that needs CAN_MANAGE." if is_denied else error.message
            )
        else:
            self.number, self.url = run["number"], run_page(client.url, endpoint, run["number"])
            self._title = run_title(endpoint, run)

    def __repr__(self) -> str:
        return f"Evaluation({len(self.rows)} rows, metrics={self.metrics})"


def evaluate(
    data: Any,
    model: Any = None,
    *,
    endpoint: str | None = None,
    version: str | int | None = None,
    on_row: engine.OnRow | None = None,
    store: bool = True,
    **options: Any,
) -> Evaluation:
    """Judges an agent's answers to an evaluation set.

    Args:
        data: A file, a dataset's name, a DataFrame, a list of rows or a dictionary of columns.
        model: A function, a logged model or its URI, or `endpoints:/NAME`. With none, and no `endpoint`, the
            rows' own responses are judged; a dataset that holds none asks its own endpoint.
        endpoint: The name of a served endpoint.
        version: One version of that endpoint, by name or number.
        on_row: Called with each row's position and result as soon as it is judged.
        store: Whether a run that uses an endpoint or a dataset is kept on the server.
        options: The fields of `roadstead.evaluation.options.Options`, such as `judge` and `metrics`.
    """
    if endpoint is not None and model is not None:
        raise bad_request("Give an endpoint or a model, not both.")
    settings = Options(**options)
    model = named_endpoint(model) or model
    chosen = load_set(
        data, model.name if isinstance(model, Endpoint) else endpoint, settings.url, settings.token
    )
    has_answers = any(case.stored.keys() - {"turn_id"} for case in chosen.cases)
    if model is None and endpoint is None and (version is not None or not has_answers):
        endpoint = chosen.endpoint
    if version is not None and endpoint is None:
        raise bad_request("A version needs its endpoint.")
    target = model if endpoint is None else Endpoint(endpoint, None if version is None else str(version))
    rows = engine.run(chosen.cases, target, settings, on_row)
    result = Evaluation(rows, f"Evaluation of {chosen.name}", settings.metrics or ())
    if store and (owner := target.name if isinstance(target, Endpoint) else chosen.endpoint):
        result._store(owner, chosen.name, settings)
    return result
