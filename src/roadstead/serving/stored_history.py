"""What was said before a turn, as the database has it."""

from collections import Counter

from sqlalchemy import Connection, func, literal, select

from roadstead.core.errors import Code, RoadsteadError, bad_request
from roadstead.core.items import Item, Json
from roadstead.core.jsonio import loads, parse_body
from roadstead.store.catalog import load_endpoints
from roadstead.store.conversation_tables import conversation_items, deleted_responses
from roadstead.store.tables import endpoints, turn_bodies, turns
from roadstead.wire.responses import input_items

MAX_HISTORY_BYTES = 64 * 1024 * 1024
MAX_TURNS = 10_000
# Between an id that has been used before and what tells it apart.
REPEATED = "-again-"


def before(connection: Connection, row: Json) -> list[Item]:
    """The history of a stored response, whose row has its `response` decoded."""
    if conversation := row["response"].get("conversation"):
        earlier = of_conversation(connection, conversation["id"], before_turn=row["id"])
    elif row["previous_id"]:
        earlier = of_chain(connection, row["previous_id"])
    else:
        return []
    # What a caller put into the conversation, or said to another endpoint, has not passed this one's guardrails.
    for endpoint in load_endpoints(connection, endpoints.c.id == row["endpoint_id"]):
        if (gateway := endpoint.settings.gateway) and gateway.storage_mask:
            earlier = gateway.storage_mask.json(earlier, set())
    return earlier


def of_conversation(
    connection: Connection, conversation_id: str, before_turn: str | None = None
) -> list[Item]:
    seq, turn_id = conversation_items.c.seq, conversation_items.c.turn_id
    query = select(conversation_items.c.item).filter_by(conversation_id=conversation_id)
    if before_turn is not None:
        first = select(func.min(seq)).filter_by(conversation_id=conversation_id)
        # A turn that failed has no items of its own. Ids are in the order of time.
        end = connection.scalar(first.where(turn_id == before_turn)) or connection.scalar(
            first.where(turn_id > before_turn)
        )
        query = query if end is None else query.where(seq < end)
    texts = list(connection.scalars(query.order_by(seq)))
    _check_size(sum(map(len, texts)), 0)
    return list(map(loads, texts))


def of_chain(connection: Connection, last_id: str) -> list[Item]:
    link = select(turns.c.id, turns.c.previous_id, literal(0).label("back")).where(turns.c.id == last_id)
    chain = link.cte(recursive=True)
    step = select(turns.c.id, turns.c.previous_id, chain.c.back + 1).where(turns.c.id == chain.c.previous_id)
    chain = chain.union_all(step.where(chain.c.back < MAX_TURNS))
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
        said = of_conversation(connection, conversation["id"], before_turn=rows[0].id)
    for row in rows:
        if not row.is_deleted:
            said += asked(row.id, row.request) + answered(loads(row.response))
    return said


def asked(turn_id: str, request: str) -> list[Item]:
    return with_ids(input_items(parse_body(request.encode()).get("input")), turn_id)


def answered(response: Json) -> list[Item]:
    # Some agents hand back their whole state, system prompt and all.
    return [item for item in response["output"] if item["type"] != "message" or item["role"] == "assistant"]


def with_ids(items: list[Item], stem: str) -> list[Item]:
    stem = stem.replace("-", "")
    return [
        {"id": f"{'msg' if item['type'] == 'message' else 'item'}_{stem}_in{n}", **item}
        for n, item in enumerate(items)
    ]


def distinct(items: list[Item]) -> list[Item]:
    """Many agents give every answer the same id. Paging needs them apart, and so do graphs and models."""
    seen: Counter[str] = Counter()
    for item in items:
        seen[item["id"]] += 1
        if seen[item["id"]] > 1:
            item["id"] = f"{item['id']}{REPEATED}{seen[item['id']]}"
    return items


def _check_size(size: int, turn_count: int) -> None:
    if size > MAX_HISTORY_BYTES or turn_count >= MAX_TURNS:
        limit = f"{MAX_HISTORY_BYTES >> 20} MiB or {MAX_TURNS:,} turns"
        raise RoadsteadError(Code.REQUEST_TOO_LARGE, f"The conversation has passed {limit}. Start a new one.")
