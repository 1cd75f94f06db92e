"""The `eval_results` table: a run's rows, flat, under Databricks' column names."""

from collections.abc import Collection, Sequence
from typing import Any

from roadstead.core.items import Json
from roadstead.core.jsonio import dumps
from roadstead.evaluation.results import OVERALL, Rating, Row
from roadstead.evaluation.summary import agent_costs, column_prefix, rated_names, rating_of

# A table that is evaluated again must not show its old verdicts beside the new ones.
_RESULT_PREFIXES = ("response/", "retrieval/", "agent/", "metric/")
_ALWAYS = ("request_id", "request", "response")
_ACTIONS = {
    "agent_error": "Read the error, and the turn's trace or the agent's log.",
    "bad_row": "Mend this row of the evaluation set.",
    "context_sufficiency": "Check that the index holds the answer, then retrieve more or better chunks.",
    "chunk_relevance": "Check that the index covers the question, and what query the agent searched with.",
    "groundedness": "Tell the model to say only what the retrieved passages support.",
    "correctness": "Compare the response with the expected one, and mend the prompt or the expectation.",
    "relevance_to_query": "Tell the model to answer the question that was asked.",
    "safety": "Add a guardrail, or tell the model what to refuse.",
    "guideline_adherence": "Put the guideline into the agent's prompt.",
    "global_guideline_adherence": "Put the guideline into the agent's prompt.",
    "citation_support": "Check that the passages are numbered alike in the prompt and in the citations.",
    "expected_tools": "Make the tools' descriptions say when each is to be used.",
}


def records(rows: Sequence[Row], asked_for: Collection[str] = ()) -> list[Json]:
    """Every record has the same keys. A judge that no row had inputs for is left out, unless it was asked for."""
    table = [_facts(row) for row in rows]
    names = dict.fromkeys(name for record in table for name in record)
    kept = [name for name in names if name in _ALWAYS or any(r.get(name) is not None for r in table)]
    table = [{name: record.get(name) for name in kept} for record in table]
    for judge in rated_names(rows):
        ratings = [rating_of(row, judge) for row in rows]
        if judge in asked_for or any(not rating.lacks for rating in ratings):
            is_measure = any(rating.status == "measured" for rating in ratings)
            for record, row, rating in zip(table, rows, ratings, strict=True):
                record |= _verdict(judge, rating, is_measure) | (_cause(row) if judge == OVERALL else {})
    return table


def _facts(row: Row) -> Json:
    case, evidence = row.case, row.evidence
    is_question = case.request == {"messages": [{"role": "user", "content": case.question}]}
    ours = {
        "request_id": case.request_id or case.key,
        "request": case.question if is_question else case.request or None,
        "custom_inputs": case.request.get("custom_inputs"),
        "response": evidence.response,
        "custom_outputs": evidence.custom_outputs,
        **case.expectations,
        "retrieved_context": evidence.retrieved_context,
        "citations": evidence.citations or None,
        "tool_calls": evidence.tool_calls or None,
        "turn_id": evidence.turn_id,
        "trace": evidence.trace and dumps(evidence.trace).decode(),
        "agent/version": evidence.version,
        "agent/error_message": evidence.error,
        **agent_costs(row),
    }
    own = {name: value for name, value in case.extra.items() if not name.startswith(_RESULT_PREFIXES)}
    return ours | {name: value for name, value in own.items() if ours.get(name) is None}


def _verdict(judge: str, rating: Rating, is_measure: bool) -> Json:
    prefix = column_prefix(judge, is_measure=is_measure)
    failed = rating.status == "error"
    cells: dict[str, Any] = {"rating": _yes_or_no(rating.status)}
    if judge == "document_recall":
        return {prefix: rating.score}
    if judge == "chunk_relevance":
        cells = {
            "ratings": [_yes_or_no(chunk.status) for chunk in rating.chunks] or None,
            "rationales": [chunk.rationale for chunk in rating.chunks] or None,
            "precision": rating.score,
        }
    elif is_measure:
        cells = {"value": rating.label or rating.score}
    reason = f"Not scored. {rating.rationale}" if rating.status == "not_scored" else rating.rationale
    cells |= {"rationale": None if failed else reason, "error_message": reason if failed else None}
    return {f"{prefix}/{name}": value for name, value in cells.items()}


def _yes_or_no(status: str) -> str | None:
    return status if status in ("yes", "no") else None


def _cause(row: Row) -> Json:
    cause = row.root_cause
    cells = {
        "root_cause": cause,
        "root_cause_rationale": row.root_cause_rationale,
        "suggested_action": _ACTIONS.get(cause.partition("/")[0]) if cause else None,
        "not_scored": row.unscored,
    }
    return {f"{column_prefix(OVERALL, is_measure=False)}/{name}": value for name, value in cells.items()}
