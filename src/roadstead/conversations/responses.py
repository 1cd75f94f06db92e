"""Stored responses. Each is read from its turn's row, and only by whoever asked for it."""

from sqlalchemy import Connection, delete, exists, insert, select

from roadstead.auth.principal import Kind, Principal
from roadstead.core.errors import RoadsteadError, bad_request, not_found
from roadstead.core.items import Json
from roadstead.core.jsonio import loads
from roadstead.core.levels import Level
from roadstead.serving.services import Services
from roadstead.store import runs
from roadstead.store.conversation_tables import deleted_responses, run_pieces
from roadstead.store.conversation_tables import runs as runs_table
from roadstead.store.tables import turn_bodies, turns
from roadstead.wire.responses import RESPONSES, failed_response

UNDER_WAY = "in_progress"
IS_DELETED = exists().where(deleted_responses.c.turn_id == turns.c.id).label("is_deleted")


def no_such_response(response_id: str) -> RoadsteadError:
    return not_found(f"You have no stored response {response_id[:80]!r}.")


def own_row(connection: Connection, services: Services, caller: Principal, response_id: str) -> Json:
    """The turn's row, with its `response` decoded."""
    row = _row(connection, response_id) if response_id.isprintable() else None
    if row is None or row["format"] != RESPONSES.name or row["requester"] != caller.name:
        raise no_such_response(response_id)
    # An agent that acts for a user has their name, but is to see only the calls that agents made.
    is_hidden = caller.kind is Kind.DELEGATE and row["parent_id"] is None
    endpoint = next((e for e in list(services.fleet.endpoints.values()) if e.id == row["endpoint_id"]), None)
    if is_hidden or endpoint is None or row["response"]["store"] is False:
        raise no_such_response(response_id)
    caller.require(Level.CAN_QUERY, endpoint)
    return row


def _row(connection: Connection, turn_id: str) -> Json | None:
    query = select(turns, turn_bodies.c.request, turn_bodies.c.response, IS_DELETED)
    query = query.join_from(turns, turn_bodies, turn_bodies.c.turn_id == turns.c.id).where(
        turns.c.id == turn_id
    )
    if row := connection.execute(query).mappings().first():
        response = loads(row["response"])
        if row["format"] == RESPONSES.name and row["status_code"] != 200:
            response = failed_response(response, response["error"])
        return None if row["is_deleted"] else {**row, "response": response}
    run = runs.find(connection, runs_table.c.turn_id == turn_id)
    if run is None or run.row_if_lost is None:
        return None
    promised: Json = loads(run.row_if_lost)
    status = "cancelled" if run.state == runs.State.CANCELLED else UNDER_WAY
    response = {**loads(promised["response"]), "status": status, "completed_at": None, "error": None}
    return {**promised, "response": response}


async def retrieve(services: Services, caller: Principal, response_id: str) -> Json:
    row = await services.database.read(lambda connection: own_row(connection, services, caller, response_id))
    response: Json = row["response"]
    return response


async def cancel(services: Services, caller: Principal, response_id: str) -> Json:
    response = await retrieve(services, caller, response_id)
    if not response["background"]:
        raise bad_request("Only a background response can be cancelled.")
    if response["status"] == UNDER_WAY:
        await services.runs.cancel(response_id)
    return await retrieve(services, caller, response_id)


def forget(connection: Connection, services: Services, caller: Principal, response_id: str) -> None:
    """Its row stays in the inference table."""
    if own_row(connection, services, caller, response_id)["response"]["status"] == UNDER_WAY:
        raise bad_request("The response is still in progress. Cancel it first.")
    connection.execute(insert(deleted_responses).values(turn_id=response_id))
    # The run stays, so that its Idempotency-Key does not run the agent again.
    connection.execute(delete(run_pieces).filter_by(turn_id=response_id))
