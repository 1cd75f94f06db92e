"""The engine: cases in, judged rows out. It runs on one event loop, outside the server's process."""

import asyncio
import contextlib
import dataclasses
import re
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

from roadstead.core.errors import RoadsteadError, bad_request
from roadstead.discovery import home
from roadstead.evaluation.cache import Cache
from roadstead.evaluation.cases import Case
from roadstead.evaluation.conversation import in_new_conversation
from roadstead.evaluation.evidence import Evidence
from roadstead.evaluation.judges import BUILT_IN_NAMES, Hearing, Judge, NothingToJudgeError, built_in_judges
from roadstead.evaluation.options import LOCAL, Options
from roadstead.evaluation.panel import LocalPanel, Panel
from roadstead.evaluation.remote import judged_turn
from roadstead.evaluation.results import AGENT_ERROR, BAD_ROW, OVERALL, Rating, Row, conclude
from roadstead.evaluation.scorers import prompt_judge, scorer_judge
from roadstead.evaluation.targets import Target, open_target, stored_answer
from roadstead.evaluation.values import describe, digest

# Called on the engine's loop as each row is finished, with the row's position. It must not block.
OnRow = Callable[[int, Row], None]

# What MLflow accepts in the name of a metric.
_NAME = re.compile(r"\w[\w .-]*(/\w[\w .-]*)?")
_STORED = Target(stored_answer)


class Engine:
    """Made by `open_engine`. Keep one to judge many turns: its connections and models stay ready."""

    def __init__(self, options: Options, judges: list[Judge], panel: Panel | None, cache: Cache) -> None:
        self._options = options
        self._judges = judges
        self._panel = panel
        self._cache = cache

    async def judge(self, case: Case) -> Row:
        """Judges the response that the case holds."""
        return await self._row(case, _STORED, None)

    async def run(self, cases: Sequence[Case], model: Any = None, on_row: OnRow | None = None) -> list[Row]:
        """`model` is None for stored responses, an `Endpoint`, a function, or a logged model or its URI."""
        if model is None and not any(case.stored.keys() - {"turn_id"} for case in cases):
            raise bad_request(
                "No row has a `response` or a `trace`. Add one, or name an endpoint or a model."
            )
        rows: dict[int, Row] = {}
        queue = iter(enumerate(cases))

        async def work(target: Target, scope: str | None) -> None:
            for position, case in queue:
                rows[position] = await self._row(case, target, scope)
                if on_row is not None:
                    on_row(position, rows[position])

        async with open_target(model, self._options) as target:
            scope = target.identity and digest(target.identity, [(c.key, c.request) for c in cases])
            # Enough rows under way that neither the agent nor the judge ever waits for the other.
            count = min(len(cases), self._options.concurrency + self._options.agent_concurrency)
            try:
                async with asyncio.TaskGroup() as group:
                    for _ in range(count):
                        group.create_task(work(target, scope))
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None
        # Answers are kept only to resume. The next run asks the agent again.
        if scope:
            self._cache.forget(scope)
        return [rows[position] for position in range(len(cases))]

    async def _row(self, case: Case, target: Target, scope: str | None) -> Row:
        evidence = Evidence()
        try:
            if not case.problem:
                evidence = await self._answer(case, target, scope)
        except Exception as error:
            if target.answer is stored_answer:
                case = dataclasses.replace(
                    case, problem=f"The response or trace is malformed. {describe(error)}"
                )
            else:
                evidence = Evidence(error=f"its reply cannot be read. {describe(error)}")
        hearing = Hearing(case, evidence, self._panel)
        ratings: dict[str, Rating] = {}
        unjudged = judged_turn.set(evidence.turn_id or case.stored.get("turn_id"))
        try:
            found = await asyncio.gather(*(_rate(judge, hearing) for judge in self._judges))
        finally:
            judged_turn.reset(unjudged)
        for judge, rating in zip(self._judges, found, strict=True):
            ratings |= rating if isinstance(rating, dict) else {judge.name: rating}
        return conclude(dataclasses.replace(case, stored={}), evidence, ratings)

    async def _answer(self, case: Case, target: Target, scope: str | None) -> Evidence:
        if scope and (kept := self._cache.get(scope, case.key, Evidence)):
            return kept
        evidence = await target.answer(dataclasses.replace(case, request=in_new_conversation(case.request)))
        if scope and not evidence.error:
            self._cache.put(scope, case.key, evidence)
        return evidence


