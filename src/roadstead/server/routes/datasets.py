"""An endpoint's datasets, for those who manage it."""

import asyncio
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Path, Query, Request
from pydantic import BaseModel, Field
from sqlalchemy import Connection, select

from roadstead.conversations.history import given_to
from roadstead.core.errors import RoadsteadError, bad_request, not_found
from roadstead.core.items import Json
from roadstead.core.levels import Level
from roadstead.evaluation.cases import cases_from
from roadstead.evaluation.loop import datasets, logged
from roadstead.evaluation.loop.paging import PAGE_ROWS, page
from roadstead.server.dependencies import Caller, Managed, Parts
from roadstead.server.http import MAX_BODY_BYTES
from roadstead.store.assessments import SourceType
from roadstead.store.catalog import Endpoint
from roadstead.store.review_tables import assessments
from roadstead.store.turn_reads import load_turn

MOST_TURNS = 2000

router = APIRouter(prefix="/api/v1", tags=["evaluation"])

Place = Annotated[int, Path(ge=1, lt=2**31)]
Expected = Annotated[list[Annotated[str, Field(min_length=1, max_length=20_000)]], Field(max_length=50)]


class DatasetInfo(BaseModel):
    endpoint: str
    name: str
    rows: int
    creator: str
    updated_at: int


class DatasetGrowth(DatasetInfo):
    added: int
    replaced: int
    left_out: list[str] = Field(description="Why, for each reviewed turn that cannot be replayed.")


class DatasetRow(BaseModel):
    place: int
    source_turn_id: str | None
    case: Json


class DatasetTurns(BaseModel, extra="forbid"):
    turn_ids: list[Annotated[str, Field(max_length=100, pattern=r"^[^\x00]*$")]] = Field(
        [], max_length=MOST_TURNS
    )
    reviewed: int = Field(
        0, ge=0, le=MOST_TURNS, description="Also so many of the newest turns that people assessed."
    )


class DatasetExpectation(BaseModel, extra="forbid"):
    expected_response: Expected = []
    expected_facts: Expected = []


@router.get("/datasets")
async def list_datasets(caller: Caller, services: Parts) -> list[DatasetInfo]:
    """Those of every endpoint that the caller manages."""
    managed = {one.id: one for one in services.fleet.endpoints.values() if caller.can(Level.CAN_MANAGE, one)}
    found = await services.database.read(datasets.listed)
    return [
        DatasetInfo(**_info(managed[one.endpoint_id], one)) for one in found if one.endpoint_id in managed
    ]


@router.post("/endpoints/{name}/datasets/{dataset}/turns")
async def add_turns_to_dataset(
    dataset: str, body: DatasetTurns, endpoint: Managed, caller: Caller, services: Parts
) -> DatasetGrowth:
    """The dataset is made if it is new. A turn that it already has gets its reviewers' latest words."""

    def read(connection: Connection) -> tuple[list[Json], list[str]]:
        entries, left_out = [], []
        for turn_id in dict.fromkeys([*body.turn_ids, *_reviewed(connection, endpoint, body.reviewed)]):
            try:
                turn = load_turn(connection, turn_id)
                if turn is None or turn["endpoint_id"] != endpoint.id:
                    raise not_found(f"The endpoint {endpoint.name} has no turn {turn_id!r}.")
                entries.append(datasets.entry(logged.to_replay(connection, turn, given_to), turn))
            except RoadsteadError as error:
                if turn_id in body.turn_ids:
                    raise
                left_out.append(f"{turn_id}: {error.message}")
        return entries, left_out

    entries, left_out = await services.database.read(read)
    if not entries:
        why = left_out[0] if left_out else "None was named, and nobody has assessed one."
        raise bad_request(f"There is no turn to add. {why}")
    return await services.database.write(
        lambda db: _add(db, endpoint, dataset, caller.name, entries, left_out)
    )


