"""Ends a run whose node has died. It gets its row and its last event, and the agent is not run again."""

import dataclasses

from sqlalchemy import Connection

from roadstead.core.errors import Code, RoadsteadError
from roadstead.core.items import Json
from roadstead.core.jsonio import dumps, loads
from roadstead.serving.record import row_of
from roadstead.serving.turn import Turn
from roadstead.store import runs
from roadstead.store.turn_reads import load_turn
from roadstead.store.turns import TurnRow, insert_turns
from roadstead.wire.dialects import DIALECTS, DONE, Dialect, error_object
from roadstead.wire.responses import RESPONSES, last_events

_LOST = RoadsteadError(Code.AGENT_FAILED, "The server stopped during the turn, which was not run again.")
_JSON_HEADERS = {"content-type": "application/json", "x-should-retry": "false"}


def row_if_lost(turn: Turn) -> str:
    return dumps(row_of(dataclasses.replace(turn, error=_LOST))).decode()


def close_if_silent(connection: Connection, turn_id: str, since: int) -> None:
    if (run := runs.lock_if_silent(connection, turn_id, since)) is None:
        return
    # The node may have died after it stored the turn, and then that stands.
    if (row := load_turn(connection, turn_id)) is None:
        row = loads(run.row_if_lost or "")
        row["duration_ms"] = run.seen_at - row["started_at"]
        insert_turns([TurnRow(**row)], connection)
    sent, dialect = runs.all_pieces(connection, turn_id), DIALECTS[run.dialect]
    is_cut = False
    if run.status_code is None:
        is_whole = row["status_code"] == 200 and not row["streamed"]
        status, headers = 200 if is_whole else _LOST.status, _JSON_HEADERS
        data = row["response"].encode() if is_whole else dumps(dialect.error_body(_LOST, turn_id))
    else:
        status, headers = run.status_code, run.headers or {}
        data, is_cut = _end_of_stream(row, sum(piece.count("\n\n") for piece in sent), dialect)
    last = runs.Piece(
        turn_id=turn_id,
        number=len(sent),
        data=data.decode(),
        status_code=status,
        headers=headers,
        is_last=True,
        is_cut=is_cut,
    )
    runs.add_pieces([last], connection)


def _end_of_stream(row: Json, events_sent: int, dialect: Dialect) -> tuple[bytes, bool]:
    if row["format"] == RESPONSES.name:
        chunks, has_failed = last_events(loads(row["response"]), events_sent), row["status_code"] != 200
    else:
        chunks, has_failed = [{"error": error_object(_LOST, row["id"])}], True
    is_cut = has_failed and dialect.aborts_on_failure
    return dialect.frame(chunks) + (b"" if is_cut else DONE), is_cut
