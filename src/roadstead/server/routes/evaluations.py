"""An endpoint's evaluation runs, for those who manage it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, FastAPI, Path, Query, Request, Response
from pydantic import BaseModel, Field
from sqlalchemy import Connection, func, select

from roadstead.conversations.history import given_to
from roadstead.core.errors import bad_request, not_found
from roadstead.core.items import Json
from roadstead.evaluation.comparison import RunComparison, compare
from roadstead.evaluation.loop import datasets, runs
from roadstead.evaluation.loop.judging import Judging
from roadstead.evaluation.loop.paging import PAGE_ROWS, page
from roadstead.evaluation.loop.supervisor import Supervisor
from roadstead.evaluation.results import row_from_json
from roadstead.evaluation.summary import EvaluationSummary
from roadstead.server.dependencies import Caller, Managed, Parts, Person
from roadstead.store.evaluation_tables import dataset_rows, evaluation_rows, evaluation_runs

MOST_LISTED = 200


@asynccontextmanager
async def _supervising(app: FastAPI) -> AsyncIterator[None]:
    app.state.evaluating = Supervisor(app.state.services, given_to)
    task = asyncio.create_task(app.state.evaluating.run())
    # Before turns are refused, or a job would store the refusals as its agent's failures.
    stopping = asyncio.create_task(app.state.stopping.wait())
    stopping.add_done_callback(lambda _: task.cancel())
    try:
        yield
    finally:
        stopping.cancel()
        await asyncio.wait([task])


router = APIRouter(prefix="/api/v1/endpoints/{name}/evaluations", tags=["evaluation"], lifespan=_supervising)

Number = Annotated[int, Path(ge=1, lt=2**31)]
After = Annotated[int, Query(ge=0, lt=2**31, description="The last `place` of the page before.")]
Label = Annotated[str, Field(max_length=300)]


class EvaluationRequest(Judging):
    dataset: str
    version: str | None = Field(None, description="With none, rows are split as the endpoint's traffic is.")


class EvaluationUpload(BaseModel, extra="forbid"):
    source: Label
    version: Label | None = None
    judge: Label
    total: int = Field(ge=1, lt=2**31)


class EvaluationResult(BaseModel):
    place: int = Field(ge=1, lt=2**31)
    row: Json


class EvaluationResults(BaseModel, extra="forbid"):
    results: list[EvaluationResult] = Field(max_length=PAGE_ROWS)


class EvaluationRun(BaseModel):
    number: int
    source: str
    version: str | None
    judge: str
    state: runs.State
    message: str
    total: int
    done: int
    # Once it has ended.
    summary: EvaluationSummary | None
    creator: str
    created_at: int


class EvaluationLine(BaseModel):
    """A row, with the beginnings of its texts."""

    place: int
    question: str
    response: str | None
    status: str
    root_cause: str | None
    rationale: str


@router.get("")
async def list_evaluations(endpoint: Managed, services: Parts) -> list[EvaluationRun]:
    """The newest 200."""
    query = (
        select(evaluation_runs)
        .filter_by(endpoint_id=endpoint.id)
        .where(evaluation_runs.c.state != "arriving")
    )
    newest = query.order_by(evaluation_runs.c.number.desc()).limit(MOST_LISTED)
    return await services.database.read(lambda connection: list(map(_view, connection.execute(newest))))


@router.post("")
async def start_evaluation(
    body: EvaluationRequest, endpoint: Managed, caller: Person, services: Parts, request: Request
) -> EvaluationRun:
    """Some node runs it, in a process of its own, with the caller's rights."""
    body.check(services, caller)
    serving = [version for version in endpoint.versions if endpoint.share(version)]
    if not body.version and not serving:
        raise bad_request(f"No version of {endpoint.name} has traffic. Name one.", "version")
    version = endpoint.version(body.version) if body.version else serving[0] if len(serving) == 1 else None

    def create(connection: Connection) -> Any:
        dataset = datasets.named(connection, endpoint, body.dataset)
        if not dataset.rows:
            raise bad_request(f"The dataset {dataset.name} has no rows.", "dataset")
        return runs.create(
            connection,
            endpoint,
            source=dataset.name,
            version=version and version.name,
            judging=body.model_dump(exclude={"dataset", "version"}),
            state="waiting",
            dataset_id=dataset.id,
            last_place=connection.scalar(
                select(func.max(dataset_rows.c.place)).filter_by(dataset_id=dataset.id)
            ),
            total=dataset.rows,
            creator=caller.name,
        )

    run = await services.database.write(create)
    request.app.state.evaluating.wake()
    return _view(run)


@router.post("/uploads")
async def upload_evaluation(
    body: EvaluationUpload, endpoint: Managed, caller: Caller, services: Parts
) -> EvaluationRun:
    """For a run that was made elsewhere. It is listed once it has `total` results."""
    fields = {**body.model_dump(exclude={"judge"}), "judging": {"judge": body.judge}, "creator": caller.name}
    return _view(
        await services.database.write(lambda db: runs.create(db, endpoint, state="arriving", **fields))
    )


