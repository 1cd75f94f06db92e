"""An endpoint's volume, errors, times and tokens, by step and by version."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from roadstead.store import blocks, tallies
from roadstead.store.block_tables import turn_tallies
from roadstead.store.periods import TEST_ORIGINS, Periods
from roadstead.store.tables import turns
from roadstead.store.tallies import Slot

COUNTS = (Slot.TURNS, Slot.ERRORS, Slot.CANCELLED, Slot.INPUT_TOKENS, Slot.OUTPUT_TOKENS)
PERCENTS = (50, 95, 99)

Lines = NDArray[np.float64]


def by_version(
    connection: Connection, endpoint_id: str, periods: Periods, with_tests: bool
) -> dict[str, Lines]:
    """For each version with turns in the range, a line of slots for each step."""
    left_out = () if with_tests else TEST_ORIGINS
    found: defaultdict[str, list[bytes]] = defaultdict(list)
    sealed = select(*turn_tallies.c["version_id", "entries"]).where(
        turn_tallies.c.endpoint_id == endpoint_id,
        turn_tallies.c.grain == periods.grain,
        turn_tallies.c.latest >= periods.start,
        turn_tallies.c.earliest < periods.end,
        turn_tallies.c.origin.not_in(left_out),
    )
    for version_id, entries in connection.execute(sealed).all():
        found[version_id].append(entries)
    unsealed = select(*tallies.COLUMNS).where(
        blocks.of_endpoint(endpoint_id),
        (turns.c.started_at + 0).between(periods.start, periods.end - 1),
        turns.c.origin.not_in(left_out),
    )
    for block in blocks.unsealed(connection):
        rows = connection.execute(unsealed.where(blocks.within(block))).all()
        for (_, version_id, _), series in tallies.series_of(rows).items():
            found[version_id].append(tallies.tally(series, periods.grain).tobytes())
    added = {
        version_id: tallies.add_up(np.frombuffer(b"".join(parts), tallies.ENTRY), periods)
        for version_id, parts in found.items()
    }
    return {version_id: lines for version_id, lines in added.items() if lines.any()}


def figures(parts: list[Lines], periods: Periods) -> dict[str, Any]:
    """What some versions come to together: over the whole range, and in each step."""
    lines = sum(parts, np.zeros((periods.count, tallies.SLOTS)))
    lines = np.vstack([lines.sum(axis=0), lines])
    columns = {slot.name.lower(): lines[:, slot].astype(np.int64).tolist() for slot in COUNTS}
    for histogram in (Slot.DURATION, Slot.FIRST_TOKEN):
        for percent in PERCENTS:
            columns[f"{histogram.name.lower()}_p{percent}"] = tallies.percentile(lines, histogram, percent)
    total, *steps = (
        dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)
    )
    return {"total": total, "steps": steps}
