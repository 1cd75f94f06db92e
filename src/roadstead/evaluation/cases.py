"""A case is one row of an evaluation set: a request, what is expected, and perhaps a stored response."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from roadstead.core.errors import bad_request
from roadstead.core.items import Json, as_text
from roadstead.evaluation.conversation import REPLY_KEYS, question_and_history
from roadstead.evaluation.evidence import documents
from roadstead.evaluation.values import digest, plain, unpacked

# The first name that a row has wins.
REQUEST_COLUMNS = ("request_raw", "request", "inputs", "messages", "input", "question", "query", "prompt")
_RESPONSE_COLUMNS = ("response_raw", "response", "outputs", "output")
_SYNONYMS = {
    "expected_answer": "expected_response",
    "ground_truth": "expected_response",
    "expected_tool_calls": "expected_tools",
    "databricks_request_id": "turn_id",
}
# How a logged request was carried, which is no part of what it asked.
_TRANSPORT = ("stream", "stream_options", "databricks_options", "client_request_id")


@dataclass(frozen=True, slots=True)
class Unreadable:
    """Stands in for a row that a file reader could not read."""

    reason: str


@dataclass(slots=True, kw_only=True)
class Case:
    # The same for the same request in any run, so that two runs can be paired.
    key: str = ""
    request_id: str | None = None
    request: Json = field(default_factory=dict)
    question: str = ""
    history: list[Json] = field(default_factory=list)
    # Alternatives: one is enough.
    expected_response: list[str] = field(default_factory=list)
    expected_facts: list[str] = field(default_factory=list)
    expected_retrieved_context: list[Json] = field(default_factory=list)
    # An empty list means that no tool may be called.
    expected_tools: list[Json] | None = None
    guidelines: list[str] = field(default_factory=list)
    # Columns and expectations of the user's own.
    extra: Json = field(default_factory=dict)
    # `response`, `retrieved_context`, `citations`, `tool_calls`, `trace` and `turn_id`, where the row has them.
    stored: Json = field(default_factory=dict)
    # Why the row cannot be evaluated.
    problem: str | None = None

    @property
    def expectations(self) -> Json:
        """As columns, with None for each that the row lacks."""
        alternatives = self.expected_response
        return {
            "expected_response": alternatives[0] if len(alternatives) == 1 else alternatives or None,
            "expected_facts": self.expected_facts or None,
            "expected_retrieved_context": self.expected_retrieved_context or None,
            "expected_tools": self.expected_tools,
            "guidelines": self.guidelines or None,
        }


def column_name(heading: object) -> str:
    name = re.sub(r"[\s-]+", "_", str(heading).strip().lower())
    return _SYNONYMS.get(name, name)


def cases_from(data: Any) -> list[Case]:
    """From rows, columns or a DataFrame. A bad row becomes a case with a `problem`."""
    cases = [_case(row, number) for number, row in enumerate(_rows(data), start=1)]
    if not cases:
        raise bad_request("The evaluation set has no rows.")
    if all(case.problem for case in cases):
        raise bad_request(f"No row of the evaluation set can be used. {cases[0].problem}")
    seen: Counter[str] = Counter()
    for case in cases:
        base = case.request_id or digest(case.request or case.problem)[:16]
        case.key = base
        while seen[case.key]:
            seen[base] += 1
            case.key = f"{base}-{seen[base]}"
        seen[case.key] += 1
    return cases


def case_of_turn(turn: Mapping[str, Any]) -> Case:
    """A stored turn, as `load_turn` and the turns route give it, ready to be judged or replayed."""
    row = {name: turn[name] for name in ("request", "response", "trace")}
    case = _case({**row, "response": unpacked(row["response"]), "turn_id": turn["id"]}, 1)
    case.key = turn["id"]
    return case


def _rows(data: Any) -> Iterable[Any]:
    if hasattr(data, "to_df"):
        data = data.to_df()
    if hasattr(data, "to_pylist"):
        return list(data.to_pylist())
    if hasattr(data, "columns") and hasattr(data, "to_dict"):
        return list(data.to_dict("records"))
    if isinstance(data, Mapping):
        columns = plain(data)
        lengths = {len(column) if isinstance(column, list) else None for column in columns.values()}
        if None in lengths or len(lengths) > 1:
            raise bad_request("Give a list of rows, or columns that are lists of one length.")
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    if isinstance(data, str | bytes) or not isinstance(data, Iterable):
        raise bad_request(f"An evaluation set is rows, columns or a DataFrame, not {type(data).__name__}.")
    return data


def _case(row: Any, number: int) -> Case:
    if isinstance(row, Case):
        return row
    if isinstance(row, Unreadable):
        return Case(problem=row.reason)
    case = Case()
    try:
        _fill(case, _fields({"request": row} if isinstance(row, str) else plain(row)))
    except (ValueError, RecursionError) as error:
        case.problem = f"Row {number}: {error}."
    return case


def _fields(row: Any) -> Json:
    if not isinstance(row, dict):
        raise ValueError("it is not an object with a `request`")
    fields = _filled(row)
    expectations = unpacked(fields.pop("expectations", {}))
    if not isinstance(expectations, dict):
        raise ValueError("`expectations` must be an object")
    return {**_filled(expectations), **fields}


def _filled(row: Json) -> Json:
    # An empty response is an answer, and a bad one. Any other empty cell is a missing value.
    return {
        column_name(name): value
        for name, value in row.items()
        if value is not None
        and (not isinstance(value, str) or value.strip() or column_name(name) in _RESPONSE_COLUMNS)
    }


def _fill(case: Case, fields: Json) -> None:
    def take(name: str, read: Callable[[Any], Any]) -> Any:
        try:
            return read(fields.pop(name)) if name in fields else None
        except (ValueError, TypeError, AttributeError, KeyError) as error:
            raise ValueError(f"`{name}` cannot be read: {error}") from error

    case.request_id = take("request_id", _text)
    column = next((name for name in REQUEST_COLUMNS if name in fields), None)
    if column is None:
        raise ValueError(f"it has no `request` (its columns: {', '.join(fields) or 'none':.200})")
    beside: Json = {name: take(name, _nested) for name in ("custom_inputs", "history") if name in fields}
    case.request, case.question, case.history = take(column, lambda value: _request(value, beside))
    if column == "request_raw":
        fields.pop("request", None)
    case.expected_response = take("expected_response", _alternatives) or []
    case.expected_facts = take("expected_facts", _texts) or []
    if case.expected_response and case.expected_facts:
        raise ValueError("give `expected_response` or `expected_facts`, not both")
    case.expected_retrieved_context = take("expected_retrieved_context", _expected_documents) or []
    case.expected_tools = take("expected_tools", _tools)
    case.guidelines = take("guidelines", guideline_list) or []
    responses = [take(name, _response) for name in _RESPONSE_COLUMNS if name in fields]
    stored = {
        "response": next(iter(responses), None),
        "retrieved_context": take("retrieved_context", _documents),
        "citations": take("citations", _documents),
        "tool_calls": take("tool_calls", _tools),
        "trace": take("trace", _trace),
        "turn_id": take("turn_id", _text),
    }
    case.stored = {name: value for name, value in stored.items() if value is not None}
    case.extra = fields


def _request(value: Any, beside: Json) -> tuple[Json, str, list[Json]]:
    match unpacked(value):
        case dict(request):
            request = {key: inner for key, inner in request.items() if key not in _TRANSPORT}
            # Parquet and pandas give every row the keys of all rows.
            request = {key: inner for key, inner in request.items() if inner is not None}
            if request.keys() & {"messages", "input"}:
                request.pop("model", None)
        case [{"type": _}, *_] as items:
            request = {"input": items}
        case [{"role": _}, *_] as messages:
            request = {"messages": messages}
        case _:
            request = {"messages": [*beside.pop("history", ()), {"role": "user", "content": _text(value)}]}
    if not request:
        raise ValueError("it is empty")
    request = {**beside, **request}
    return request, *question_and_history(request)


def _nested(value: Any) -> Any:
    if not isinstance(value := unpacked(value), list | dict):
        raise ValueError(f"it must be JSON, not {value!r:.60}")
    return value


def _text(value: Any) -> str:
    # A column of whole numbers with a gap in it reaches us as floats.
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def _listed(value: Any) -> list[Any]:
    """A list, a list spelled in a cell, or a cell with one entry on each line."""
    value = unpacked(value)
    if isinstance(value, str):
        if re.match(r"""\s*\[\s*["'{“‘]""", value):
            raise ValueError(f"it begins as a list but is not valid JSON: {value!r:.60}")
        value = [re.sub(r"^[-*•] ", "", line.strip()) for line in value.splitlines()]
    return [entry for entry in (value if isinstance(value, list) else [value]) if entry not in (None, "")]


def _texts(value: Any) -> list[str]:
    return [_text(entry) for entry in _listed(value)]


def _alternatives(value: Any) -> list[str]:
    spelled = unpacked(value)
    is_list = isinstance(spelled, list) and all(isinstance(entry, str) for entry in spelled)
    return _texts(value) if is_list or isinstance(value, list) else [_text(value)]


def guideline_list(value: Any) -> list[str]:
    value = unpacked(value)
    groups = value.values() if isinstance(value, dict) else [value]
    return [text for group in groups for text in _texts(group)]


def _documents(value: Any) -> list[Json]:
    is_passage = isinstance(value, str) and not re.match(r"""\s*(\[\s*["'{\]]|\{\s*["'])""", value)
    return documents([value] if is_passage else _listed(_nested(value)))


def _expected_documents(value: Any) -> list[Json]:
    return documents(entry if isinstance(entry, dict) else {"doc_uri": entry} for entry in _listed(value))


def _tools(value: Any) -> list[Json]:
    tools = [entry if isinstance(entry, dict) else {"name": entry} for entry in _listed(value)]
    calls = [tool.get("function") or tool for tool in tools]
    return [{"name": str(call["name"]), "arguments": unpacked(call.get("arguments"))} for call in calls]


def _response(value: Any) -> Any:
    # An answer that is itself JSON stays the text that the agent wrote.
    spelled = unpacked(value)
    is_reply = isinstance(spelled, dict) and any(isinstance(spelled.get(key), list) for key in REPLY_KEYS)
    return spelled if is_reply else value


def _trace(value: Any) -> Json:
    match unpacked(value):
        case {"data": {"spans": list()}} as trace:
            return dict(trace)
    raise ValueError("it is not an MLflow trace")
