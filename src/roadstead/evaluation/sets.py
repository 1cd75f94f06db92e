"""Finds the evaluation set that a user means: rows in hand, a file, or a dataset on a server."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from roadstead.client import Client, NoServerError
from roadstead.core.errors import not_found
from roadstead.evaluation.cases import Case, cases_from
from roadstead.evaluation.files import is_readable_format, read_rows
from roadstead.evaluation.stored import find_dataset


@dataclass(frozen=True, slots=True)
class EvaluationSet:
    cases: list[Case]
    name: str
    # Whose dataset it is, if it is one.
    endpoint: str | None = None


def load_set(
    data: Any, endpoint: str | None, url: str | None = None, token: str | None = None
) -> EvaluationSet:
    if isinstance(data, EvaluationSet):
        return data
    if not isinstance(data, str | os.PathLike):
        return EvaluationSet(cases_from(data), "rows from Python")
    file = Path(data)
    if not isinstance(data, str) or is_readable_format(data) or file.is_file():
        return EvaluationSet(cases_from(read_rows(file)), file.name)
    try:
        with Client(url, token) as client:
            dataset = find_dataset(client, data, endpoint)
            return EvaluationSet(cases_from(dataset.cases(client)), dataset.name, dataset.endpoint)
    except NoServerError as error:
        raise not_found(
            f"There is no file {data:.200}, and a dataset needs a server. {error.message}"
        ) from None
