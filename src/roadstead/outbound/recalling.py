"""Deletes erased traces and assessments from the MLflow servers that they were forwarded to."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from roadstead.core.errors import RoadsteadError
from roadstead.core.ids import trace_id
from roadstead.core.items import Json
from roadstead.outbound.remote import NotFoundError, OutageError, RejectedError, Remote
from roadstead.store import forwards, recalls
from roadstead.store.database import Database
from roadstead.store.recalls import Recall
from roadstead.store.secrets import Vault
from roadstead.store.upstream import Upstream

logger = logging.getLogger(__name__)

_TRACES = "/api/3.0/mlflow/traces"


async def recall_due(database: Database, vault: Vault) -> dict[str, str]:
    """Returns what went wrong, by the forward's id. It does no harm if two nodes do this at once."""
    errors = {}
    for forward_id in await database.read(recalls.forwards_with_some_due):
        found = await database.read(partial(forwards.list_forwards, id=forward_id))
        if not found:
            logger.warning("A forward was removed before the copies of erased turns were deleted there.")
            await database.write(partial(recalls.give_up, forward_id))
            continue
        try:
            await _recall_all(database, forward_id, Remote(Upstream.unsealed(found[0].address, vault)))
        except (OutageError, RejectedError, RoadsteadError) as error:
            logger.warning("Erased turns could not be deleted from %s: %s", found[0].name, error)
            errors[forward_id] = str(error)
    return errors


async def _recall_all(database: Database, forward_id: str, remote: Remote) -> None:
    try:
        while due := await database.read(partial(recalls.due, forward_id)):
            await _delete(remote, due)
            await database.write(partial(recalls.settle, due))
    finally:
        await remote.close()


async def _delete(remote: Remote, due: Sequence[Recall]) -> None:
    by_experiment = defaultdict(list)
    for one in due:
        path = f"{_TRACES}/{trace_id(one.about_turn)}"
        if one.assessment_id:
            for assessment_id in (one.assessment_id, f"{one.assessment_id}-correction"):
                await _if_there(remote, "DELETE", f"{path}/assessments/{assessment_id}", json={})
        # The server is asked, since the forward's experiment may have changed after the trace was sent.
        elif (reply := await _if_there(remote, "GET", path)) is not None:
            by_experiment[_experiment_in(reply)].append(trace_id(one.about_turn))
    for experiment_id, ids in by_experiment.items():
        body = {"experiment_id": experiment_id, "request_ids": ids}
        await remote.call("POST", "/api/2.0/mlflow/traces/delete-traces", json=body)


async def _if_there(remote: Remote, method: str, path: str, json: Json | None = None) -> bytes | None:
    try:
        return await remote.call(method, path, json=json)
    except NotFoundError as error:
        # A proxy's 404 says nothing about the trace.
        if "RESOURCE_DOES_NOT_EXIST" not in str(error):
            raise
        return None


def _experiment_in(reply: bytes) -> str:
    # A trace with many assessments is longer than what `Remote` reads, so the reply may not parse.
    if found := re.search(rb'"mlflow_experiment":\s*\{\s*"experiment_id":\s*"([\w-]+)"', reply):
        return found[1].decode()
    raise OutageError("The answer about a trace is not MLflow's.")
