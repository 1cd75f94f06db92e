"""Makes a finished turn's reply, trace and row, and waits until they are on disk."""

import logging
import time

from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.ids import trace_id
from roadstead.core.jsonio import dumps
from roadstead.core.secrecy import Scrubber
from roadstead.core.traces import TraceFacts, build_trace, graft
from roadstead.serving.turn import Turn
from roadstead.store.turns import TurnLog, TurnRow
from roadstead.wire.dialects import DATABRICKS, error_object

_ANY_AGENT = Scrubber()

logger = logging.getLogger(__name__)


async def record(turn: Turn, log: TurnLog) -> None:
    try:
        await log.store(_row(turn))
    except Exception as error:
        logger.error(
            "The turn %s could not be stored: %s", turn.heading.id, getattr(error, "detail", None) or error
        )
        if turn.run is not None:
            turn.error = RoadsteadError(Code.NOT_STORED, "The agent ran, but the turn could not be stored.")


async def record_bad_request(log: TurnLog, row: TurnRow, error: RoadsteadError) -> None:
    row.response = dumps(DATABRICKS.error_body(error, row.id)).decode()
    row.error_code, row.error = error.code.name, error.message
    try:
        await log.store(row)
    except RoadsteadError as failure:
        logger.error("The bad request %s could not be stored: %s", row.id, failure.detail)


def _row(turn: Turn) -> TurnRow:
    ended_ns = time.time_ns()
    heading, answer, error = turn.heading, turn.answer, turn.error
    request, usage, text = heading.request, answer.usage or {}, answer.text
    turn.reply = stored = turn.format.reply(heading, answer)
    if error is not None:
        stored = {**stored, "status": "failed", "error": error_object(error, heading.id)}
    scrubber = turn.run.worker.scrubber if turn.run is not None else _ANY_AGENT
    token = turn.caller.token

    def clean(text: str | None) -> str | None:
        return text and scrubber.scrub(text.encode(errors="replace"), token).decode()

    response = scrubber.scrub(dumps(stored), token).decode()
    if turn.run is not None and (turn.spans is not None or turn.run.worker.ready.traces):
        assert turn.version is not None
        facts = TraceFacts(
            turn_id=heading.id,
            request=request,
            reply=response,
            answer=text,
            usage=answer.usage,
            error=error,
            started_ns=turn.started_ns,
            ended_ns=ended_ns,
            metadata={
                "roadstead.endpoint": turn.endpoint.name,
                "roadstead.version": turn.version.name,
                "roadstead.caller": turn.caller.name,
                **({"roadstead.parent_trace": trace_id(turn.parent.heading.id)} if turn.parent else {}),
            },
            called=turn.called,
        )
        turn.trace = scrubber.scrub(build_trace(facts, turn.spans), token)
        if turn.parent is not None:
            turn.parent.called += graft(turn.trace, turn.parent.heading.id, turn.parent_span_id)
    return TurnRow(
        id=heading.id,
        endpoint_id=turn.endpoint.id,
        version_id=turn.version.id if turn.version else None,
        requester=turn.caller.name,
        client_request_id=request.client_request_id,
        conversation_id=request.conversation_id,
        user_id=request.user_id,
        origin=turn.origin,
        format=request.format,
        streamed=request.stream,
        started_at=turn.started_ns // 1_000_000,
        duration_ms=(ended_ns - turn.started_ns) // 1_000_000,
        first_token_ms=turn.first_event_ns and (turn.first_event_ns - turn.started_ns) // 1_000_000,
        status_code=error.status if error else 200,
        error_code=error.code.name if error else None,
        input_tokens=usage.get("input_tokens"),
        output_tokens=usage.get("output_tokens"),
        flags=",".join(sorted(turn.flags)) or None,
        parent_id=turn.parent.heading.id if turn.parent else None,
        question=clean(request.question),
        answer=clean(text),
        error=clean((error.detail or error.message) if error else turn.remark),
        request=scrubber.scrub(turn.body, token).decode("utf-8-sig"),
        response=response,
        trace=turn.trace.decode() if turn.trace else None,
    )
