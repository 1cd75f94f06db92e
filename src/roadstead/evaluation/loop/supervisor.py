"""Every node stands ready for every job and monitor, and the one that holds the lease does the work."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from sqlalchemy import Connection, select

from roadstead.evaluation.loop import jobs, logged, runs
from roadstead.evaluation.loop.judge_process import JudgeProcesses
from roadstead.evaluation.loop.monitor import Monitor
from roadstead.serving.services import Services
from roadstead.store.database import first_line
from roadstead.store.evaluation_tables import evaluation_runs, monitors
from roadstead.store.leases import run_if_free, run_when_held
from roadstead.store.tables import endpoints

logger = logging.getLogger(__name__)

POLL_SECONDS = 2
JOBS_AT_ONCE = 2

Duty = Callable[[], Coroutine[Any, Any, None]]


class Supervisor:
    def __init__(self, services: Services, history: logged.History) -> None:
        self._database = services.database
        self._processes = JudgeProcesses(services)
        self._history = history
        self._slots = asyncio.Semaphore(JOBS_AT_ONCE)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._changed = asyncio.Event()

    def wake(self) -> None:
        self._changed.set()

    async def run(self) -> None:
        try:
            while True:
                self._changed.clear()
                try:
                    await self._follow(await self._database.read(self._duties))
                except Exception as error:
                    logger.warning("The evaluation jobs could not be read: %s", first_line(error))
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), POLL_SECONDS)
        finally:
            await self._follow({})

    def _duties(self, connection: Connection) -> dict[str, Duty]:
        open_runs = select(evaluation_runs).where(evaluation_runs.c.state.in_(runs.JOB_STATES))
        live = select(endpoints.c.id).where(endpoints.c.live_name.is_not(None))
        watching = connection.execute(select(monitors).where(monitors.c.endpoint_id.in_(live))).all()
        return {
            **{
                run.id: partial(self._job, run)
                for run in connection.execute(open_runs.order_by("created_at"))
            },
            **{monitor.id: partial(self._monitor, monitor) for monitor in watching},
        }

    async def _follow(self, duties: dict[str, Duty]) -> None:
        over = [key for key, task in self._tasks.items() if key not in duties or task.done()]
        for key in over:
            self._tasks[key].cancel()
        for key in over:
            await asyncio.wait([self._tasks[key]])
            if not (task := self._tasks.pop(key)).cancelled() and (error := task.exception()):
                logger.warning("Evaluation was interrupted, and will go on: %s", first_line(error))
        for key, duty in duties.items():
            if key not in self._tasks:
                self._tasks[key] = asyncio.create_task(duty())

    async def _job(self, run: Any) -> None:
        async with self._slots:
            await run_if_free(
                self._database, f"evaluation:{run.id}", partial(jobs.work, self._processes, run)
            )

    async def _monitor(self, monitor: Any) -> None:
        work = Monitor(self._processes, self._history, monitor).work
        await run_when_held(self._database, f"monitor:{monitor.endpoint_id}", work)
