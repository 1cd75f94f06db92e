"""Review queues: logged turns, questions about them, and who is to answer. The answers are assessments."""

import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update

from roadstead.auth import accounts
from roadstead.core.errors import bad_request, not_found
from roadstead.core.ids import new_id, now_ms
from roadstead.core.items import Json
from roadstead.review.questions import Question
from roadstead.serving.turn import REHEARSAL
from roadstead.store import assessments, review_tables
from roadstead.store.catalog import Endpoint
from roadstead.store.review_tables import review_assignees, review_guests, review_items, review_queues
from roadstead.store.tables import turns

MOST_ITEMS = 2000


@dataclass(frozen=True, slots=True)
class Queue:
    id: str
    endpoint_id: str
    name: str
    instructions: str
    questions: list[Question]
    invitation: str
    created_at: int


def find(connection: Connection, *conditions: Any) -> list[Queue]:
    rows = connection.execute(select(review_queues).where(*conditions).order_by(review_queues.c.id.desc()))
    return [
        Queue(**{**row, "questions": [Question(**question) for question in row["questions"]]})
        for row in rows.mappings()
    ]


def of_endpoint(endpoint: Endpoint) -> Any:
    return review_queues.c.endpoint_id == endpoint.id


def one(connection: Connection, queue_id: str, condition: Any) -> Queue:
    if not (found := find(connection, review_queues.c.id == queue_id, condition)):
        raise not_found("There is no such queue, or it is not assigned to you.")
    return found[0]


def create(
    connection: Connection, endpoint: Endpoint, name: str, instructions: str, questions: list[Question]
) -> Queue:
    row = {"id": new_id(), "endpoint_id": endpoint.id, "name": name, "instructions": instructions}
    row["invitation"] = _new_invitation()
    asked = [question.model_dump() for question in questions]
    connection.execute(insert(review_queues).values(**row, questions=asked, created_at=now_ms()))
    return one(connection, row["id"], of_endpoint(endpoint))


def remove(connection: Connection, queue: Queue) -> None:
    """The answers stay, as assessments of their turns."""
    for table in (review_items, review_assignees):
        connection.execute(delete(table).filter_by(queue_id=queue.id))
    connection.execute(delete(review_queues).filter_by(id=queue.id))


def items(connection: Connection, queue: Queue) -> list[str]:
    query = select(review_items.c.turn_id).filter_by(queue_id=queue.id)
    return list(connection.scalars(query.order_by(review_items.c.place)))


def latest_turns(connection: Connection, endpoint: Endpoint, count: int) -> list[str]:
    query = select(turns.c.id).filter_by(endpoint_id=endpoint.id, status_code=200)
    query = query.where(turns.c.origin != REHEARSAL).order_by(turns.c.started_at.desc()).limit(count)
    return list(connection.scalars(query))[::-1]


def add_items(connection: Connection, queue: Queue, turn_ids: Sequence[str]) -> None:
    _lock(connection, queue)
    present = set(items(connection, queue))
    new = [turn_id for turn_id in dict.fromkeys(turn_ids) if turn_id not in present]
    if len(present) + len(new) > MOST_ITEMS:
        raise bad_request(f"A queue holds at most {MOST_ITEMS} turns.")
    # By id alone: given the endpoint too, SQLite may walk all of its turns.
    found = connection.execute(select(turns.c.id, turns.c.endpoint_id).where(turns.c.id.in_(new)))
    known = {row.id for row in found if row.endpoint_id == queue.endpoint_id}
    if missing := [turn_id for turn_id in new if turn_id not in known]:
        raise not_found(f"The endpoint has no turn {missing[0][:80]!r}.")
    last = connection.scalar(select(func.max(review_items.c.place)).filter_by(queue_id=queue.id)) or 0
    rows = [{"queue_id": queue.id, "turn_id": key, "place": last + n} for n, key in enumerate(new, 1)]
    if rows:
        connection.execute(insert(review_items), rows)


def remove_item(connection: Connection, queue: Queue, turn_id: str) -> None:
    connection.execute(delete(review_items).filter_by(queue_id=queue.id, turn_id=turn_id))


def assignees(connection: Connection, queue: Queue) -> list[str]:
    return sorted(connection.scalars(select(review_assignees.c.name).filter_by(queue_id=queue.id)))


def assign(connection: Connection, queue: Queue, names: Collection[str]) -> None:
    """Adds to those who have it already."""
    _lock(connection, queue)
    for name in set(names).difference(assignees(connection, queue)):
        guest = select(review_guests.c.name).filter_by(name=name, endpoint_id=queue.endpoint_id)
        if not connection.scalar(guest) and not accounts.find(connection, name):
            raise bad_request(f"There is no user, group or guest named {name[:80]!r}.", "assignees")
        connection.execute(insert(review_assignees).values(queue_id=queue.id, name=name))


def reassign(connection: Connection, queue: Queue, names: Collection[str]) -> None:
    """Whoever is taken off may still have the queue's link, so it gets a new one."""
    assign(connection, queue, names)
    others = review_assignees.c.name.not_in(names)
    if connection.execute(delete(review_assignees).filter_by(queue_id=queue.id).where(others)).rowcount:
        connection.execute(update(review_queues).filter_by(id=queue.id).values(invitation=_new_invitation()))


def answered(connection: Connection, queue: Queue, reviewer: str | None = None) -> set[str]:
    """The turns that this reviewer, or else anyone, has answered."""
    query = select(review_tables.assessments.c.turn_id).filter_by(queue_id=queue.id, is_current=True)
    return set(connection.scalars(query.filter_by(source_id=reviewer) if reviewer else query))


def answers_of(connection: Connection, queue: Queue, turn_id: str, reviewer: str) -> Json:
    found = assessments.current(connection, turn_id=turn_id, source_id=reviewer)
    return {answer.name: answer.value for answer in found if answer.queue_id == queue.id}


def answer(connection: Connection, queue: Queue, turn_id: str, reviewer: str, answers: Json) -> None:
    if unknown := answers.keys() - {question.name for question in queue.questions}:
        raise bad_request(f"The queue has no question named {min(unknown)[:80]!r}.", "answers")
    for question in queue.questions:
        question.check(answers.get(question.name))
    earlier = answers_of(connection, queue, turn_id, reviewer)
    changed = [
        assessments.Verdict(
            source_id=reviewer,
            name=question.name,
            is_expectation=question.kind == "facts",
            value=answers.get(question.name),
            queue_id=queue.id,
        )
        for question in queue.questions
        if answers.get(question.name) != earlier.get(question.name)
    ]
    assessments.record(connection, turn_id, changed)


def _new_invitation() -> str:
    return secrets.token_urlsafe(12)


def _lock(connection: Connection, queue: Queue) -> None:
    connection.execute(select(review_queues.c.id).filter_by(id=queue.id).with_for_update())
