"""The evaluation that a new version must pass before it takes traffic."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from roadstead.client import Client, path
from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.core.items import Json
from roadstead.evaluation.api import Evaluation, evaluate
from roadstead.evaluation.engine import OnRow, judge_names
from roadstead.evaluation.options import Options
from roadstead.evaluation.results import OVERALL
from roadstead.evaluation.sets import EvaluationSet, load_set
from roadstead.evaluation.summary import shortfalls

DEFAULT_MINIMUMS = {OVERALL: 0.9}


class GateFailedError(RoadsteadError):
    def __init__(self, message: str, evaluation: Evaluation, missed: list[str]) -> None:
        super().__init__(Code.AGENT_FAILED, message)
        self.evaluation = evaluation
        self.shortfalls = missed


def check_minimums(names: Iterable[str], options: Mapping[str, Any]) -> None:
    """A misspelt name is found before the run, not after it."""
    known = [OVERALL, *judge_names(Options(**options))]
    for name in names:
        if name not in known and name.partition("/")[0] not in known:
            raise bad_request(f"--min names {name}, which is not a judge of this run: {', '.join(known)}.")


@dataclass(slots=True)
class Gate:
    # Whatever `evaluate` takes.
    data: Any
    minimums: Mapping[str, float]
    options: Mapping[str, Any] = field(default_factory=dict)
    # Given the number of rows.
    watch: Callable[[int], AbstractContextManager[OnRow | None]] = lambda _: nullcontext()
    evaluation: Evaluation | None = None

    def prepare(self, endpoint: str) -> str:
        """Before anything is deployed. It returns a sentence that says what must be passed."""
        self.minimums = self.minimums or DEFAULT_MINIMUMS
        check_minimums(self.minimums, self.options)
        chosen: EvaluationSet = load_set(self.data, endpoint)
        self.data = chosen
        needs = " and ".join(f"{name} of at least {value:g}" for name, value in self.minimums.items())
        return f"The gate is {chosen.name}, with {len(chosen.cases)} rows. It needs {needs}."

    def promote(self, client: Client, endpoint: str, version: Json, share: int) -> None:
        """Evaluates the version, and gives it its share of the traffic or raises."""
        name = version["name"]
        with self.watch(len(self.data.cases)) as on_row:
            self.evaluation = evaluate(
                self.data, endpoint=endpoint, version=name, on_row=on_row, **self.options
            )
        if missed := shortfalls(self.evaluation.summary, self.minimums):
            lines = [f"{endpoint} {name} did not pass the gate, so it has no traffic.", *missed]
            where = [f"The run: {self.evaluation.url}"] if self.evaluation.url else []
            raise GateFailedError("\n".join(lines + where), self.evaluation, missed)
        serving = [
            one for one in client.call("GET", path("endpoints", endpoint))["versions"] if one["traffic"]
        ]
        if later := [one["name"] for one in serving if one["number"] > version["number"]]:
            raise bad_request(
                f"{name} passed the gate, but gets no traffic: {later[0]} was deployed meanwhile."
            )
        if share:
            has_others = any(one["name"] != name for one in serving)
            client.call(
                "PUT",
                path("endpoints", endpoint, "traffic"),
                {"shares": {name: share if has_others else 100}},
            )
