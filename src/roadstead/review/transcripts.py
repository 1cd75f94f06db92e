"""A stored turn as a reviewer sees it: what was said and cited, and no trace, prompt or exception."""

from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import Connection

from roadstead.core.errors import RoadsteadError
from roadstead.core.items import Item, Json, text_of
from roadstead.core.jsonio import dumps, loads, parse_body
from roadstead.core.messages import items_from_message
from roadstead.review.ratings import OwnRatings, own_ratings
from roadstead.review.rights import no_such_turn
from roadstead.review.sources import Source, sources_of
from roadstead.serving import stored_history
from roadstead.store.turn_reads import load_turn
from roadstead.wire.chat_agent import CHAT_AGENT
from roadstead.wire.chat_completions import CHAT_COMPLETIONS
from roadstead.wire.responses import RESPONSES

_FORMATS = {known.name: known for known in (RESPONSES, CHAT_AGENT, CHAT_COMPLETIONS)}

Status = Literal["done", "stopped", "failed"]
_STATUSES: dict[int, Status] = {200: "done", 499: "stopped"}


class Said(BaseModel):
    role: str
    text: str


class ReviewedTurn(BaseModel):
    id: str
    started_at: int
    question: str
    # Responses items, whatever format the turn had.
    output: list[Json]
    sources: list[Source]
    # The agent's custom outputs, only where they ask for a chart.
    charted: Json
    status: Status
    own: OwnRatings


def reviewed_turn(connection: Connection, turn_id: str, reviewer: str) -> ReviewedTurn:
    turn = _stored(connection, turn_id)
    reply = loads(turn["response"])
    output = output_of(turn["format"], reply)
    custom_outputs = given if isinstance(given := reply.get("custom_outputs"), dict) else {}
    is_free_form = turn["format"] == "json"
    return ReviewedTurn(
        id=turn_id,
        started_at=turn["started_at"],
        question=turn["request"] if is_free_form else turn["question"] or "",
        output=output,
        sources=sources_of(output, custom_outputs, turn["trace"]),
        charted=custom_outputs if "visualization_hints" in custom_outputs else {},
        status=_STATUSES.get(turn["status_code"], "failed"),
        own=own_ratings(connection, turn_id, reviewer),
    )


def said_before(connection: Connection, turn_id: str) -> list[Said]:
    """The conversation that led up to the turn's question."""
    turn = _stored(connection, turn_id)
    if (known := _FORMATS.get(turn["format"])) is None:
        return []
    try:
        items = known.decode(parse_body(turn["request"].encode())).input
    except RoadsteadError:
        return []
    if known is RESPONSES:
        # A history whose beginning has been erased is not shown.
        with suppress(RoadsteadError):
            items = stored_history.before(connection, {**turn, "response": loads(turn["response"])}) + items
    messages = [item for item in items if item["type"] == "message" and item["role"] in ("user", "assistant")]
    question = max((place for place, item in enumerate(messages) if item["role"] == "user"), default=0)
    return [Said(role=item["role"], text=text) for item in messages[:question] if (text := text_of(item))]


def output_of(format_name: str | None, reply: Json) -> list[Item]:
    items: list[Item] = []
    if format_name == RESPONSES.name:
        items = reply["output"]
    elif format_name == CHAT_AGENT.name:
        items = [item for message in reply["messages"] for item in items_from_message(message)]
    elif format_name == CHAT_COMPLETIONS.name:
        items = items_from_message(reply["choices"][0]["message"])
    elif format_name == "json":
        shown = dumps({key: value for key, value in reply.items() if key != "error"}).decode()
        items = items_from_message({"role": "assistant", "content": f"~~~json\n{shown}\n~~~"})
    # Some agents hand back their whole state, system prompt and all.
    return [item for item in items if item["type"] != "message" or item.get("role") == "assistant"]


def _stored(connection: Connection, turn_id: str) -> dict[str, Any]:
    if (turn := load_turn(connection, turn_id)) is None:
        raise no_such_turn(turn_id)
    return turn
