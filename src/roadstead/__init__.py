"""Serve, log, review and evaluate MLflow agents on your own machines."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roadstead.evaluation.api import evaluate as evaluate


def __getattr__(name: str) -> object:
    # Every command and every worker imports this package, and most never evaluate.
    if name == "evaluate":
        from roadstead.evaluation.api import evaluate

        return evaluate
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
