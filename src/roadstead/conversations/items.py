"""Lists of items as OpenAI pages them."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from roadstead.core.errors import not_found
from roadstead.core.items import Item, Json, split_content


class Paging(BaseModel):
    after: str | None = None
    limit: Annotated[int, Field(ge=1, le=100)] = 20
    order: Literal["asc", "desc"] = "desc"


def shown(item: Item) -> Item:
    if item["type"] == "message":
        is_answer = item["role"] == "assistant"
        parts = split_content(item["content"], "output_text" if is_answer else "input_text")[0]
        item = {**item, "content": [{"annotations": [], **part} if is_answer else part for part in parts]}
    return {"status": "completed", **item}


def listed(items: list[Item], has_more: bool = False) -> Json:
    first, last = (items[0]["id"], items[-1]["id"]) if items else (None, None)
    return {
        "object": "list",
        "data": list(map(shown, items)),
        "first_id": first,
        "last_id": last,
        "has_more": has_more,
    }


def page(items: list[Item], paging: Paging) -> Json:
    items = items if paging.order == "asc" else items[::-1]
    start = 0 if paging.after is None else place_of(items, paging.after) + 1
    return listed(items[start : start + paging.limit], start + paging.limit < len(items))


def place_of(items: list[Item], item_id: str) -> int:
    for place, item in enumerate(items):
        if item["id"] == item_id:
            return place
    raise not_found(f"There is no item {item_id[:80]!r}.")
