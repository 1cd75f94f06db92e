"""Makes a finished turn's reply, trace and row, and waits until they are on disk."""

import asyncio
import logging
import time
from functools import partial

from roadstead.auth.principal import Principal
from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.ids import now_ms, trace_id
from roadstead.core.jsonio import dumps
from roadstead.core.masked_turn import masked_request, masked_spans
from roadstead.core.secrecy import Scrubber
from roadstead.core.shapes import sum_usage
from roadstead.core.traces import TraceFacts, build_trace, graft, scrubbed_trace
from roadstead.serving.turn import Turn
from roadstead.store.catalog import Endpoint
from roadstead.store.turns import TurnLog, TurnRow
from roadstead.wire.dialects import DATABRICKS, error_object

_ANY_AGENT = Scrubber()

logger = logging.getLogger(__name__)


async def record(turn: Turn, log: TurnLog) -> None:
    try:
        # Masking a trace takes long enough to hold up other turns.
        row = await asyncio.to_thread(row_of, turn) if turn.storage_masks else row_of(turn)
        if turn.parent is not None:
            _tell_parent(turn, turn.parent)
        await log.store(row, turn.with_row and partial(turn.with_row, row), waits=turn.run is not None)
    except Exception as error:
        logger.error(
            "The turn %s could not be stored: %s", turn.heading.id, getattr(error, "detail", None) or error
        )
        if turn.run is not None:
            turn.error = RoadsteadError(Code.NOT_STORED, "The agent ran, but the turn could not be stored.")


async def record_refusal(
    log: TurnLog, error: RoadsteadError, turn_id: str, caller: Principal, endpoint: Endpoint, body: bytes
) -> None:
    """For a request that was too wrong to become a turn."""
    request = _ANY_AGENT.scrub(body, caller.token).decode("utf-8-sig", "replace")
    if (gateway := endpoint.settings.gateway) and gateway.storage_mask:
        request = await asyncio.to_thread(gateway.storage_mask.text, request, set())
        error = RoadsteadError(error.code, gateway.storage_mask.text(error.message, set()))
    row = TurnRow(
        id=turn_id,
        endpoint_id=endpoint.id,
        requester=caller.name,
        streamed=False,
        started_at=now_ms(),
        duration_ms=0,
        status_code=error.status,
        error_code=error.code.name,
        error=error.message,
        request=request,
        response=dumps(DATABRICKS.error_body(error, turn_id)).decode(),
    )
    try:
        await log.store(row)
    except RoadsteadError as failure:
        logger.error("The bad request %s could not be stored: %s", row.id, failure.detail)


def _tell_parent(turn: Turn, parent: Turn) -> None:
    if turn.trace is not None:
        parent.called += graft(turn.trace, parent.heading.id, turn.parent_span_id)
    if turn.answer.usage is not None:
        parent.called_usage = sum_usage(parent.called_usage, turn.answer.usage)


def row_of(turn: Turn) -> TurnRow:
    """Also gives the turn its reply and its trace."""
    ended_ns = time.time_ns()
    heading, answer, error, spans, body = turn.heading, turn.answer, turn.error, turn.spans, turn.body
    request, usage, text = heading.request, answer.usage or {}, answer.text
    turn.reply = stored = turn.format.reply(heading, answer)
    if error is not None:
        stored = {**stored, "status": "failed", "error": error_object(error, heading.id)}
    cause = (error.detail or error.message) if error else turn.remark
    for mask in turn.storage_masks:
        request, body = masked_request(mask, request, body, set())
        stored, text, cause = mask.json([stored, text, cause], set())
        spans = spans and masked_spans(mask, spans)
        error = error and RoadsteadError(error.code, mask.text(error.message, set()))
    scrubber = turn.run.scrubber if turn.run is not None else _ANY_AGENT
    token = turn.caller.token

    def clean(text: str | None) -> str | None:
        return text and scrubber.scrub(text.encode(errors="replace"), token).decode()

    response = scrubber.scrub(dumps(stored), token).decode()
    if turn.run is not None and (spans is not None or turn.run.is_traced):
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
            model=turn.endpoint.name if turn.endpoint.is_model else None,
        )
        turn.trace = scrubbed_trace(build_trace(facts, spans), scrubber, token)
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
        parent_id=turn.parent.heading.id if turn.parent else turn.judged_id,
        previous_id=request.state.get("previous_response_id"),
        question=clean(request.question),
        answer=clean(text),
        error=clean(cause),
        request=scrubber.scrub(body, token).decode("utf-8-sig"),
        response=response,
        trace=turn.trace.decode() if turn.trace else None,
    )