@router.post("/{number}/results")
async def add_evaluation_results(
    number: Number, body: EvaluationResults, endpoint: Managed, caller: Caller, services: Parts
) -> EvaluationRun:
    load = partial(runs.numbered, endpoint=endpoint, number=number)
    run = await services.database.read(load)
    if run.state != "arriving" or run.creator != caller.name:
        raise bad_request(f"The run {number} is not one that you are uploading.")
    entries = await asyncio.to_thread(_entries, body.results)
    await services.database.write(lambda connection: runs.add_rows(connection, run, entries))
    if (await services.database.read(load)).done >= run.total:
        await runs.end(services.database, run, "done")
    return _view(await services.database.read(load))


@router.get("/{number}")
async def get_evaluation(number: Number, endpoint: Managed, services: Parts) -> EvaluationRun:
    return _view(await services.database.read(lambda connection: runs.numbered(connection, endpoint, number)))


@router.post("/{number}/stop")
async def stop_evaluation(
    number: Number, endpoint: Managed, services: Parts, request: Request
) -> EvaluationRun:
    """The rows that it has judged stay."""
    load = partial(runs.numbered, endpoint=endpoint, number=number)
    await runs.end(services.database, await services.database.read(load), "stopped")
    request.app.state.evaluating.wake()
    return _view(await services.database.read(load))


@router.delete("/{number}")
async def delete_evaluation(number: Number, endpoint: Managed, services: Parts, request: Request) -> Json:
    await services.database.write(lambda db: runs.remove(db, runs.numbered(db, endpoint, number).id))
    request.app.state.evaluating.wake()
    return {}


@router.get("/{number}/lines")
async def list_evaluation_lines(
    number: Number,
    endpoint: Managed,
    services: Parts,
    after: After = 0,
    limit: Annotated[int, Query(ge=1, le=PAGE_ROWS)] = 50,
    passed: bool | None = None,
    root_cause: Annotated[str | None, Query(max_length=300, pattern=r"^[^\x00]*$")] = None,
) -> list[EvaluationLine]:
    wanted = {"is_passed": passed, "root_cause": root_cause}

    def read(connection: Connection) -> list[EvaluationLine]:
        query = runs.rows_after(runs.numbered(connection, endpoint, number), after)
        query = query.filter_by(**{name: value for name, value in wanted.items() if value is not None})
        briefs = query.with_only_columns(*evaluation_rows.c["place", "brief"]).limit(limit)
        return [_line(place, brief) for place, brief in connection.execute(briefs)]

    return await services.database.read(read)


@router.get("/{number}/results")
async def list_evaluation_results(
    number: Number, endpoint: Managed, services: Parts, after: After = 0
) -> list[EvaluationResult]:
    """Whole rows. The run has ended when a page is empty."""

    def read(connection: Connection) -> list[EvaluationResult]:
        query = runs.rows_after(runs.numbered(connection, endpoint, number), after)
        return list(map(_result, page(connection, query)))

    return await services.database.read(read)


@router.get("/{number}/results/{place}")
async def get_evaluation_result(
    number: Number, place: Number, endpoint: Managed, services: Parts
) -> EvaluationResult:
    def read(connection: Connection) -> EvaluationResult:
        query = runs.rows_after(runs.numbered(connection, endpoint, number), 0).filter_by(place=place)
        if (row := connection.execute(query).first()) is None:
            raise not_found(f"The run {number} has no row {place}.")
        return _result(row)

    return await services.database.read(read)


@router.get("/{number}/against/{before}")
async def compare_evaluations(
    number: Number, before: Number, endpoint: Managed, services: Parts
) -> RunComparison:
    """What changed from the run `before` to this one."""
    return await services.database.read(
        lambda db: compare(*(runs.briefs(db, runs.numbered(db, endpoint, one)) for one in (before, number)))
    )


@router.get("/{number}/file", response_class=Response)
async def download_evaluation(
    number: Number,
    endpoint: Managed,
    services: Parts,
    format: Literal["html", "csv", "xlsx", "jsonl"] = "html",
) -> Response:
    from roadstead.evaluation.report import run_bytes, run_title

    def read(connection: Connection) -> tuple[Any, list[Any]]:
        run = runs.numbered(connection, endpoint, number)
        return run, [runs.row_in(row.content) for row in connection.execute(runs.rows_after(run, 0))]

    run, rows = await services.database.read(read)
    filename = f"{endpoint.name}-run-{number}.{format}"
    content = await asyncio.to_thread(
        run_bytes, rows, filename, run_title(endpoint.name, _view(run).model_dump())
    )
    headers = {"content-disposition": f'attachment; filename="{filename}"'}
    return Response(content, headers=headers, media_type="application/octet-stream")


def _view(run: Any) -> EvaluationRun:
    return EvaluationRun(**run._mapping, judge=run.judging["judge"])


def _result(row: Any) -> EvaluationResult:
    return EvaluationResult(place=row.place, row=msgspec.json.decode(row.content))


def _line(place: int, brief: str) -> EvaluationLine:
    row = runs.row_in(brief)
    return EvaluationLine(
        place=place,
        question=row.case.question,
        response=row.evidence.response,
        status=row.overall.status,
        root_cause=row.root_cause,
        rationale=row.root_cause_rationale or row.overall.rationale,
    )


def _entries(results: list[EvaluationResult]) -> list[Json]:
    try:
        return [runs.entry(result.place, row_from_json(result.row)) for result in results]
    except msgspec.ValidationError as error:
        raise bad_request(f"A result cannot be read: {error!s:.200}.", "results") from None
