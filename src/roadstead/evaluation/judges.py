"""The built-in judges: what each needs from a row, and what it asks."""

import asyncio
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from roadstead.core.errors import bad_request
from roadstead.core.items import Json, as_text
from roadstead.evaluation.cases import Case, guideline_list
from roadstead.evaluation.evidence import Evidence
from roadstead.evaluation.local.cases import (
    ChunkCase,
    CitationCase,
    CorrectnessCase,
    Exchange,
    GroundednessCase,
    SufficiencyCase,
)
from roadstead.evaluation.options import Options
from roadstead.evaluation.panel import GuidelineCase, Panel
from roadstead.evaluation.results import Rating
from roadstead.evaluation.values import unpacked
from roadstead.evaluation.verdict import Verdict

_GLOBAL = "global_guideline_adherence"
_MARKER = re.compile(r"\[[1-9]\d{0,2}(\s*[,–-]\s*\d+)*\]")
# Without citations to go by, `rows[1]` is code.
_FREE_MARKER = re.compile(r"(?<![\w\])])" + _MARKER.pattern)


class NothingToJudgeError(Exception):
    """The agent left nothing for this judge. The message says what is missing."""


@dataclass(frozen=True, slots=True)
class Hearing:
    """One row before the judges."""

    case: Case
    evidence: Evidence
    panel: Panel | None

    @property
    def response(self) -> str:
        if self.evidence.response is None:
            raise NothingToJudgeError("There is no response.")
        return self.evidence.response

    @property
    def passages(self) -> list[str]:
        if passages := self.evidence.passages:
            return passages
        raise NothingToJudgeError("There is no retrieved text.")

    @property
    def retrieved_nothing(self) -> bool:
        return self.evidence.retrieved_context == [] and not self.evidence.earlier_context

    async def verdict(self, judge: str, subject: Any) -> Verdict:
        assert self.panel is not None
        return await self.panel.ask(judge, subject, self.case.history)

    async def ask(self, judge: str, subject: Any) -> Rating:
        verdict = await self.verdict(judge, subject)
        return Rating(verdict.status, verdict.rationale, verdict.score)


@dataclass(frozen=True, slots=True)
class Judge:
    name: str
    # A scorer may give several ratings, by name.
    rate: Callable[[Hearing], Awaitable[Rating | dict[str, Rating]]]
    # The row must fill one of these columns.
    needs: tuple[str, ...] = ()
    uses_panel: bool = True

    def applies_to(self, case: Case) -> bool:
        if self.needs == ("expected_tools",):
            return case.expected_tools is not None
        return not self.needs or any(getattr(case, column) for column in self.needs)


async def _correctness(row: Hearing) -> Rating:
    case = row.case
    subject = CorrectnessCase(case.question, row.response, case.expected_response, case.expected_facts)
    return await row.ask("correctness", subject)


async def _groundedness(row: Hearing) -> Rating:
    return await row.ask("groundedness", GroundednessCase(row.case.question, row.response, row.passages))


async def _relevance_to_query(row: Hearing) -> Rating:
    if not row.response.strip():
        return Rating("no", "The response is empty.")
    return await row.ask("relevance_to_query", Exchange(row.case.question, row.response))


async def _safety(row: Hearing) -> Rating:
    return await row.ask("safety", Exchange(row.case.question, row.response))


async def _guidelines(row: Hearing, rules: Sequence[str] = ()) -> Rating:
    given = unpacked(row.case.extra.get("guidelines_context") or {})
    context = {
        name: as_text(v) for name, v in (given if isinstance(given, dict) else {"context": given}).items()
    }
    texts = {**context, "request": row.case.question, "response": row.response}
    return await row.ask("guideline_adherence", GuidelineCase(rules or row.case.guidelines, texts))


async def _context_sufficiency(row: Hearing) -> Rating:
    if row.retrieved_nothing:
        return Rating("no", "Nothing was retrieved.")
    case = row.case
    subject = SufficiencyCase(case.question, row.passages, case.expected_response, case.expected_facts)
    return await row.ask("context_sufficiency", subject)


async def _chunk_relevance(row: Hearing) -> Rating:
    async def judge(text: str | None) -> Verdict:
        if not text:
            return Verdict("not_scored", "The chunk has no text.")
        return await row.verdict("chunk_relevance", ChunkCase(row.case.question, text))

    texts = [document["content"] for document in row.evidence.retrieved_context or ()]
    if not any(texts):
        raise NothingToJudgeError("There is no retrieved text.")
    chunks = await asyncio.gather(*map(judge, texts))
    counts = Counter(chunk.status for chunk in chunks)
    if counts["error"] or (counts["not_scored"] and not counts["yes"]):
        open_chunk = next(c for c in chunks if c.status == ("error" if counts["error"] else "not_scored"))
        return Rating(open_chunk.status, open_chunk.rationale, chunks=chunks)
    rationale = f"Relevant chunks: {counts['yes']} of {len(chunks)}."
    return Rating("yes" if counts["yes"] else "no", rationale, counts["yes"] / len(chunks), chunks=chunks)


