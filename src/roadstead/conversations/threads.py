"""OpenAI's conversation objects: a list of items that each turn adds to."""

from sqlalchemy import Connection, delete, insert, select, update

from roadstead.auth.principal import Principal
from roadstead.core.errors import not_found
from roadstead.core.ids import new_id, now_ms
from roadstead.core.items import Item, Json
from roadstead.core.jsonio import dumps, loads
from roadstead.serving.stored_history import REPEATED, answered, asked
from roadstead.store.conversation_tables import conversation_items, conversations
from roadstead.store.turns import TurnRow


def create(connection: Connection, caller: Principal, labels: dict[str, str]) -> str:
    conversation_id = "conv_" + new_id().replace("-", "")
    owner = {"requester": caller.name, "kind": caller.kind}
    connection.execute(
        insert(conversations).values(id=conversation_id, labels=labels, created_at=now_ms(), **owner)
    )
    return conversation_id


def owned(connection: Connection, caller: Principal, conversation_id: str) -> Json:
    query = select(conversations).filter_by(id=conversation_id, requester=caller.name, kind=caller.kind)
    if not conversation_id.isprintable() or (row := connection.execute(query).first()) is None:
        raise not_found(f"You have no conversation {conversation_id[:80]!r}.")
    return {
        "id": row.id,
        "object": "conversation",
        "created_at": row.created_at // 1000,
        "metadata": row.labels,
    }


def relabel(connection: Connection, conversation_id: str, labels: dict[str, str]) -> None:
    connection.execute(update(conversations).filter_by(id=conversation_id).values(labels=labels))


def remove(connection: Connection, conversation_id: str) -> None:
    connection.execute(delete(conversations).filter_by(id=conversation_id))
    connection.execute(delete(conversation_items).filter_by(conversation_id=conversation_id))


def all_items(connection: Connection, conversation_id: str) -> list[Item]:
    query = select(conversation_items.c.item).filter_by(conversation_id=conversation_id)
    return list(map(loads, connection.scalars(query.order_by(conversation_items.c.seq))))


def append(
    connection: Connection, conversation_id: str, added: list[Item], turn_id: str | None = None
) -> None:
    """Gives a new id to each item whose own the conversation has had."""
    # The lock keeps one turn's items together, and a conversation that was deleted meanwhile gets none.
    lock = update(conversations).filter_by(id=conversation_id).values(kind=conversations.c.kind)
    if not connection.execute(lock).rowcount or not added:
        return
    taken = set(
        connection.scalars(select(conversation_items.c.item_id).filter_by(conversation_id=conversation_id))
    )
    rows = []
    for item in added:
        if dumps(item["id"]).decode() in taken:
            item["id"] = f"{item['id']}{REPEATED}{new_id()[-12:]}"
        taken.add(item_id := dumps(item["id"]).decode())
        rows.append({"item_id": item_id, "item": dumps(item).decode()})
    connection.execute(
        insert(conversation_items).values(conversation_id=conversation_id, turn_id=turn_id), rows
    )


def append_turn(conversation_id: str, row: TurnRow, connection: Connection) -> None:
    if row.status_code == 200:
        said = asked(row.id, row.request) + answered(loads(row.response))
        append(connection, conversation_id, said, row.id)


def remove_item(connection: Connection, conversation_id: str, item_id: str) -> None:
    this = delete(conversation_items).filter_by(
        conversation_id=conversation_id, item_id=dumps(item_id).decode()
    )
    if not connection.execute(this).rowcount:
        raise not_found(f"There is no item {item_id[:80]!r}.")
