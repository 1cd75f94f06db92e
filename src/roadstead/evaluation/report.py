"""A run as one HTML file. It has no script and loads nothing, and every text in it passes through `_tag`."""

import html
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from roadstead.core.items import Json, as_text
from roadstead.evaluation.export import REPORT_ENDING, table_bytes
from roadstead.evaluation.results import OVERALL, Row
from roadstead.evaluation.summary import summarise
from roadstead.evaluation.table import records

_STATUSES = {
    "yes": "Passed",
    "no": "Failed",
    "error": "Error",
    "not_scored": "Not scored",
    "measured": "Measured",
}
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; }
main { max-width: 62rem; margin: auto; padding: 1rem; }
table { border-collapse: collapse; width: 100%; margin: .5rem 0; }
th, td { text-align: left; vertical-align: top; padding: .35rem .5rem; border-bottom: 1px solid #8884; }
td:last-child, dd { white-space: pre-wrap; overflow-wrap: anywhere; }
details { border: 1px solid #8884; border-radius: 8px; margin: .4rem 0; padding: .5rem .8rem; }
summary { cursor: pointer; overflow-wrap: anywhere; }
dt { font-weight: 600; margin-top: .6rem; } dd { margin: 0; }
@media (max-width: 40rem) {
  :root { font-size: 13px; } th, td { padding: .3rem .25rem; } td:first-child { overflow-wrap: anywhere; }
  details td { display: inline-block; border: 0; } details td:last-child { display: block; }
  details th { display: none; }
}
.yes { color: light-dark(#116329, #6fdd8b); } .no, .error { color: light-dark(#b3261e, #ff9d96); }
</style>"""


class _Markup(str):
    """What `_tag` has made, and so is not escaped again."""


def run_bytes(rows: Sequence[Row], filename: str, title: str, asked_for: Collection[str] = ()) -> bytes:
    """The report or the table, by the name's ending."""
    if filename.lower().endswith(REPORT_ENDING):
        return _report(rows, title).encode()
    return table_bytes(records(rows, asked_for), filename)


def run_title(endpoint: str, run: Json) -> str:
    return f"{endpoint} {run['version'] or '(all versions)'} on {run['source']}: run {run['number']}"


def _report(rows: Sequence[Row], title: str) -> str:
    summary = summarise(rows)
    scores = [
        (name, "–" if t.value is None else f"{t.value:.3f}", t.yes, t.no, t.not_scored, t.errors)
        for name, t in summary.judges.items()
        if t.ran
    ]
    groups: dict[str, list[_Markup]] = {f"Root cause: {cause}": [] for cause in summary.root_causes}
    for number, row in enumerate(rows, start=1):
        heading = f"Root cause: {row.root_cause}" if row.root_cause else _STATUSES[row.overall.status]
        groups.setdefault(heading, []).append(_row(number, row))
    body = _tag(
        "main",
        _tag("h1", title),
        _tag("p", f"{summary.judges[OVERALL].yes} of {summary.rows} rows passed."),
        _table(("Judge", "Score", "Yes", "No", "Not scored", "Errors"), scores),
        *(_tag("section", _tag("h2", f"{name} ({len(shown)})"), *shown) for name, shown in groups.items()),
    )
    return f"{_HEAD}{_tag('title', title)}{body}</html>"


def _row(number: int, row: Row) -> _Markup:
    case, found = row.case, row.evidence
    facts = {
        "Earlier messages": "\n".join(f"{said['role']}: {said['content']}" for said in case.history),
        "Question": case.question,
        "Custom inputs": case.request.get("custom_inputs"),
        "Response": found.response,
        "Custom outputs": found.custom_outputs,
        **{name.replace("_", " ").capitalize(): value for name, value in case.expectations.items()},
        "Retrieved": "\n\n".join(
            f"{d['doc_uri'] or ''}\n{d['content'] or ''}" for d in found.retrieved_context or ()
        ),
        "Tool calls": found.tool_calls,
        "Trace": found.trace and "\n".join(map(_span, found.trace["data"]["spans"])),
        "Version": found.version,
        "Turn": found.turn_id,
    }
    verdicts = [
        (name, _status(rating.status, rating.label or rating.score), rating.rationale)
        for name, rating in {OVERALL: row.overall, **row.ratings}.items()
        if not rating.lacks
    ]
    listed = (
        part for name, value in facts.items() if value for part in (_tag("dt", name), _tag("dd", value))
    )
    return _tag(
        "details",
        _tag("summary", f"{number}. {case.question[:200]} ", _status(row.overall.status, None)),
        _tag("dl", *listed),
        _table(("Judge", "Verdict", "Why"), verdicts),
    )


def _span(span: Json) -> str:
    start, end = span.get("start_time_unix_nano"), span.get("end_time_unix_nano")
    return (
        f"{span.get('name')}: {(int(end) - int(start)) / 1e6:.1f} ms"
        if start and end
        else str(span.get("name"))
    )


def _status(status: str, measure: Any) -> _Markup:
    return _tag(f'b class="{status}"', measure if status == "measured" else _STATUSES[status])


def _table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> _Markup:
    lines = (_tag("tr", *(_tag("td", cell) for cell in row)) for row in rows)
    return _tag("table", _tag("tr", *(_tag("th", name) for name in columns)), *lines)


def _tag(opening: str, *children: Any) -> _Markup:
    inner = "".join(
        child if isinstance(child, _Markup) else html.escape(as_text(child)) for child in children
    )
    return _Markup(f"<{opening}>{inner}</{opening.partition(' ')[0]}>")