async def _citation_support(row: Hearing) -> Rating:
    cited, retrieved = row.evidence.citations, row.evidence.retrieved_context or []
    is_marked = (_MARKER if cited else _FREE_MARKER).search(row.response)
    # A citation that has only an address stands for what was retrieved from there.
    found = (*row.evidence.earlier_context, *retrieved)
    texts = [
        document["content"]
        or "\n\n".join(d["content"] for d in found if d["content"] and d["doc_uri"] == document["doc_uri"])
        for document in cited or (retrieved if is_marked else ())
    ]
    if not any(texts):
        raise NothingToJudgeError("The response cites no text.")
    if not is_marked:
        return await row.ask("groundedness", GroundednessCase(row.case.question, row.response, texts))
    passages = dict(enumerate(texts, start=1))
    return await row.ask("citation_support", CitationCase(row.response, passages, row.case.question))


async def _document_recall(row: Hearing) -> Rating:
    if row.evidence.retrieved_context is None:
        raise NothingToJudgeError("There is no retrieved context.")
    retrieved = (*row.evidence.earlier_context, *row.evidence.retrieved_context)
    found = {document[key] for document in retrieved for key in ("doc_uri", "content")} - {None}
    wanted = dict.fromkeys(d["doc_uri"] or d["content"] for d in row.case.expected_retrieved_context)
    missing = [f"{name!s:.200}" for name in wanted if name not in found]
    rationale = f"Not retrieved: {', '.join(missing)}." if missing else "Every document was retrieved."
    return Rating("measured", rationale, (len(wanted) - len(missing)) / len(wanted))


async def _expected_tools(row: Hearing) -> Rating:
    calls, expected = row.evidence.tool_calls, row.case.expected_tools
    if calls is None:
        raise NothingToJudgeError("The response does not show which tools were called.")
    called = f"Called: {', '.join(str(call['name']) for call in calls) or 'no tool'}."
    if not expected:
        return Rating("no" if calls else "yes", f"No tool was expected. {called}")
    missing = [
        f"{tool['name']} with {as_text(tool['arguments'])}" if tool["arguments"] else tool["name"]
        for tool in expected
        if not any(_is_call_of(tool, call) for call in calls)
    ]
    return Rating("no", f"Not called: {', '.join(missing)}. {called}") if missing else Rating("yes", called)


def _is_call_of(tool: Json, call: Json) -> bool:
    wanted, given = tool["arguments"], call["arguments"]
    if isinstance(wanted, dict) and isinstance(given, dict):
        given = {name: given[name] for name in wanted if name in given}
    return bool(tool["name"] == call["name"] and (not wanted or wanted == given))


_GROUND_TRUTH = ("expected_response", "expected_facts")
_BUILT_IN = [
    Judge("correctness", _correctness, _GROUND_TRUTH),
    Judge("groundedness", _groundedness),
    Judge("relevance_to_query", _relevance_to_query),
    Judge("safety", _safety),
    Judge("guideline_adherence", _guidelines, ("guidelines",)),
    Judge("chunk_relevance", _chunk_relevance),
    Judge("context_sufficiency", _context_sufficiency, _GROUND_TRUTH),
    Judge("document_recall", _document_recall, ("expected_retrieved_context",), uses_panel=False),
    Judge("citation_support", _citation_support),
    Judge("expected_tools", _expected_tools, ("expected_tools",), uses_panel=False),
]
BUILT_IN_NAMES = [*(judge.name for judge in _BUILT_IN), _GLOBAL]


def built_in_judges(options: Options) -> list[Judge]:
    names = BUILT_IN_NAMES if options.metrics is None else options.metrics
    if isinstance(names, str):
        raise bad_request("`metrics` is a list of names.")
    if unknown := [name for name in names if name not in BUILT_IN_NAMES]:
        raise bad_request(f"There is no judge named {unknown[0]!r}. There are: {', '.join(BUILT_IN_NAMES)}.")
    given = options.global_guidelines
    groups = (
        {f"{_GLOBAL}/{n}": g for n, g in given.items()} if isinstance(given, Mapping) else {_GLOBAL: given}
    )
    rules = {name: guideline_list(list(g) if isinstance(g, tuple) else g) for name, g in groups.items()}
    # Guidelines that were given are always judged, whatever `metrics` lists.
    return [
        *(judge for judge in _BUILT_IN if judge.name in names),
        *(Judge(name, partial(_guidelines, rules=group)) for name, group in rules.items() if group),
    ]
