"""Rebuilds what was said before a turn, so that agents need keep nothing."""

from dataclasses import replace
from functools import partial

from sqlalchemy import Connection, select

from roadstead.auth.principal import Principal
from roadstead.conversations import responses, threads
from roadstead.core.errors import bad_request
from roadstead.core.items import Item, Json
from roadstead.serving import stored_history
from roadstead.serving.services import Services
from roadstead.serving.turn import Turn
from roadstead.store.tables import turns


async def resume(services: Services, turn: Turn) -> None:
    """Puts the history into the turn's request, if it continues anything."""
    request, caller = turn.heading.request, turn.caller
    if conversation := request.state.get("conversation"):
        conversation_id = conversation["id"]
        earlier = await services.database.read(partial(_of_conversation, caller, conversation_id))
        if request.state.get("store") is not False:
            turn.with_row = partial(threads.append_turn, conversation_id)
    elif (previous_id := request.state.get("previous_response_id")) is not None:
        earlier, conversation_id = await services.database.read(
            partial(_through, services, caller, previous_id)
        )
    else:
        return
    instructions = int(bool(request.params.get("instructions")))
    whole = [*request.input[:instructions], *earlier, *request.input[instructions:]]
    _restore_approvals(whole)
    request = replace(request, input=whole, conversation_id=request.conversation_id or conversation_id)
    turn.heading = replace(turn.heading, request=request)


def given_to(connection: Connection, row: Json) -> list[Item]:
    """All that the turn's agent was given, but for the instructions."""
    own = stored_history.asked(row["id"], row["request"])
    return stored_history.distinct(stored_history.before(connection, row) + own)


def _of_conversation(caller: Principal, conversation_id: str, connection: Connection) -> list[Item]:
    threads.owned(connection, caller, conversation_id)
    return stored_history.of_conversation(connection, conversation_id)


def _through(
    services: Services, caller: Principal, previous_id: str, connection: Connection
) -> tuple[list[Item], str | None]:
    """With the id of the conversation that the new turn joins. A second branch begins one of its own."""
    row = responses.own_row(connection, services, caller, previous_id)
    if (status := row["response"]["status"]) not in ("completed", "incomplete"):
        message = f"The response {previous_id} is {status.replace('_', ' ')}, so it cannot be continued."
        raise bad_request(message, "previous_response_id")
    sibling = select(turns.c.id).where(turns.c.previous_id == previous_id, turns.c.status_code == 200)
    is_branch = connection.scalar(sibling.limit(1)) is not None
    earlier = stored_history.distinct(stored_history.of_chain(connection, previous_id))
    return earlier, None if is_branch else row["conversation_id"] or previous_id


def _restore_approvals(items: list[Item]) -> None:
    """The caller answers a request by the id that the agent gave it, even if the agent gave that id before."""
    for item in items:
        key = "id" if item["type"] == "mcp_approval_request" else "approval_request_id"
        if isinstance(item.get(key), str):
            item[key] = item[key].partition(stored_history.REPEATED)[0]
