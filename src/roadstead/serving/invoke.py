"""The one path of every turn: route, admit, run, repair, record."""

import asyncio
import contextlib
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable

from roadstead.core.errors import Code, RoadsteadError, bad_request, nonsense
from roadstead.core.frames import Kind
from roadstead.core.items import Event, responses_usage
from roadstead.core.jsonio import dumps, loads
from roadstead.core.repair import Repair
from roadstead.runtime.worker import End, Run
from roadstead.serving import traffic
from roadstead.serving.credentials import Credentials
from roadstead.serving.fleet import Fleet
from roadstead.serving.record import record
from roadstead.serving.turn import REHEARSAL, Turn
from roadstead.store.catalog import Endpoint, State, Version
from roadstead.store.turns import TurnLog

Listener = Callable[[list[Event]], Awaitable[None]]

# How long an agent has to stop once its time is up, and then its worker to hand over the spans.
_GRACE_SECONDS = 1.0

logger = logging.getLogger(__name__)


class Invoker:
    def __init__(self, fleet: Fleet, credentials: Credentials, log: TurnLog, turn_seconds: float) -> None:
        self._fleet = fleet
        self._credentials = credentials
        self._log = log
        self._turn_seconds = turn_seconds
        self._deadlines: dict[Turn, asyncio.Timeout] = {}
        self._under_way: Counter[str] = Counter()

    async def invoke(self, turn: Turn, listener: Listener | None = None) -> None:
        """Returns once the turn is stored, with its outcome on `turn`.

        `listener` gets the events as they come, and the agent waits for it. A turn that is refused for the
        endpoint's load raises instead, and leaves no row.
        """
        self._under_way[turn.endpoint.id] += 1
        try:
            await self._invoke(turn, listener)
        finally:
            self._under_way[turn.endpoint.id] -= 1

    async def drained(self, endpoint: Endpoint) -> None:
        while self._under_way[endpoint.id]:  # noqa: ASYNC110  Too rare to be worth an event on every turn.
            await asyncio.sleep(0.05)

    async def _invoke(self, turn: Turn, listener: Listener | None) -> None:
        repair = Repair(turn.heading.id)
        try:
            async with asyncio.timeout(self._turn_seconds) as self._deadlines[turn]:
                await self._run(turn, repair, listener)
        except TimeoutError:
            turn.fail(self._too_slow(turn))
        except RoadsteadError as error:
            if error.code is Code.REQUEST_LIMIT_EXCEEDED:
                raise
            turn.fail(error)
        except Exception as error:
            logger.exception("The turn %s failed inside Roadstead", turn.heading.id)
            turn.fail(
                RoadsteadError(Code.AGENT_FAILED, "The turn failed inside Roadstead.", detail=repr(error))
            )
        finally:
            del self._deadlines[turn]
        if turn.run is not None and turn.run.end is None:
            await _stop(turn.run)
        turn.answer = repair.close(whole=turn.error is None)
        turn.flags |= repair.faults
        if turn.run is not None and turn.run.end is not None:
            turn.spans = turn.run.end.spans
        if turn.answer.usage is None and turn.spans is not None and turn.spans.usage:
            turn.answer.usage = responses_usage(turn.spans.usage)
        if turn.error is None and turn.version is not None:
            contract = self._fleet.contract(turn.version)
            turn.remark = contract.breach_in_outputs(turn.answer.custom_outputs)
            if turn.remark:
                turn.flags.add("outputs_break_schema")
        await record(turn, self._log)
        turn.closing_events = repair.take()

    def interrupt_all(self) -> None:
        """For a server that has waited long enough for its turns. Each still gets its row."""
        for turn, deadline in self._deadlines.items():
            code = Code.DEADLINE_EXCEEDED if turn.run else Code.TEMPORARILY_UNAVAILABLE
            turn.fail(RoadsteadError(code, "The server stopped before the answer was complete."))
            if not deadline.expired():
                deadline.reschedule(0)

    async def _run(self, turn: Turn, repair: Repair, listener: Listener | None) -> None:
        turn.version = self._version(turn)
        self._fleet.contract(turn.version).check_inputs(turn.heading.request.custom_inputs)
        worker = await self._fleet.pool(turn.version).acquire()
        if turn.error is not None:
            return
        with self._credentials.during(turn, worker.launch.access) as token:
            order = {
                "id": turn.heading.id,
                "caller": turn.caller.name,
                "request": turn.heading.request,
                "headers": turn.headers,
                "token": token,
            }
            turn.run = worker.run(dumps(order))
            await self._follow(turn, turn.run, repair, listener)

    async def _follow(self, turn: Turn, run: Run, repair: Repair, listener: Listener | None) -> None:
        is_broken = False
        while (batch := await run.next_events()) is not None:
            if is_broken:
                continue
            try:
                repair.feed(parsed_events(batch))
            except RoadsteadError as error:
                is_broken = True
                turn.fail(error)
            if listener is not None and (events := repair.take()):
                turn.first_event_ns = turn.first_event_ns or time.time_ns()
                await listener(events)
        assert run.end is not None
        if failure := failure_of(run.end):
            turn.fail(failure)

    def _version(self, turn: Turn) -> Version:
        # The catalog may have changed while the body was being read.
        endpoint = self._fleet.endpoints.get(turn.endpoint.name, turn.endpoint)
        endpoint = endpoint if endpoint.id == turn.endpoint.id else turn.endpoint
        version = turn.version or traffic.route(endpoint, turn.heading.request.conversation_id)
        if version is None or (version.state is not State.READY and turn.origin != REHEARSAL):
            message = f"The endpoint {endpoint.name} has no version that is ready for this call."
            raise RoadsteadError(Code.TEMPORARILY_UNAVAILABLE, message)
        return version

    def _too_slow(self, turn: Turn) -> RoadsteadError:
        if turn.run is None:
            return RoadsteadError(Code.TEMPORARILY_UNAVAILABLE, "The agent is still starting.")
        return RoadsteadError(
            Code.DEADLINE_EXCEEDED, f"The turn passed its time limit of {self._turn_seconds:g} s."
        )


def parsed_events(batch: bytes) -> list[object]:
    try:
        events: list[object] = loads(batch)
    except (ValueError, RecursionError) as error:
        raise nonsense(f"The answer is not JSON that can be read: {error}") from error
    return events


def failure_of(end: End) -> RoadsteadError | None:
    if end.refusal is not None:
        return bad_request(end.refusal["message"], end.refusal.get("param"))
    if end.crash is not None:
        return RoadsteadError(
            Code.AGENT_FAILED, "The agent's process ended during the turn.", detail=end.crash
        )
    if end.error is not None:
        return RoadsteadError(Code.AGENT_FAILED, "The agent raised an error.", detail=end.error)
    return None


async def _stop(run: Run) -> None:
    """Wait for a turn that was told to stop. If it will not, take its spans and have the worker replaced."""
    if await _ends_soon(run):
        return
    run.tell(Kind.ABANDON)
    run.worker.mark_stuck(answers=await _ends_soon(run))
    run.give_up()


async def _ends_soon(run: Run) -> bool:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_GRACE_SECONDS):
            while await run.next_events() is not None:
                pass
    return run.end is not None
