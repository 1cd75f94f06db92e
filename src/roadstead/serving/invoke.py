"""The one path of every turn: route, admit, run, repair, record."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from roadstead.core.errors import Code, RoadsteadError, bad_request, nonsense
from roadstead.core.items import Event, responses_usage
from roadstead.core.jsonio import dumps, loads
from roadstead.core.repair import Repair
from roadstead.core.secret_pieces import SecretPieces
from roadstead.runtime.worker import End
from roadstead.serving import gateway, traffic
from roadstead.serving.credentials import Credentials
from roadstead.serving.fleet import Fleet
from roadstead.serving.record import record
from roadstead.serving.turn import REHEARSAL, Run, Turn
from roadstead.store.catalog import Endpoint, State, Version
from roadstead.store.counters import Counters
from roadstead.store.turns import TurnLog
from roadstead.wire.free_form import FREE_FORM

Listener = Callable[[list[Event]], Awaitable[None]]

logger = logging.getLogger(__name__)


class Invoker:
    def __init__(
        self,
        fleet: Fleet,
        credentials: Credentials,
        log: TurnLog,
        counters: Counters,
        call_model: Callable[[Turn], Run],
        turn_seconds: float,
    ) -> None:
        self._fleet = fleet
        self._credentials = credentials
        self._log = log
        self._counters = counters
        self._call_model = call_model
        self._turn_seconds = turn_seconds
        self._deadlines: dict[Turn, asyncio.Timeout] = {}
        self.under_way: Counter[str] = Counter()

    async def invoke(self, turn: Turn, listener: Listener | None = None) -> None:
        """Returns once the turn is stored, with its outcome on `turn`.

        `listener` gets the events as they come, and the agent waits for it. A turn that is refused for the
        endpoint's load raises instead, and leaves no row.
        """
        self.under_way[turn.endpoint.id] += 1
        try:
            await self._invoke(turn, listener)
        finally:
            self.under_way[turn.endpoint.id] -= 1

    async def drained(self, endpoint: Endpoint) -> None:
        while self.under_way[endpoint.id]:  # noqa: ASYNC110  Too rare to be worth an event on every turn.
            await asyncio.sleep(0.05)

    async def admit(self, turn: Turn) -> None:
        """The gateway's part of `invoke`, for whoever must store or promise something before that."""
        if not turn.is_admitted and (controls := turn.endpoint.settings.gateway):
            await gateway.admit(turn, controls, self._counters)
        turn.is_admitted = True

    async def _invoke(self, turn: Turn, listener: Listener | None) -> None:
        repair, controls, guard = Repair(turn.heading.id), turn.endpoint.settings.gateway, None
        if controls is not None:
            await self.admit(turn)
            guard = gateway.OutputGuard(turn, controls.output_mask) if controls.output_mask else None
        flow = _Flow(repair, guard, listener)
        if turn.error is None:
            await self._attempt(turn, flow)
        turn.answer = repair.close(whole=turn.error is None)
        turn.flags |= repair.faults
        turn.closing_events = flow.take(is_last=True) if listener else []
        if flow.secrets is not None:
            turn.answer = flow.secrets.answer(turn.answer)
        if turn.run is not None and turn.run.end is not None:
            turn.spans = turn.run.end.spans
        if turn.answer.usage is None and (usage := (turn.spans and turn.spans.usage) or turn.called_usage):
            turn.answer.usage = responses_usage(usage)
        if guard is not None:
            await guard.finish()
        if turn.error is None and turn.version is not None:
            turn.remark = self._fleet.contract(turn.version).breach_in_outputs(turn.answer.custom_outputs)
            if turn.remark:
                turn.flags.add("outputs_break_schema")
        await record(turn, self._log)
        if controls is not None:
            await gateway.count_tokens(turn, controls, self._counters)

    async def _attempt(self, turn: Turn, flow: "_Flow") -> None:
        try:
            async with asyncio.timeout(self._turn_seconds) as self._deadlines[turn]:
                await self._run(turn, flow)
        except TimeoutError:
            turn.fail(self._too_slow(turn))
        except RoadsteadError as error:
            if error.code is Code.REQUEST_LIMIT_EXCEEDED and turn.run is None and not turn.is_promised:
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
            await turn.run.stop()

    def interrupt_all(self) -> None:
        """For a server that has waited long enough for its turns. Each still gets its row."""
        for turn, deadline in self._deadlines.items():
            code = Code.DEADLINE_EXCEEDED if turn.run else Code.TEMPORARILY_UNAVAILABLE
            turn.fail(RoadsteadError(code, "The server stopped before the answer was complete."))
            if not deadline.expired():
                deadline.reschedule(0)

    async def _run(self, turn: Turn, flow: "_Flow") -> None:
        turn.version, request = self._version(turn), turn.heading.request
        if turn.version.spec.upstream is not None:
            turn.run = self._call_model(turn)
            await flow.follow(turn, turn.run)
            return
        self._fleet.contract(turn.version).check_inputs(request.custom_inputs)
        worker = await self._fleet.pool(turn.version).acquire()
        if turn.error is not None:
            return
        if turn.format is FREE_FORM and (controls := turn.endpoint.settings.gateway) and controls.output_mask:
            # Nothing says how an agent's own chunks join, so they could carry a secret out in halves.
            request = replace(request, stream=False)
        with self._credentials.during(turn, worker.launch.access) as token:
            order = {
                "id": turn.heading.id,
                "caller": turn.caller.name,
                "request": request,
                "headers": turn.headers,
                "token": token,
            }
            turn.run = worker.run(dumps(order))
            await flow.follow(turn, turn.run)

    def _version(self, turn: Turn) -> Version:
        # The catalog may have changed while the body was being read.
        endpoint = self._fleet.endpoints.get(turn.endpoint.name, turn.endpoint)
        endpoint = endpoint if endpoint.id == turn.endpoint.id else turn.endpoint
        version = turn.version or traffic.route(
            endpoint, turn.heading.request.conversation_id or turn.heading.id
        )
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


@dataclass(slots=True)
class _Flow:
    """From a run's events to the listener."""

    repair: Repair
    guard: gateway.OutputGuard | None
    listener: Listener | None
    secrets: SecretPieces | None = None

    def take(self, *, is_last: bool = False) -> list[Event]:
        events = self.repair.take()
        if self.secrets is not None:
            events = self.secrets.passed(events) + (self.secrets.rest() if is_last else [])
        return self.guard.passed(events) if self.guard else events

    async def follow(self, turn: Turn, run: Run) -> None:
        is_broken, self.secrets = False, SecretPieces(run.scrubber)
        while (batch := await run.next_events()) is not None:
            if is_broken:
                continue
            try:
                self.repair.feed(parsed_events(batch))
            except RoadsteadError as error:
                is_broken = True
                turn.fail(error)
            if self.listener is not None and (events := self.take()):
                turn.first_event_ns = turn.first_event_ns or time.time_ns()
                await self.listener(events)
        assert run.end is not None
        if failure := failure_of(run.end):
            turn.fail(failure)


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
