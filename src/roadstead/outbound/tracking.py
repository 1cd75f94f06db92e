"""An MLflow tracking server, through its REST API. Sending anything twice leaves it as sending once does."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from roadstead.core.ids import trace_id
from roadstead.core.items import Json, as_text
from roadstead.core.jsonio import loads
from roadstead.outbound import otlp
from roadstead.outbound.remote import NotFoundError, OutageError, RejectedError, Remote
from roadstead.store.assessments import with_assessments
from roadstead.store.forwards import Change, StoredTrace

_EXPERIMENTS = "/api/2.0/mlflow/experiments"
_TRACES = "/api/3.0/mlflow/traces"
# MLflow's own client cuts to these, since its tables take no more.
_LONGEST_KEY = 250
_LONGEST_VALUE = {"trace_metadata": 8000, "tags": 4096}
_EMPTY_TRACE = '{"info": {}}'


class TrackingServer:
    def __init__(self, remote: Remote, experiment: str | None) -> None:
        self._remote = remote
        self._experiment = experiment

    async def send_traces(self, traces: Sequence[StoredTrace]) -> None:
        by_experiment: dict[str, list[StoredTrace]] = {}
        for trace in traces:
            by_experiment.setdefault(self._experiment or trace.endpoint, []).append(trace)
        for name, its_traces in by_experiment.items():
            experiment_id = await self._experiment_id(name)
            spans = await asyncio.to_thread(otlp.encode, its_traces, _attributes)
            headers = {**otlp.PROTOBUF, "x-mlflow-experiment-id": experiment_id}
            await self._remote.call("POST", otlp.TRACES_PATH, content=spans, headers=headers)
            for trace in its_traces:
                info = _info(trace, experiment_id)
                await self._remote.call("POST", _TRACES, json={"trace": {"trace_info": info}})

    async def send_changes(self, changes: Sequence[Change]) -> None:
        for change in changes:
            path = f"{_TRACES}/{trace_id(change.turn_id)}/assessments"
            # An update there cannot clear a field or change an assessment's kind.
            for assessment_id in (change.assessment_id, f"{change.assessment_id}-correction"):
                with suppress(NotFoundError):
                    await self._remote.call("DELETE", f"{path}/{assessment_id}", json={})
            try:
                for one in loads(with_assessments(_EMPTY_TRACE, change.current))["info"]["assessments"]:
                    await self._remote.call("POST", path, json={"assessment": one})
            except NotFoundError as error:
                # Its trace was rejected, or has been deleted there.
                raise RejectedError(str(error)) from None

    async def _experiment_id(self, name: str) -> str:
        try:
            reply = await self._find_or_create(name)
        except RejectedError as error:
            raise OutageError(f"The experiment {name} cannot be had. {error}") from None
        try:
            found = loads(reply)
            experiment = found.get("experiment", found)
            experiment_id = str(experiment["experiment_id"])
        except (ValueError, LookupError, AttributeError):
            raise OutageError(f"The answer is not MLflow's: {self._remote.quoted(reply)}") from None
        if experiment.get("lifecycle_stage") == "deleted":
            raise OutageError(f"The experiment {name} is deleted. Restore it, or choose another.")
        return experiment_id

    async def _find_or_create(self, name: str) -> bytes:
        try:
            return await self._remote.call("GET", f"{_EXPERIMENTS}/get-by-name", {"experiment_name": name})
        except NotFoundError:
            return await self._remote.call("POST", f"{_EXPERIMENTS}/create", json={"name": name})


def _attributes(span: Json, _info: Json) -> Json:
    # MLflow takes a string as JSON where it can, so a bare one could come back as something else.
    return {
        key: value if isinstance(value, str) and value.startswith('"') else otlp.plain_value(value)
        for key, value in span["attributes"].items()
    }


def _info(trace: StoredTrace, experiment_id: str) -> Json:
    # Our assessments go by themselves, so that one which is rejected does not take its trace along.
    info: Json = loads(with_assessments(trace.text, []))["info"]
    info["execution_duration"] = f"{info.pop('execution_duration_ms') / 1000:.3f}s"
    info["trace_location"]["mlflow_experiment"] = {"experiment_id": experiment_id}
    for part, longest in _LONGEST_VALUE.items():
        info[part] = {
            key[:_LONGEST_KEY]: as_text(value)[:longest] for key, value in info.get(part, {}).items()
        }
    return info
