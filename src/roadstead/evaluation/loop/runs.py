"""Stored runs and their rows."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import msgspec
from sqlalchemy import Connection, delete, func, insert, select, update

from roadstead.core.errors import bad_request, not_found
from roadstead.core.ids import new_id, now_ms
from roadstead.core.items import Json
from roadstead.core.jsonio import dumps
from roadstead.evaluation.cases import Case
from roadstead.evaluation.evidence import Evidence
from roadstead.evaluation.results import Rating, Row
from roadstead.evaluation.summary import summarise
from roadstead.evaluation.values import digest
from roadstead.serving.rollout import locked
from roadstead.store.assessments import storable
from roadstead.store.catalog import Endpoint
from roadstead.store.database import Database
from roadstead.store.evaluation_tables import dataset_rows, evaluation_rows, evaluation_runs
from roadstead.store.periods import DAY_MS

# A run that was made elsewhere is `arriving` until its last row has come.
State = Literal["arriving", "waiting", "running", "done", "stopped", "failed"]
JOB_STATES = ("waiting", "running")
_OPEN = evaluation_runs.c.state.in_(("arriving", *JOB_STATES))
_BRIEF_CHARS = 300


def create(connection: Connection, endpoint: Endpoint, **fields: Any) -> Any:
    locked(connection, endpoint.name)
    own = evaluation_runs.c.endpoint_id == endpoint.id
    number = (connection.scalar(select(func.max(evaluation_runs.c.number)).where(own)) or 0) + 1
    abandoned = select(evaluation_runs.c.id).filter_by(state="arriving")
    for run_id in connection.scalars(
        abandoned.where(own, evaluation_runs.c.created_at < now_ms() - DAY_MS)
    ).all():
        remove(connection, run_id)
    fields |= {"id": new_id(), "endpoint_id": endpoint.id, "number": number, "created_at": now_ms()}
    connection.execute(insert(evaluation_runs).values(**storable(fields), message="", done=0))
    return numbered(connection, endpoint, number)


def numbered(connection: Connection, endpoint: Endpoint, number: int) -> Any:
    query = select(evaluation_runs).filter_by(endpoint_id=endpoint.id, number=number)
    if (run := connection.execute(query).first()) is None:
        raise not_found(f"The endpoint {endpoint.name} has no run {number}.")
    return run


def entry(place: int, row: Row) -> Json:
    """A result as `add_rows` takes it."""
    return {
        "place": place,
        "key": digest(row.case.key),
        "turn_id": storable(row.evidence.turn_id and row.evidence.turn_id[:100]),
        "is_passed": row.overall.status == "yes",
        "root_cause": storable(row.root_cause),
        "brief": dumps(_brief(row)).decode(),
        "content": dumps(row).decode(),
    }


def add_rows(connection: Connection, run: Any, entries: Sequence[Json]) -> None:
    """A place that is filled keeps its row."""
    this = evaluation_runs.c.id == run.id
    if connection.scalar(select(evaluation_runs.c.id).where(this, _OPEN).with_for_update()) is None:
        raise bad_request(f"The run {run.number} has ended, and takes no more rows.")
    by_place = {one["place"]: one for one in entries}
    filled = (
        select(evaluation_rows.c.place).filter_by(run_id=run.id).where(evaluation_rows.c.place.in_(by_place))
    )
    for place in connection.scalars(filled):
        del by_place[place]
    askers = select(*dataset_rows.c["key", "requester", "user_id"]).where(
        dataset_rows.c.key.in_([one["key"] for one in entries]), dataset_rows.c.requester.is_not(None)
    )
    whose = {key: {"requester": name, "user_id": label} for key, name, label in connection.execute(askers)}
    nobodys = {"run_id": run.id, "endpoint_id": run.endpoint_id, "requester": None, "user_id": None}
    if new := [{**nobodys, **one, **whose.get(one["key"], {})} for one in by_place.values()]:
        connection.execute(insert(evaluation_rows), new)
    connection.execute(update(evaluation_runs).where(this).values(done=evaluation_runs.c.done + len(new)))


async def end(database: Database, run: Any, state: State, message: str = "") -> None:
    """A run that has already ended stays as it is."""
    summary = await database.read(lambda connection: summarise(list(briefs(connection, run).values())))
    totals = dataclasses.asdict(summary)
    # A reason may quote a row, and the totals outlive the rows.
    for tally in totals["judges"].values():
        del tally["reason"]
    values = {"state": state, "message": message, "summary": totals}
    change = update(evaluation_runs).where(evaluation_runs.c.id == run.id, _OPEN).values(storable(values))
    await database.write(lambda connection: connection.execute(change))


def briefs(connection: Connection, run: Any) -> Mapping[int, Row]:
    """By place, in order."""
    query = rows_after(run, 0).with_only_columns(*evaluation_rows.c["place", "brief"])
    return {place: row_in(brief) for place, brief in connection.execute(query)}


def rows_after(run: Any, place: int) -> Any:
    later = select(evaluation_rows).filter_by(run_id=run.id).where(evaluation_rows.c.place > place)
    return later.order_by(evaluation_rows.c.place)


def row_in(text: str) -> Row:
    return msgspec.json.decode(text, type=Row)


def remove(connection: Connection, run_id: str) -> None:
    # The run goes first: that waits for rows which another node is adding.
    connection.execute(delete(evaluation_runs).filter_by(id=run_id))
    connection.execute(delete(evaluation_rows).filter_by(run_id=run_id))


def _brief(row: Row) -> Row:
    def cut(rating: Rating) -> Rating:
        # Why a row passed is read only on its own page.
        rationale = "" if rating.status == "yes" else rating.rationale[:_BRIEF_CHARS]
        return dataclasses.replace(rating, rationale=rationale, chunks=[])

    found = row.evidence
    return Row(
        case=Case(key=row.case.key, question=row.case.question[:_BRIEF_CHARS]),
        evidence=Evidence(
            response=found.response and found.response[:_BRIEF_CHARS],
            latency_seconds=found.latency_seconds,
            usage=found.usage,
        ),
        ratings={name: cut(rating) for name, rating in row.ratings.items()},
        overall=cut(row.overall),
        root_cause=row.root_cause,
    )
