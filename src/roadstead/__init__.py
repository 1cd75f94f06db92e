"""Serve, log, review and evaluate MLflow agents on your own machines."""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    # Every command and every worker imports this package, and most never evaluate.
    if name == "evaluate":
        return importlib.import_module("roadstead.evaluation.api").evaluate
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
