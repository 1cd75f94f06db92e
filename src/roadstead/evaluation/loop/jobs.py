"""A run that was started in the web app, as done by the node that holds its lease."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from sqlalchemy import Connection, select, update

from roadstead.core.errors import Code, RoadsteadError, not_found
from roadstead.core.items import Json
from roadstead.evaluation.loop import datasets, runs
from roadstead.evaluation.loop.judge_process import JudgeProcess, JudgeProcesses
from roadstead.evaluation.loop.judging import Judging
from roadstead.evaluation.loop.paging import page
from roadstead.store.database import first_line
from roadstead.store.evaluation_tables import dataset_rows, evaluation_rows, evaluation_runs
from roadstead.store.leases import Lease, LeaseLostError

logger = logging.getLogger(__name__)

# Rows that come this quickly share a transaction, since live turns wait for the same writer.
_GATHER_SECONDS = 0.2


async def work(processes: JudgeProcesses, run: Any, lease: Lease) -> None:
    database = processes.services.database
    claim = update(evaluation_runs).filter_by(id=run.id).where(evaluation_runs.c.state.in_(runs.JOB_STATES))
    if not await database.write(
        lambda connection: connection.execute(claim.values(state="running")).rowcount
    ):
        return
    try:
        await _judge_the_rest(processes, run, lease)
    except LeaseLostError:
        raise
    except RoadsteadError as error:
        # With the database out of reach, the run waits for it.
        if error.code is Code.TEMPORARILY_UNAVAILABLE:
            raise
        await runs.end(database, run, "failed", error.message)
    except Exception as error:
        logger.exception("The evaluation run %s failed", run.id)
        await runs.end(database, run, "failed", first_line(error))
    else:
        await runs.end(database, run, "done")


async def _judge_the_rest(processes: JudgeProcesses, run: Any, lease: Lease) -> None:
    database, judging = processes.services.database, Judging(**run.judging)
    endpoint = await processes.entitled(run.creator, run.endpoint_id, judging)

    def write(entries: list[Json], connection: Connection) -> None:
        lease.confirm(connection)
        runs.add_rows(connection, run, entries)

    async def store(entries: list[Json]) -> None:
        await processes.entitled(run.creator, run.endpoint_id, judging)
        await database.write(partial(write, entries))

    target = {"name": endpoint.name, "version": run.version}
    async with processes.started(run.creator, judging, target) as process:
        places: list[int] = []
        while rows := await database.read(partial(_unjudged, run, places[-1] if places else 0)):
            places += [row.place for row in rows]
            await process.add([datasets.case_in(row) for row in rows])
        if places:
            await _store_results(process, places, store)
        elif not run.done:
            raise not_found(f"The dataset {run.source} no longer has the rows of this run.")


async def _store_results(
    process: JudgeProcess, places: list[int], store: Callable[[list[Json]], Awaitable[None]]
) -> None:
    waiting: list[Json] = []

    async def gather() -> None:
        async for position, row in process.results():
            waiting.append(runs.entry(places[position], row))

    gathering = asyncio.create_task(gather())
    try:
        while waiting or not gathering.done():
            await asyncio.wait([gathering], timeout=0 if len(waiting) > 100 else _GATHER_SECONDS)
            batch, waiting[:100] = waiting[:100], []
            if batch:
                await store(batch)
        gathering.result()
    finally:
        gathering.cancel()
        await asyncio.gather(gathering, return_exceptions=True)


def _unjudged(run: Any, after: int, connection: Connection) -> list[Any]:
    judged = select(evaluation_rows.c.place).filter_by(run_id=run.id, place=dataset_rows.c.place).exists()
    query = datasets.rows_after(run.dataset_id, after).where(dataset_rows.c.place <= run.last_place, ~judged)
    return page(connection, query)