@router.post("/endpoints/{name}/datasets/{dataset}/file")
async def add_file_to_dataset(
    dataset: str,
    filename: Annotated[str, Query(max_length=300, description="Its ending gives the format.")],
    request: Request,
    endpoint: Managed,
    caller: Caller,
    services: Parts,
) -> DatasetGrowth:
    """The body is the file itself. All of its rows are added, or none."""
    content = b"".join([piece async for piece in request.scope["exchange"].pieces(MAX_BODY_BYTES)])
    entries = await asyncio.to_thread(_entries_of, content, filename)
    return await services.database.write(lambda db: _add(db, endpoint, dataset, caller.name, entries, []))


@router.get("/endpoints/{name}/datasets/{dataset}/rows")
async def list_dataset_rows(
    dataset: str,
    endpoint: Managed,
    services: Parts,
    after: Annotated[int, Query(ge=0, lt=2**31, description="The last `place` of the page before.")] = 0,
    limit: Annotated[int, Query(ge=1, le=PAGE_ROWS)] = PAGE_ROWS,
) -> list[DatasetRow]:
    """A page of large rows is shorter. The dataset has ended when one is empty."""

    def read(connection: Connection) -> list[DatasetRow]:
        query = datasets.rows_after(datasets.named(connection, endpoint, dataset).id, after)
        return [
            DatasetRow(
                place=row.place, source_turn_id=row.source_turn_id, case=msgspec.json.decode(row.content)
            )
            for row in page(connection, query, limit)
        ]

    return await services.database.read(read)


@router.put("/endpoints/{name}/datasets/{dataset}/rows/{place}/expected")
async def set_dataset_expectation(
    dataset: str, place: Place, body: DatasetExpectation, endpoint: Managed, services: Parts
) -> Json:
    responses, facts = body.expected_response, body.expected_facts
    if responses and facts:
        raise bad_request("Give an expected response or expected facts, not both.")
    await services.database.write(
        lambda db: datasets.set_expected(db, datasets.named(db, endpoint, dataset), place, responses, facts)
    )
    return {}


@router.delete("/endpoints/{name}/datasets/{dataset}/rows/{place}")
async def delete_dataset_row(dataset: str, place: Place, endpoint: Managed, services: Parts) -> Json:
    await services.database.write(
        lambda db: datasets.remove_row(db, datasets.named(db, endpoint, dataset), place)
    )
    return {}


@router.delete("/endpoints/{name}/datasets/{dataset}")
async def delete_dataset(dataset: str, endpoint: Managed, services: Parts) -> Json:
    """Its runs stay."""
    await services.database.write(lambda connection: datasets.remove(connection, endpoint, dataset))
    return {}


def _reviewed(connection: Connection, endpoint: Endpoint, most: int) -> list[str]:
    assessed = select(*assessments.c["turn_id", "turn_started_at"]).filter_by(
        endpoint_id=endpoint.id, is_current=True, source_type=SourceType.HUMAN.value
    )
    return list(
        connection.scalars(assessed.distinct().order_by(assessments.c.turn_started_at.desc()).limit(most))
    )[::-1]


def _entries_of(content: bytes, filename: str) -> list[Json]:
    from roadstead.evaluation.files import parse_rows

    rows = parse_rows(content, filename)
    datasets.check_size(len(rows) if isinstance(rows, list) else 0)
    cases = cases_from(rows)
    if problems := [case.problem for case in cases if case.problem]:
        raise bad_request(
            f"Nothing was added, because {len(problems)} of the rows cannot be read. {problems[0]}"
        )
    return [datasets.entry(case) for case in cases]


def _add(
    connection: Connection,
    endpoint: Endpoint,
    name: str,
    creator: str,
    entries: list[Json],
    left_out: list[str],
) -> DatasetGrowth:
    added = datasets.add(connection, endpoint, name, creator, entries)
    info = _info(endpoint, datasets.named(connection, endpoint, name))
    return DatasetGrowth(**info, added=added, replaced=len(entries) - added, left_out=left_out)


def _info(endpoint: Endpoint, dataset: Any) -> Json:
    return {**dataset._mapping, "endpoint": endpoint.name}
