"""Named sets of cases."""

import dataclasses
from collections.abc import Sequence
from itertools import count
from typing import Any

import msgspec
from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from roadstead.core.errors import bad_request, not_found
from roadstead.core.ids import new_id, now_ms
from roadstead.core.items import Json
from roadstead.core.jsonio import dumps
from roadstead.core.specs import checked_name
from roadstead.evaluation.cases import Case
from roadstead.evaluation.values import digest
from roadstead.serving.rollout import locked
from roadstead.store.catalog import Endpoint
from roadstead.store.evaluation_tables import dataset_rows, datasets

MOST_ROWS = 20_000


def listed(connection: Connection, *conditions: Any) -> Sequence[Any]:
    size = select(func.count()).where(dataset_rows.c.dataset_id == datasets.c.id).scalar_subquery()
    query = select(datasets, size.label("rows")).where(*conditions).order_by(datasets.c.name)
    return connection.execute(query).all()


def named(connection: Connection, endpoint: Endpoint, name: str) -> Any:
    checked_name(name, "a dataset")
    for dataset in listed(connection, datasets.c.endpoint_id == endpoint.id, datasets.c.name == name):
        return dataset
    raise not_found(f"The endpoint {endpoint.name} has no dataset named {name}.")


def entry(case: Case, turn: Json | None = None) -> Json:
    """A case as `add` takes it. Its key becomes its name, so that it stays the same whatever rows join it."""
    turn = turn or {}
    return {
        "key": digest(case.key),
        "content": dumps(dataclasses.replace(case, request_id=case.key)).decode(),
        "source_turn_id": turn.get("id"),
        "requester": turn.get("requester"),
        "user_id": turn.get("user_id"),
    }


def case_in(row: Any) -> Case:
    return msgspec.json.decode(row.content, type=Case)


def add(connection: Connection, endpoint: Endpoint, name: str, creator: str, entries: Sequence[Json]) -> int:
    """Makes the dataset if it is new. A row with a known key is replaced. Returns how many rows were new."""
    checked_name(name, "a dataset")
    locked(connection, endpoint.name)
    identity = {"endpoint_id": endpoint.id, "name": name}
    if (dataset_id := connection.scalar(select(datasets.c.id).filter_by(**identity))) is None:
        dataset_id = new_id()
        connection.execute(insert(datasets).values(**identity, id=dataset_id, creator=creator, updated_at=0))
    own = dataset_rows.c.dataset_id == dataset_id
    places: dict[str, int] = dict(
        connection.execute(select(*dataset_rows.c["key", "place"]).where(own)).tuples().all()
    )
    unused = count(max(places.values(), default=0) + 1)
    new = [
        {**one, "dataset_id": dataset_id, "endpoint_id": endpoint.id, "place": next(unused)}
        for one in entries
        if one["key"] not in places
    ]
    check_size(len(places) + len(new))
    if new:
        connection.execute(insert(dataset_rows), new)
    # Whose words they are stays as it was, even if a file replaces the row.
    if known := [{"known": one["key"], "content": one["content"]} for one in entries if one["key"] in places]:
        connection.execute(update(dataset_rows).where(own, dataset_rows.c.key == bindparam("known")), known)
    _touch(connection, dataset_id)
    return len(new)


def check_size(rows: int) -> None:
    if rows > MOST_ROWS:
        raise bad_request(f"A dataset holds at most {MOST_ROWS:,} rows, and this one would have {rows:,}.")


def rows_after(dataset_id: str, place: int) -> Any:
    later = select(dataset_rows).filter_by(dataset_id=dataset_id).where(dataset_rows.c.place > place)
    return later.order_by(dataset_rows.c.place)


def set_expected(
    connection: Connection, dataset: Any, place: int, responses: list[str], facts: list[str]
) -> None:
    this = {"dataset_id": dataset.id, "place": place}
    row = connection.execute(select(dataset_rows.c.content).filter_by(**this).with_for_update()).first()
    if row is None:
        raise not_found(f"The dataset {dataset.name} has no row {place}.")
    case = dataclasses.replace(case_in(row), expected_response=responses, expected_facts=facts)
    connection.execute(update(dataset_rows).filter_by(**this).values(content=dumps(case).decode()))
    _touch(connection, dataset.id)


def remove_row(connection: Connection, dataset: Any, place: int) -> None:
    if not connection.execute(delete(dataset_rows).filter_by(dataset_id=dataset.id, place=place)).rowcount:
        raise not_found(f"The dataset {dataset.name} has no row {place}.")
    _touch(connection, dataset.id)


def remove(connection: Connection, endpoint: Endpoint, name: str) -> None:
    locked(connection, endpoint.name)
    dataset = named(connection, endpoint, name)
    connection.execute(delete(dataset_rows).filter_by(dataset_id=dataset.id))
    connection.execute(delete(datasets).filter_by(id=dataset.id))


def _touch(connection: Connection, dataset_id: str) -> None:
    connection.execute(update(datasets).filter_by(id=dataset_id).values(updated_at=now_ms()))
