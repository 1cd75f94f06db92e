"""Rebuilds what was said before a turn, so that agents need keep nothing."""

from dataclasses import replace
from functools import partial

from sqlalchemy import Connection, literal, select

from roadstead.auth.principal import Principal
from roadstead.conversations import items, responses, threads
from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.core.items import Item, Json
from roadstead.core.jsonio import loads
from roadstead.serving.services import Services
from roadstead.serving.turn import Turn
from roadstead.store.conversation_tables import deleted_responses
from roadstead.store.tables import turn_bodies, turns

MAX_HISTORY_BYTES = 64 * 1024 * 1024
MAX_TURNS = 10_000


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
    request = replace(request, input=whole, conversation_id=request.conversation_id or conversation_id)
    turn.heading = replace(turn.heading, request=request)


def given_to(connection: Connection, row: Json) -> list[Item]:
    """All that the turn's agent was given, but for the instructions."""
    own = items.asked(row["id"], row["request"])
    if conversation := row["response"].get("conversation"):
        earlier = _decoded(threads.texts(connection, conversation["id"], before_turn=row["id"]))
    else:
        earlier = _chain(connection, row["previous_id"]) if row["previous_id"] else []
    return items.distinct(earlier + own)


def _of_conversation(caller: Principal, conversation_id: str, connection: Connection) -> list[Item]:
    threads.owned(connection, caller, conversation_id)
    return _decoded(threads.texts(connection, conversation_id))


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
    earlier = items.distinct(_chain(connection, previous_id))
    return earlier, None if is_branch else row["conversation_id"] or previous_id


def _chain(connection: Connection, last_id: str) -> list[Item]:
    link = select(turns.c.id, turns.c.previous_id, literal(0).label("back")).where(turns.c.id == last_id)
    chain = link.cte(recursive=True)
    before = select(turns.c.id, turns.c.previous_id, chain.c.back + 1).where(
        turns.c.id == chain.c.previous_id
    )
    chain = chain.union_all(before.where(chain.c.back < MAX_TURNS))
    is_deleted = select(deleted_responses).where(deleted_responses.c.turn_id == chain.c.id).exists()
    query = select(chain, turn_bodies.c.request, turn_bodies.c.response, is_deleted.label("is_deleted"))
    query = query.join_from(chain, turn_bodies, turn_bodies.c.turn_id == chain.c.id)
    rows, size = [], 0
    for row in connection.execute(query):
        size += len(row.request) + len(row.response)
        _check_size(size, row.back)
        rows.append(row)
    rows.sort(key=lambda row: -row.back)
    if not rows or rows[0].previous_id is not None:
        message = "The beginning of this conversation is no longer stored. Start a new one."
        raise bad_request(message, "previous_response_id")
    said: list[Item] = []
    if conversation := loads(rows[0].response).get("conversation"):
        said = _decoded(threads.texts(connection, conversation["id"], before_turn=rows[0].id))
    for row in rows:
        if not row.is_deleted:
            said += items.asked(row.id, row.request) + items.answered(loads(row.response))
    return said


def _decoded(texts: list[str]) -> list[Item]:
    _check_size(sum(map(len, texts)), 0)
    return list(map(loads, texts))


def _check_size(size: int, turn_count: int) -> None:
    if size > MAX_HISTORY_BYTES or turn_count >= MAX_TURNS:
        limit = f"{MAX_HISTORY_BYTES >> 20} MiB or {MAX_TURNS:,} turns"
        raise RoadsteadError(Code.REQUEST_TOO_LARGE, f"The conversation has passed {limit}. Start a new one.")