async def _rate(judge: Judge, row: Hearing) -> Rating | dict[str, Rating]:
    if row.case.problem:
        return Rating("not_scored", "The row cannot be read.", lacks="evidence")
    if not judge.applies_to(row.case):
        return Rating("not_scored", f"The row has no {' or '.join(judge.needs)}.", lacks="expectation")
    if row.evidence.error:
        return Rating("not_scored", "The agent failed.", lacks="evidence")
    try:
        return await judge.rate(row)
    except NothingToJudgeError as error:
        # An expectation that went unchecked is named in the overall result. An agent need not retrieve, though.
        is_owed = judge.needs and judge.name != "context_sufficiency"
        return Rating("not_scored", str(error), lacks=None if is_owed else "evidence")
    except Exception as error:
        # A local model that cannot be loaded would fail every row alike.
        if judge.uses_panel and isinstance(error, RoadsteadError):
            raise
        return Rating("error", describe(error))


def judge_names(options: Options) -> list[str]:
    """It raises if the options name a judge wrongly."""
    return [judge.name for judge in _judges(options, Executor())]


def _judges(options: Options, threads: Executor) -> list[Judge]:
    own = [
        *(scorer_judge(scorer, threads) for scorer in options.scorers),
        *(prompt_judge(name, prompt) for name, prompt in options.prompts.items()),
    ]
    taken = {*BUILT_IN_NAMES, OVERALL, AGENT_ERROR, BAD_ROW}
    for judge in own:
        if judge.name in taken:
            raise bad_request(f"The name {judge.name!r} is taken by another judge. Rename yours.")
        taken.add(judge.name)
    judges = [*built_in_judges(options), *own]
    if odd := [judge.name for judge in judges if not _NAME.fullmatch(judge.name)]:
        raise bad_request(f"{odd[0]!r} cannot name a judge. Use letters, digits, spaces, `_`, `-` and `.`.")
    return judges


@contextlib.asynccontextmanager
async def open_engine(options: Options) -> AsyncIterator[Engine]:
    async with contextlib.AsyncExitStack() as stack:
        threads = ThreadPoolExecutor(options.concurrency, "scorer")
        stack.callback(threads.shutdown, wait=False, cancel_futures=True)
        judges = _judges(options, threads)
        cache = stack.enter_context(
            contextlib.closing(Cache(home() / "evaluation" if options.cache else None))
        )
        panel = await _open_panel(options, cache) if any(judge.uses_panel for judge in judges) else None
        if panel is not None:
            stack.push_async_callback(panel.close)
        yield Engine(options, judges, panel, cache)


async def _open_panel(options: Options, cache: Cache) -> Panel:
    if options.judge == LOCAL:
        return LocalPanel(cache)
    from roadstead.evaluation.model_panel import ModelPanel

    return await ModelPanel.open(options, cache)


def run(cases: Sequence[Case], model: Any, options: Options, on_row: OnRow | None = None) -> list[Row]:
    """One whole evaluation, for callers that are not asynchronous."""

    async def whole() -> list[Row]:
        async with open_engine(options) as engine:
            return await engine.run(cases, model, on_row)

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _beside_running_loop(whole)
    return asyncio.run(whole())


def _beside_running_loop(whole: Callable[[], Any]) -> list[Row]:
    """A notebook's thread already has a loop."""
    loop = asyncio.new_event_loop()
    task: asyncio.Task[list[Row]] = loop.create_task(whole())
    with contextlib.closing(loop), ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)
