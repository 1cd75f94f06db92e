"""`roadstead.evaluate`."""

import os
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from roadstead.core.errors import bad_request
from roadstead.evaluation import engine
from roadstead.evaluation.cases import cases_from
from roadstead.evaluation.export import write_table
from roadstead.evaluation.files import read_rows
from roadstead.evaluation.options import Options
from roadstead.evaluation.results import Row
from roadstead.evaluation.summary import summarise
from roadstead.evaluation.table import records
from roadstead.evaluation.targets import Endpoint


class Evaluation:
    def __init__(self, rows: Sequence[Row], asked_for: Collection[str] = ()) -> None:
        self.rows = rows
        self.summary = summarise(rows)
        self.metrics = self.summary.metrics
        self._asked_for = asked_for

    @cached_property
    def tables(self) -> dict[str, Any]:
        """`eval_results` is a DataFrame with a row for each of the input's, in the same order."""
        import pandas

        return {"eval_results": pandas.DataFrame(records(self.rows, self._asked_for))}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes `eval_results` as .jsonl, .json, .csv or .xlsx."""
        write_table(records(self.rows, self._asked_for), Path(path))

    def __repr__(self) -> str:
        return f"Evaluation({len(self.rows)} rows, metrics={self.metrics})"


def evaluate(
    data: Any,
    model: Any = None,
    *,
    endpoint: str | None = None,
    version: str | int | None = None,
    on_row: engine.OnRow | None = None,
    **options: Any,
) -> Evaluation:
    """Judges an agent's answers to an evaluation set.

    Args:
        data: A file, a DataFrame, a list of rows or a dictionary of columns.
        model: A function, a logged model or its URI, or `endpoints:/NAME`. With none, and no `endpoint`, the
            rows' own responses are judged.
        endpoint: The name of a served endpoint.
        version: One version of that endpoint, by name or number.
        on_row: Called with each row's position and result as soon as it is judged.
        options: The fields of `roadstead.evaluation.options.Options`, such as `judge` and `metrics`.
    """
    if endpoint is not None and model is not None:
        raise bad_request("Give an endpoint or a model, not both.")
    if version is not None and endpoint is None:
        raise bad_request("A version needs its endpoint.")
    settings = Options(**options)
    cases = cases_from(read_rows(Path(data)) if isinstance(data, str | os.PathLike) else data)
    target = model if endpoint is None else Endpoint(endpoint, None if version is None else str(version))
    return Evaluation(engine.run(cases, target, settings, on_row), settings.metrics or ())
