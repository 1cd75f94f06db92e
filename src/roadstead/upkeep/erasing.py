"""Erasing one person: from the database, from its files, and from MLflow servers."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic import BaseModel, Field

from roadstead.store import forwards, personal, recalls
from roadstead.store.database import Database, first_line
from roadstead.store.personal import Findings
from roadstead.store.whereabouts import Person

logger = logging.getLogger(__name__)

# Deletes the copies that are due from MLflow servers, and says what went wrong by the forward's id.
Recaller = Callable[[], Coroutine[Any, Any, dict[str, str]]]

# What is not deleted from MLflow in this time is left to the background.
RECALL_SECONDS = 30
_NEVER_REACHED = [
    "Exports and backups that have been made.",
    "What agents printed to their logs or stored themselves, and what they sent to models and tools.",
    "Copies at a forward that has been removed, and forwarded copies of turns that were deleted before.",
    "Other people's turns that quote them, and documents in search indexes.",
    "Their account, and their name in the audit log and the server's log.",
    "Turns that were under way. Disable the user first, or erase again when those have ended.",
]


class Copies(BaseModel):
    forward: str
    found: int = Field(description="Traces and assessments that it may have sent.")
    waiting: int = Field(description="Those of any erasure that are still to be deleted there.")
    error: str | None


class ErasureReport(BaseModel):
    dry_run: bool
    turns: dict[str, int] = Field(description="By endpoint.")
    rows: dict[str, int] = Field(description="By table.")
    mlflow: list[Copies]
    not_reached: list[str]


async def count(database: Database, found: Findings) -> ErasureReport:
    return await _report(database, found, {}, [], dry_run=True)


async def erase(
    database: Database, person: Person, found: Findings, recall: Recaller, *, rewrite: bool
) -> ErasureReport:
    for ids in personal.batches(found.conversation_ids):
        await database.write(partial(personal.erase_conversations, ids))
    for ids in personal.batches(found.turn_ids):
        await database.write(partial(personal.erase_turns, ids))
    for ids in personal.batches(await database.read(partial(personal.assessed_turns, person))):
        await database.write(partial(personal.erase_assessments, person, ids))
    await database.write(partial(personal.erase_the_rest, person))
    left = await _wipe(database, rewrite=rewrite) if database.is_sqlite else []
    errors: dict[str, str] = {}
    with suppress(TimeoutError):
        errors = await asyncio.wait_for(recall(), RECALL_SECONDS)
    return await _report(database, found, errors, left, dry_run=False)


async def _wipe(database: Database, *, rewrite: bool) -> list[str]:
    """Says where bytes may be left."""
    left = []
    try:
        if rewrite:
            await database.rewrite_file()
        else:
            left.append("Fragments in unused parts of the SQLite file, until an erasure rewrites it.")
        if not await database.empty_log():
            left.append(
                "SQLite's log, which a long read or a backup is using. Erase again when that has ended."
            )
    except Exception as error:
        logger.warning("The SQLite file could not be rewritten: %s", first_line(error))
        left.append(f"SQLite's files, which could not be rewritten ({first_line(error)}). Erase again.")
    return left


async def _report(
    database: Database, found: Findings, errors: dict[str, str], left: list[str], *, dry_run: bool
) -> ErasureReport:
    known, waiting = await database.read(lambda db: (forwards.list_forwards(db), recalls.waiting(db)))
    copies = [
        Copies(
            forward=one.name,
            found=found.copies.get(one.id, 0),
            waiting=waiting.get(one.id, 0),
            error=errors.get(one.id),
        )
        for one in known
        if one.kind == "mlflow"
    ]
    collectors = [
        f"Traces at the OTLP collector {one.name}: OTLP cannot delete."
        for one in known
        if one.kind != "mlflow"
    ]
    if not database.is_sqlite:
        left = [
            "PostgreSQL's own files, log and replicas, which hold deleted rows until it reuses their space."
        ]
    return ErasureReport(
        dry_run=dry_run,
        turns=found.turns_by_endpoint,
        rows=found.rows_by_table,
        mlflow=copies,
        not_reached=[*left, *collectors, *_NEVER_REACHED],
    )
