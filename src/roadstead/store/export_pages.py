"""The rows of an endpoint's views, a page at a time, in a form that is the same on both databases."""

import zlib
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, select, text

from roadstead.core.errors import bad_request
from roadstead.store import feeds
from roadstead.store.feeds import Feed
from roadstead.store.periods import DAY_MS
from roadstead.store.views import DIALECTS, VIEWS

MOST_ROWS = 5000
# Any other column is text. A timestamp is milliseconds since 1970, and a date is days.
_KINDS = {
    **dict.fromkeys(("timestamp", "request_time"), "timestamp"),
    **dict.fromkeys(("date", "request_date"), "date"),
    **dict.fromkeys(("status_code", "position", "first_token_ms"), "int"),
    **dict.fromkeys(("timestamp_ms", "execution_time_ms", "execution_duration_ms"), "long"),
    **dict.fromkeys(("input_tokens", "output_tokens", "sequence_number"), "long"),
    **dict.fromkeys(("streamed", "is_withdrawal"), "boolean"),
    "sampling_fraction": "double",
    "logging_error_codes": "empty_list",
}
# It changes when a later edit comes, and an exported row cannot.
_CHANGING = "is_current"
_IS_WITHDRAWAL = (
    "CAST(a.value AS text) = 'null' AND CAST(a.reasons AS text) = '[]'"
    " AND coalesce(a.comment, '') || coalesce(a.corrected_answer, '') || coalesce(a.error, '') = ''"
)


@dataclass(frozen=True, slots=True)
class Exportable:
    suffix: str
    feed: Feed
    # What the view calls the feed's table.
    alias: str
    more_columns: str = ""


EXPORTABLE = {
    "payload": Exportable("_payload", feeds.TURNS, "t"),
    "request_logs": Exportable("_payload_request_logs", feeds.TURNS, "t"),
    "assessment_logs": Exportable(
        "_payload_assessment_logs", feeds.ASSESSMENTS, "a", f", {_IS_WITHDRAWAL} AS is_withdrawal"
    ),
}


def column_kinds(connection: Connection, table: Exportable) -> dict[str, str]:
    with connection.execute(text(f"{_view(connection, table)} LIMIT 0")) as nothing:
        return {name: _KINDS.get(name, "text") for name in nothing.keys() if name != _CHANGING}  # noqa: SIM118


def read_page(
    connection: Connection, table: Exportable, endpoint_id: str, after: int, until: int, most: int
) -> dict[str, Any]:
    stretch = feeds.next_stretch(connection, table.feed, endpoint_id, after, until, most)
    if not stretch.seqs:
        return {"end": stretch.end, "last": None, "columns": {}}
    kinds, last, alias = column_kinds(connection, table), stretch.seqs[-1], table.alias
    chosen = ", ".join(
        f'CAST("{name}" AS text)' if kind == "text" else f'"{name}"' for name, kind in kinds.items()
    )
    which = f"{alias}.seq BETWEEN :first AND :last AND {alias}.endpoint_id || '' = :endpoint"
    query = f"SELECT {chosen} FROM ({_view(connection, table)} AND {which}) page ORDER BY sequence_number"
    rows = connection.execute(text(query), {"first": stretch.seqs[0], "last": last, "endpoint": endpoint_id})
    return {
        "end": stretch.end,
        "last": {"seq": last, "checksum": _checksum(connection, table.feed, last)},
        "columns": dict(zip(kinds, zip(*rows.all(), strict=True), strict=True)),
    }


def check_position(connection: Connection, feed: Feed, seq: int, checksum: int) -> None:
    """A database that was restored from a backup gives the same numbers to other rows."""
    if seq > feeds.last_issued(connection, feed) or _checksum(connection, feed, seq) not in (None, checksum):
        raise bad_request(
            "This export has rows that the server's database never had: it may have been restored from a"
            " backup. Adding to the export would miss rows, so export to a new folder."
        )


def _checksum(connection: Connection, feed: Feed, seq: int) -> int | None:
    row = connection.execute(select(feed.table.c.id, feed.time).where(feed.seq == seq)).first()
    return None if row is None else zlib.crc32(f"{row[0]} {row[1]}".encode())


def _view(connection: Connection, table: Exportable) -> str:
    """The view's own SELECT over all endpoints, with times as numbers. It ends in its WHERE."""
    plain = replace(
        DIALECTS[connection.dialect.name], timestamp="{}", date=f"{{}} / {DAY_MS}", empty_list="NULL"
    )
    columns, _, source = VIEWS[table.suffix](plain, f"{table.alias}.endpoint_id").partition("\nFROM ")
    return f"{columns}{table.more_columns}, {table.alias}.seq AS sequence_number FROM {source}"
