"""Erasing one person: from the database, from its files, and from MLflow servers."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic import BaseModel, Field

from roadstead.core.ids import now_ms
from roadstead.store import erased_people, forwards, personal, recalls
from roadstead.store.database import Database
from roadstead.store.erased_people import Digests
from roadstead.store.personal import Findings
from roadstead.store.whereabouts import Person
from roadstead.store.wiping import POSTGRESQL_KEEPS, wipe

logger = logging.getLogger(__name__)

# Deletes the copies that are due from MLflow servers, and says what went wrong by the forward's id.
Recaller = Callable[[], Coroutine[Any, Any, dict[str, str]]]

# What is not deleted from MLflow in this time is left to the background.
RECALL_SECONDS = 30
# More than a turn can take beside its time limit: to send its body, and to wait for the database.
_STORING_SECONDS = 300
_NEVER_REACHED = [
    "Exports and backups that have been made.",
    "What agents printed to their logs or stored themselves, and what they sent to models and tools.",
    "Copies at a forward that has been removed, and forwarded copies of turns that were deleted before.",
    "Other people's turns that quote them, and documents in search indexes.",
    "Their account, and their name in the audit log and the server's log.",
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
    return await _report(database, found, {}, None if database.is_sqlite else POSTGRESQL_KEEPS, dry_run=True)


async def erase(database: Database, person: Person, found: Findings, recall: Recaller) -> ErasureReport:
    note = partial(erased_people.note, Digests.of(person))
    await database.write(note)
    for step in personal.steps(found.turn_ids, found.conversation_ids):
        await database.write(step)
    for ids in personal.batches(await database.read(partial(personal.assessed_turns, person))):
        await database.write(partial(personal.erase_assessments, person, ids))
    await database.write(partial(personal.erase_the_rest, person))
    # Again, so that a backup from the middle of it counts as older.
    await database.write(note)
    left = await wipe(database)
    errors: dict[str, str] = {}
    with suppress(TimeoutError):
        errors = await asyncio.wait_for(recall(), RECALL_SECONDS)
    return await _report(database, found, errors, left, dry_run=False)


async def erase_late_turns(database: Database, turn_seconds: float) -> None:
    """Those that were under way when their person was erased."""
    longest_ms = int((turn_seconds + _STORING_SECONDS) * 1000)
    none_began_before = now_ms() - longest_ms
    if not (watched := await database.read(partial(erased_people.times, is_watched=True))):
        return
    late = await database.read(partial(erased_people.late_turns, watched, longest_ms))
    for step in await database.read(partial(personal.steps_from, late)):
        await database.write(step)
    if late and database.is_sqlite and (left := await wipe(database)):
        logger.warning("An erasure did not reach %s", left)
    await database.write(partial(erased_people.stop_watching, none_began_before))


async def _report(
    database: Database, found: Findings, errors: dict[str, str], left: str | None, *, dry_run: bool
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
    return ErasureReport(
        dry_run=dry_run,
        turns=found.turns_by_endpoint,
        rows=found.rows_by_table,
        mlflow=copies,
        not_reached=[*filter(None, [left]), *collectors, *_NEVER_REACHED],
    )
