"""Who answers the judges' questions: a language model, or the local models."""

import asyncio
import dataclasses
import importlib.metadata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from roadstead.core.errors import bad_request
from roadstead.core.items import Json
from roadstead.evaluation.cache import Cache
from roadstead.evaluation.local.judges import LocalJudges
from roadstead.evaluation.local.models import LocalJudgesUnavailable
from roadstead.evaluation.values import describe, digest
from roadstead.evaluation.verdict import Verdict

# Large enough to fill the models' batches, small enough that progress shows and an interruption loses little.
_BATCH = 32


@dataclass(frozen=True)
class GuidelineCase:
    guidelines: Sequence[str]
    # What the guidelines apply to, by name.
    texts: Mapping[str, str]


@dataclass(frozen=True)
class PromptCase:
    prompt: str
    texts: Mapping[str, str]


class Panel(Protocol):
    async def ask(self, judge: str, subject: Any, history: Sequence[Json]) -> Verdict:
        """`judge` names a method of `LocalJudges` and `subject` is its case, or they are `prompt` and its case."""

    async def close(self) -> None: ...


class LocalPanel:
    """Gathers the questions of many rows into batches. One task runs them, on a thread, a batch at a time."""

    def __init__(self, cache: Cache) -> None:
        try:
            self._judges = LocalJudges()
        except LocalJudgesUnavailable as error:
            raise bad_request(f"{error}. Or name a model as the judge.") from error
        self._cache = cache
        self._scope = f"local {importlib.metadata.version('roadstead')}"
        self._waiting: dict[str, list[tuple[Any, asyncio.Future[Verdict]]]] = {}
        self._worker: asyncio.Task[None] | None = None

    async def ask(self, judge: str, subject: Any, history: Sequence[Json]) -> Verdict:
        if isinstance(subject, PromptCase):
            return Verdict("not_scored", "A prompt needs a language model as the judge.")
        key = digest(judge, dataclasses.asdict(subject))
        if kept := self._cache.get(self._scope, key, Verdict):
            return kept
        answer: asyncio.Future[Verdict] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(judge, []).append((subject, answer))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        if (verdict := await answer).status != "error":
            self._cache.put(self._scope, key, verdict)
        return verdict

    async def close(self) -> None:
        if self._worker is not None:
            self._worker.cancel()

    async def _work(self) -> None:
        while self._waiting:
            judge = next(iter(self._waiting))
            queue = self._waiting.pop(judge)
            batch = queue[:_BATCH]
            if queue[_BATCH:]:
                self._waiting[judge] = queue[_BATCH:]
            try:
                verdicts = await asyncio.to_thread(getattr(self._judges, judge), [case for case, _ in batch])
            except LocalJudgesUnavailable as error:
                for _, answer in (*batch, *(entry for rest in self._waiting.values() for entry in rest)):
                    if not answer.done():
                        answer.set_exception(bad_request(str(error)))
                self._waiting.clear()
                return
            except Exception as error:
                verdicts = [Verdict("error", describe(error))] * len(batch)
            for (_, answer), verdict in zip(batch, verdicts, strict=True):
                if not answer.done():
                    answer.set_result(verdict)
